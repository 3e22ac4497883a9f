// The card of a run that waits for a decision.
import { post, required } from "../api.js";
import { may } from "../caller.js";
import { ownerOf, plural, titleOf } from "../format.js";
import { ActionButton } from "./action.js";
import { useDraft } from "./drafts.js";
import { binding, field } from "./form.js";
import { lostItsSubject, readGate, responseOf, textOf } from "./gate.js";
import { h } from "./h.js";
import { badge, runLink, spelledOut, when } from "./parts.js";

/** @import { Decision, Run } from "brood/api" */
/** @import { GateRequest } from "./gate.js" */

/**
 * @param {string} name
 * @param {string} text
 */
const section = (name, text) => text && h("div.field", h("span", name), spelledOut(text));

/**
 * All that a gate says, in full. The approval's own prompt and detail are only its start.
 * @param {GateRequest} gate
 */
function gateContent(gate) {
  const items = [gate.items ?? []].flat();
  return [
    spelledOut(textOf(gate.prompt)),
    section(plural(items.length, "item"), items.map(textOf).join("\n")),
    section("Preview", textOf(gate.preview)),
    section("About", textOf(gate.subject)),
    lostItsSubject(gate) && h("p.warning", "What this is about is too large to show here. The run's journal has it."),
  ];
}

/** @param {Run} run */
function byline(run) {
  return h(
    "div.byline",
    badge("approval"),
    h("span", h("strong", run.agentId), ` asks for ${ownerOf(run)}`),
    runLink(run.id, titleOf(run)),
    run.waitUntil && h("small", "expires ", when(run.waitUntil)),
  );
}

/**
 * Shows run.approval, with the buttons that answer it if the caller may decide.
 * @param {{run: Run}} props
 */
export function ApprovalCard({ run }) {
  const { id, prompt, detail, responseSchema, request } = required(run.approval);
  const gate = request ? readGate(request) : undefined;
  const [typed, setTyped, sent] = useDraft(`approval.${id}`, textOf(gate?.defaults));

  /**
   * @param {string} label
   * @param {Decision} decision
   * @param {import("./action.js").Look} [look]
   */
  function decisionButton(label, decision, look) {
    const denies = decision === "DECISION_DENY";
    async function act() {
      const response = responseSchema && !denies ? responseOf(typed, responseSchema) : "";
      await post("/v1/approvals/{id}", { id, decision, response });
      sent();
    }
    return h(ActionButton, { label, subject: id, act, look, done: denies ? "Denied." : "Allowed." });
  }

  const responseBox = h("textarea.code", { ...binding("response", typed, setTyped), rows: 3, spellcheck: false });
  const controls = [
    responseSchema && field("Response, as text or JSON", responseBox),
    h(
      "div.actions",
      decisionButton("Allow once", "DECISION_ALLOW_ONCE", "primary"),
      !gate && decisionButton("Allow always", "DECISION_ALLOW_ALWAYS"),
      decisionButton("Deny", "DECISION_DENY", "danger"),
    ),
  ];
  return h(
    "section.card.form.approval",
    { "data-approval": id },
    byline(run),
    gate ? gateContent(gate) : [spelledOut(prompt), detail && h("div.muted", spelledOut(detail))],
    section("The response must fit this schema", responseSchema),
    may("Decide") ? controls : h("p.muted", "Deciding takes a key with the role approver or admin."),
  );
}
