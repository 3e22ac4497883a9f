import { post, required } from "../api.js";
import { actionListener, button, field, h, keyedList, toast } from "../dom.js";
import { badge, runLink, when } from "../format.js";

/** @import { PendingCall } from "brood/api" */

/**
 * A run's question for a person, with its options and a field for any other answer.
 * @param {PendingCall} call
 * @param {() => Promise<void>} afterAnswer
 */
function questionCard(call, afterAnswer) {
  const { text, options } = required(call.question);
  const typed = h("input", { name: "answer", required: true, autocomplete: "off" });

  /** @param {string} output */
  async function answer(output) {
    await post("/v1/tool-calls/{id}/result", { id: call.id, output });
    toast("Answered.");
    await afterAnswer();
  }

  const expiry = call.expiresAt && h("span.muted", "expires ", when(call.expiresAt));
  const asker = [h("strong", call.agentId), runLink(call.runId, call.label || undefined)];
  const choices = options.map((option) => button(option, () => answer(option)));
  const form = h(
    "form.card.form.approval",
    { "data-question": call.id },
    h("div.byline", badge("approval", "question"), asker, expiry),
    h("p.prose", text),
    field("Your answer", typed),
    h("div.actions", h("button.primary", "Answer"), choices),
  );
  form.addEventListener(
    "submit",
    actionListener(() => answer(typed.value)),
  );
  return form;
}

/** @returns {import("../list.js").View<PendingCall>} */
export function questionCards(afterAnswer = async () => {}) {
  const element = h("div.stack");
  /** @type {(calls: PendingCall[]) => void} */
  const show = keyedList(
    element,
    (call) => call.id,
    (call) => questionCard(call, afterAnswer),
  );
  return { element, show };
}
