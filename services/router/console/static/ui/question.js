// The card of a question that a run has put to a person.
import { post, required } from "../api.js";
import { may } from "../caller.js";
import { ActionButton } from "./action.js";
import { useDraft } from "./drafts.js";
import { binding, field, Form } from "./form.js";
import { h } from "./h.js";
import { badge, runLink, when } from "./parts.js";

/**
 * Shows call.question, with its options and a field for any other answer if the caller may give one.
 * @param {{call: import("brood/api").PendingCall}} props
 */
export function QuestionCard({ call }) {
  const { text, options } = required(call.question);
  const [typed, setTyped, sent] = useDraft(`question.${call.id}`, "");

  /** @param {string} output */
  async function answer(output) {
    await post("/v1/tool-calls/{id}/result", { id: call.id, output });
    sent();
  }

  const common = { subject: call.id, done: "Answered." };
  const choices = options.map((label) => h(ActionButton, { ...common, label, act: () => answer(label) }));
  const form = h(
    Form,
    { ...common, label: "Answer", act: () => answer(typed), beside: choices },
    field("Your answer", h("input", { ...binding("answer", typed, setTyped), required: true, autocomplete: "off" })),
  );
  return h(
    "section.card.form.approval",
    { "data-question": call.id },
    h(
      "div.byline",
      badge("approval", "question"),
      h("strong", call.agentId),
      runLink(call.runId, call.label || undefined),
      call.expiresAt && h("small", "expires ", when(call.expiresAt)),
    ),
    h("p.prose", text),
    may("AnswerCall") ? form : h("p.muted", "Answering takes a key with the role app or admin."),
  );
}
