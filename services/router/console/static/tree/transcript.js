// One run's messages, a page at a time.
import { get, messageOf, required } from "../api.js";
import { badge, button, h, problemLine, runLink, when } from "./dom.js";
import { cost, missCauses, titleOf, tokens, toneOf, word } from "../format.js";

/** @import { Message, Part, Role, Run, WorkflowEvent, WorkflowPhase } from "brood/api" */

const PAGE_SIZE = 100;
const PREVIEW_LENGTH = 200;

/** @type {Partial<Record<WorkflowPhase, string>>} */
const phaseTones = { WORKFLOW_PHASE_STARTED: "running", WORKFLOW_PHASE_DONE: "ok", WORKFLOW_PHASE_FAILED: "error" };
/** @type {Partial<Record<Role, string>>} */
const speakers = { ROLE_USER: "Message", ROLE_ASSISTANT: "Agent", ROLE_RUNTIME: "brood" };

/**
 * A line that opens. Its body is made only then, as it may be large.
 * @param {string} name
 * @param {string} text
 * @param {string | undefined} tone
 * @param {() => HTMLElement} makeBody
 */
function expandable(name, text, tone, makeBody = () => h("pre.code", text)) {
  const summary = h("summary", h("strong", name), h("span.clip", text.slice(0, PREVIEW_LENGTH)));
  const details = h("details", { "data-tone": tone }, summary);
  details.addEventListener("toggle", () => details.append(makeBody()), { once: true });
  return details;
}

/** @param {Run} run */
function renderChildResult(run) {
  const result = run.reply || run.error;
  return expandable(`↳ ${titleOf(run).slice(0, 32)}`, result, toneOf(run), () => {
    const byline = h("div.byline", badge(toneOf(run)), runLink(run.id, "Open this run"));
    return h("div.stack", byline, h("p.prose", result));
  });
}

/** @param {WorkflowEvent} event */
function renderWorkflowEvent({ key, phase, text, runId }) {
  const makeBody = () => h("div.stack", runId && runLink(runId, "Open its run"), h("pre.code", text || "No output."));
  return expandable(`${key} ${word(phase)}`, text, phaseTones[phase], makeBody);
}

/**
 * @param {Part} part
 * @param {Map<string, string>} toolNames by call id; a call adds its own
 */
function renderPart({ text, toolCall, toolResult, childResult, image, summary, workflow, workflowEvent }, toolNames) {
  if (toolCall) {
    toolNames.set(toolCall.id, toolCall.name);
    const lines = [toolCall.fault, toolCall.arguments].filter(Boolean).join("\n");
    return expandable(`→ ${toolCall.name}`, lines, toolCall.fault ? "error" : "running");
  }
  if (toolResult) {
    const name = toolNames.get(toolResult.callId) ?? "result";
    return expandable(`← ${name}`, toolResult.text, toolResult.isError ? "error" : "queued");
  }
  if (childResult) return renderChildResult(required(childResult.run));
  if (workflow) return expandable(`Workflow ${workflow.entry}`, workflow.args, "queued");
  if (workflowEvent) return renderWorkflowEvent(workflowEvent);
  if (image) return h("img", { alt: "An attached image", src: `data:${image.mediaType};base64,${image.data}` });
  if (summary) return expandable("Summary", summary.text, "queued", () => h("p.prose", summary.text));
  return text && h("p.prose", text);
}

/**
 * @param {Message} message
 * @param {Map<string, string>} toolNames
 */
function renderMessage({ role, parts, time, usage, cacheMiss }, toolNames) {
  const body = parts.map((part) => renderPart(part, toolNames));
  const speaker = speakers[role];
  if (!speaker || parts[0]?.workflowEvent) return h("article.message.follows", { "data-role": role }, body);
  const missed = missCauses[cacheMiss] && ` · missed the cache: ${missCauses[cacheMiss]}`;
  const used = usage && ` · ${tokens(usage)} tokens · ${cost(usage)}${missed}`;
  const byline = h("div.byline", h("strong", speaker), h("small", when(time), used));
  return h("article.message", { "data-role": role }, byline, body);
}

export class Transcript {
  /** The seq of the last message shown. */
  lastSeq = -1;
  #runId;
  #signal;
  #afterRead;
  #report;
  #pageToken = "";
  /** @type {Map<string, string>} */
  #toolNames = new Map();
  #messages = h("div");
  #showMore = button("Show more", () => this.#readPage());
  #reading = false;
  #stale = false;

  /**
   * @param {string} runId
   * @param {AbortSignal} signal
   * @param {() => void} afterRead
   */
  constructor(runId, signal, afterRead) {
    this.#runId = runId;
    this.#signal = signal;
    this.#afterRead = afterRead;
    this.#showMore.hidden = true;
    this.element = h("div.transcript", this.#messages, this.#showMore);
    this.#report = problemLine(this.element);
  }

  /** Fetches new messages if the last page is shown. Calls that come meanwhile are served by one more read. */
  async refresh() {
    this.#stale = true;
    if (this.#reading) return;
    this.#reading = true;
    while (this.#stale && this.#showMore.hidden && !this.#signal.aborted) {
      this.#stale = false;
      try {
        await this.#readPage();
        this.#report("");
      } catch (error) {
        this.#report(messageOf(error));
      }
    }
    this.#reading = false;
  }

  async #readPage() {
    const request = { runId: this.#runId, pageSize: PAGE_SIZE, pageToken: this.#pageToken };
    const page = await get("/v1/history", request, this.#signal);
    const fresh = page.messages.filter((message) => message.seq > this.lastSeq);
    this.#messages.append(...fresh.map((message) => renderMessage(message, this.#toolNames)));
    this.lastSeq = fresh.at(-1)?.seq ?? this.lastSeq;
    this.#pageToken = page.nextPageToken || this.#pageToken;
    this.#showMore.hidden = !page.nextPageToken;
    this.#afterRead();
  }
}
