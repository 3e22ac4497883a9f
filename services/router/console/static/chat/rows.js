// Puts what is known of a conversation in the order in which it is shown.

/** @import { Message, Run, ToolResult } from "brood/api" */
/** @import { Known } from "./read.js" */
/**
 * @typedef {object} Row One of a message, the end of a run, and the place from which the model reads.
 * @property {number} seq of its message, or of one beside it
 * @property {Message} [message]
 * @property {(ToolResult | undefined)[]} [results] for each part of the message that is a call, once it has one
 * @property {Run} [run] which has ended
 * @property {Message[]} [unread] by that run
 * @property {Message} [lastReply] of that run
 * @property {"reset" | "summary"} [cut]
 */

/** The end of a run says this in its own words. */
const UNANSWERED_NOTES = ["NOTE_KIND_RUN_STOPPED", "NOTE_KIND_RUN_FAILED"];

/** @type {(a: Run, b: Run) => number} */
const byAge = (a, b) => (a.id < b.id ? -1 : 1);

/**
 * The runs that have not ended, oldest first.
 * @param {Known} known
 */
export const liveRuns = ({ runs }) => [...runs.values()].filter((run) => !run.endedAt).sort(byAge);

/**
 * The runs that ended before they had read their message, oldest first, as far back as the known messages go.
 * @param {Known} known
 * @param {Map<string, Message>} lastOfRun
 */
function unheardRuns({ runs, unread, messages, olderMessages }, lastOfRun) {
  const since = (olderMessages && messages[0]?.runId) || "";
  /** @param {Run} run */
  const isUnheard = (run) => run.endedAt && !run.retriedBy && !lastOfRun.has(run.id) && unread.get(run.id)?.length;
  return [...runs.values()].filter((run) => run.id > since && isUnheard(run)).sort(byAge);
}

/**
 * @param {Known} known
 * @returns {Row[]} all but what the live runs have not stored yet
 */
export function rowsOf(known) {
  const messages = known.messages.filter(({ note }) => !UNANSWERED_NOTES.includes(note?.kind ?? ""));
  const parts = messages.flatMap((message) => message.parts);
  const resultOfCall = new Map(
    parts.flatMap(({ toolResult }) => (toolResult ? [[toolResult.callId, toolResult]] : [])),
  );
  const lastOfRun = new Map(messages.map((message) => [message.runId, message]));
  const replies = messages.filter(({ role, parts }) => role === "ROLE_ASSISTANT" && parts.some((part) => part.text));
  const lastReplyOfRun = new Map(replies.map((message) => [message.runId, message]));
  const unheard = unheardRuns(known, lastOfRun);
  const contextFrom = known.session?.contextFrom ?? 0;
  const cut = parts.some(({ summary }) => summary?.keptFrom === contextFrom) ? "summary" : "reset";
  let isCutAhead = contextFrom > (messages[0]?.seq ?? Infinity);
  /** @type {Row[]} */
  const rows = [];

  /** @type {(run: Run, seq: number) => void} */
  function addEnd(run, seq) {
    rows.push({ seq, run, unread: known.unread.get(run.id), lastReply: lastReplyOfRun.get(run.id) });
  }

  for (const message of messages) {
    const { seq, runId } = message;
    while (unheard[0] && unheard[0].id < runId) addEnd(/** @type {Run} */ (unheard.shift()), seq);
    if (isCutAhead && seq >= contextFrom) {
      rows.push({ seq, cut });
      isCutAhead = false;
    }
    const results = message.parts.map(({ toolCall }) => toolCall && resultOfCall.get(toolCall.id));
    rows.push({ seq, message, results });
    const run = known.runs.get(runId);
    if (run?.endedAt && lastOfRun.get(runId) === message) addEnd(run, seq);
  }
  const seq = messages.at(-1)?.seq ?? 0;
  for (const run of unheard) addEnd(run, seq);
  if (isCutAhead) rows.push({ seq, cut });
  return rows;
}
