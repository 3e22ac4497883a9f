// One message of a transcript.
import { required } from "../api.js";
import { cost, missCauses, titleOf, tokens, toneOf, word } from "../format.js";
import { hrefOf } from "../ui/address.js";
import { h } from "../ui/h.js";
import { badge, runLink, when } from "../ui/parts.js";
import { Expandable } from "./expandable.js";

/** @import { Message, Part, Role, Run, WorkflowEvent, WorkflowPhase } from "brood/api" */

/** @type {Partial<Record<WorkflowPhase, string>>} */
const phaseTones = { WORKFLOW_PHASE_STARTED: "running", WORKFLOW_PHASE_DONE: "ok", WORKFLOW_PHASE_FAILED: "error" };
/** @type {Partial<Record<Role, string>>} */
const speakers = { ROLE_USER: "Message", ROLE_ASSISTANT: "Agent", ROLE_RUNTIME: "brood" };

/** @param {Run} run */
function childResultLine(run) {
  const text = run.reply || run.error;
  const byline = h("div.byline", badge(toneOf(run)), runLink(run.id, "Open this run"));
  return h(Expandable, { name: `↳ ${titleOf(run)}`, text, tone: toneOf(run) }, byline, h("p.prose", text));
}

/** @param {WorkflowEvent} event */
function workflowEventLine({ key, phase, text, runId }) {
  const body = [runId && runLink(runId, "Open its run"), h("pre.code", text || "No output.")];
  return h(Expandable, { name: `${key} ${word(phase)}`, text, tone: phaseTones[phase] }, body);
}

/**
 * @param {Part} part
 * @param {Map<string, string>} toolNames by call id
 */
export function partView(
  { text, toolCall, toolResult, childResult, image, summary, workflow, workflowEvent },
  toolNames,
) {
  if (toolCall) {
    const lines = [toolCall.fault, toolCall.arguments].filter(Boolean).join("\n");
    return h(Expandable, { name: `→ ${toolCall.name}`, text: lines, tone: toolCall.fault ? "error" : "running" });
  }
  if (toolResult) {
    const name = `← ${toolNames.get(toolResult.callId) ?? "result"}`;
    return h(Expandable, { name, text: toolResult.text, tone: toolResult.isError ? "error" : undefined });
  }
  if (childResult) return childResultLine(required(childResult.run));
  if (workflow) return h(Expandable, { name: `Workflow ${workflow.entry}`, text: workflow.args });
  if (workflowEvent) return workflowEventLine(workflowEvent);
  if (image) return h("img", { alt: "An attached image", src: `data:${image.mediaType};base64,${image.data}` });
  if (summary) return h(Expandable, { name: "Summary", text: summary.text }, h("p.prose", summary.text));
  return text && h("p.prose", text);
}

/**
 * What the call that wrote a message used, as a link to that call.
 * @param {Message} message
 */
function callLink({ runId, seq, usage, cacheMiss }) {
  const missed = missCauses[cacheMiss] && ` · missed the cache: ${missCauses[cacheMiss]}`;
  const href = hrefOf(["inspect", runId], { reply: String(seq) });
  return h("small", h("a", { href, title: "Inspect this call" }, `${tokens(usage)} tokens · ${cost(usage)}`), missed);
}

/**
 * @param {Message} message
 * @param {Map<string, string>} toolNames by call id
 */
export function messageView(message, toolNames) {
  const { role, parts, seq, time, usage } = message;
  const body = parts.map((part) => partView(part, toolNames));
  const attributes = { key: seq, "data-role": role };
  const speaker = speakers[role];
  if (!speaker || parts[0]?.workflowEvent) return h("article.message.follows", attributes, body);
  const byline = h("div.byline", h("strong", speaker), h("small", when(time)), usage && callLink(message));
  return h("article.message", attributes, byline, body);
}

/**
 * A message that was sent to a run, and that it has not read.
 * @param {Message} message
 * @param {Run} run
 */
export function unreadView({ role, parts }, run) {
  const fate = run.endedAt ? "The run ended without reading this. A retry reads it." : "It is read at the next step.";
  const byline = h("div.byline", h("strong", "Message"), badge("waiting", "unread"), h("small", fate));
  const body = parts.map((part) => partView(part, new Map()));
  return h("article.message.unread", { "data-role": role }, byline, body);
}
