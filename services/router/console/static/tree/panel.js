// The panel beside the timeline: one run's facts, controls and transcript.
import { badge, h, patch, runLink, setText } from "./dom.js";
import { cost, shortId, statusOf, titleOf, tokens, toneOf } from "../format.js";
import { ApprovalCard } from "../ui/approval.js";
import { h as describe } from "../ui/h.js";
import { render } from "../vendor/preact.js";
import { steerForm, stopOrRetry } from "./controls.js";
import { Transcript } from "./transcript.js";

/** @import { Run } from "brood/api" */

/** @param {Run} run */
function factList(run) {
  const { usage } = run;
  const facts = {
    Run: shortId(run.id),
    Agent: run.agentId,
    Model: run.model,
    Session: run.sessionKey,
    Used: usage && `${tokens(usage)} tokens · ${cost(usage)} · calls: ${usage.modelCalls}`,
    Retries: run.retryOf && runLink(run.retryOf),
  };
  const list = h("dl");
  for (const [name, value] of Object.entries(facts)) {
    if (value) list.append(h("dt", name), h("dd", value));
  }
  return list;
}

/** @param {Run} run */
function statusBlock(run) {
  if (run.waitReason === "WAIT_REASON_APPROVAL") return false;
  const status = statusOf(run);
  if (!status) return false;
  return h(run.error ? "p.problem" : "p.muted", status);
}

/**
 * @param {import("./model.js").Branch} branch
 * @param {AbortSignal} pageSignal
 * @param {() => void} close called when the person asks for that
 */
export function runPanel(branch, pageSignal, close) {
  const removed = new AbortController();
  const head = h("header");
  const about = h("div.stack");
  const approval = h("div");
  const draftText = h("p.prose.writing");
  const steer = steerForm(branch.run);
  const transcript = new Transcript(branch.run.id, AbortSignal.any([pageSignal, removed.signal]), showDraft);
  const contents = h("div.contents", about, approval, transcript.element, draftText);
  const element = h("aside.card.panel", { tabindex: -1, "aria-label": "Run" }, head, contents, steer);
  /** @type {Run | undefined} */
  let shownRun;

  function showDraft() {
    const { draft } = branch;
    setText(draftText, draft && draft.seq > transcript.lastSeq ? draft.text : "");
  }

  function update() {
    const { run } = branch;
    showDraft();
    if (run === shownRun) return;
    shownRun = run;
    const closeButton = h("button", { "aria-label": "Close", onclick: close }, "✕");
    patch(head, badge(toneOf(run)), h("h2.clip", titleOf(run)), h("span", stopOrRetry(run)), closeButton);
    patch(about, factList(run), statusBlock(run));
    render(run.waitReason === "WAIT_REASON_APPROVAL" && describe(ApprovalCard, { run }), approval);
    steer.hidden = Boolean(run.endedAt);
    transcript.refresh();
  }

  function remove() {
    removed.abort();
    render(null, approval);
    element.remove();
  }

  update();
  return { element, branch, update, remove };
}
