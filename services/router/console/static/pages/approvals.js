import { get, post, required } from "../api.js";
import { button, empty, field, h, heading, keyedList, spelledOut, toast } from "../dom.js";
import { badge, runLink, titleOf, when } from "../format.js";
import { pagedList } from "../list.js";
import { questionCards } from "./questions.js";

/** @import { Decision, Run } from "brood/api" */

/**
 * Whom a run works for.
 * @param {Run} run
 */
function principalOf({ project, user }) {
  if (project === "default") return user ? `the user ${user}` : "the operator";
  return user ? `the user ${user} of the project ${project}` : `the project ${project}`;
}

/**
 * A run's question, with the buttons that answer it.
 * @param {Run} run
 */
export function approvalCard(run, afterDecision = async () => {}) {
  const { id, prompt, detail, responseSchema, request } = required(run.approval);
  const fromWorkflow = request !== "";
  const response = h("textarea.code", { name: "response", rows: 3, spellcheck: "false" });

  /** @param {Decision} decision */
  async function decide(decision) {
    const denied = decision === "DECISION_DENY";
    await post("/v1/approvals/{id}", { id, decision, response: denied ? "" : response.value });
    toast(denied ? "Denied." : "Allowed.");
    await afterDecision();
  }

  const expiry = run.waitUntil && h("span.muted", "expires ", when(run.waitUntil));
  const asker = [h("strong", run.agentId), h("span", `for ${principalOf(run)}`)];
  const byline = h("div.byline", badge("approval"), asker, runLink(run.id, titleOf(run)), expiry);
  const responseFields = responseSchema && [
    field("The response must fit this schema", spelledOut(responseSchema)),
    field("Response, as JSON", response),
  ];
  const actions = h(
    "div.actions",
    button("Allow once", () => decide("DECISION_ALLOW_ONCE"), "primary"),
    !fromWorkflow && button("Allow always", () => decide("DECISION_ALLOW_ALWAYS")),
    button("Deny", () => decide("DECISION_DENY"), "danger"),
  );
  return h(
    "section.card.form.approval",
    { "data-approval": id },
    byline,
    h("div.stack", spelledOut(prompt), detail && h("div.muted", spelledOut(detail)), responseFields, actions),
  );
}

/** @type {import("../main.js").Page} */
export function approvalsPage(main, signal) {
  main.classList.add("reading");
  main.append(heading("Approvals"));
  /** @type {{refresh: () => Promise<void>}} */
  const questions = pagedList(main, signal, {
    load: (page) => get("/v1/tool-calls", { ...page, questions: true }, signal),
    itemsOf: (answer) => answer.calls,
    view: questionCards(() => questions.refresh()),
    ifEmpty: h("div"),
  });
  const element = h("div.stack");
  /** @type {(runs: Run[]) => void} */
  const show = keyedList(
    element,
    (run) => required(run.approval).id,
    (run) => approvalCard(run, list.refresh),
  );
  const list = pagedList(main, signal, {
    load: (page) => get("/v1/approvals", page, signal),
    itemsOf: (answer) => answer.runs,
    view: { element, show },
    ifEmpty: empty(
      "Nothing waits for approval",
      "A run that needs a decision appears here. It holds no slot while it waits.",
    ),
  });
}
