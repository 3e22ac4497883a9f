// Where a run stands: what it is writing and asking while it is live, and how it ended.
import { post } from "../api.js";
import { may } from "../caller.js";
import { cost, elapsed, plural, statusOf, toneOf } from "../format.js";
import { mayNeedRetry, useWatch } from "../tree/load.js";
import { Tree } from "../tree/model.js";
import { ActionButton } from "../ui/action.js";
import { ApprovalCard } from "../ui/approval.js";
import { h } from "../ui/h.js";
import { badge, runLink } from "../ui/parts.js";
import { QuestionCard } from "../ui/question.js";
import { useSteadyOrder } from "../ui/seen.js";
import { useEffect, useMemo } from "../vendor/hooks.js";
import { FileList } from "./files.js";
import { replyText, unreadView } from "./message.js";
import { textOf } from "./read.js";

/** @import { Message, Run, Session } from "brood/api" */
/** @import { Child } from "../ui/h.js" */
/** @import { Conversation } from "./conversation.js" */
/**
 * @typedef {object} Turn
 * @property {Conversation} conversation
 * @property {Session} session
 * @property {Run} run
 * @property {Message[]} [unread]
 * @property {Message} [lastReply]
 */

/**
 * @param {Run} run
 * @param {string} label
 * @param {import("../ui/action.js").Look} look
 */
export function stopButton({ id }, label, look) {
  const act = () => post("/v1/runs/{id}/cancel", { id });
  return may("Cancel") && h(ActionButton, { label, subject: id, act, look });
}

/** @param {Run} run */
function retryButton(run) {
  if (run.retriedBy) return runLink(run.retriedBy, "Its retry");
  const act = () => post("/v1/runs/{id}/retry", { id: run.id });
  return mayNeedRetry(run) && may("Retry") && h(ActionButton, { label: "Retry", subject: run.id, act, look: "quiet" });
}

/**
 * @param {Run} run
 * @param {...Child} more
 */
function footer(run, ...more) {
  const figures = [cost(run.treeUsage), elapsed(run)].filter((figure) => figure !== "–");
  return h(
    "div.actions.turn-foot",
    { "data-run": run.id },
    badge(toneOf(run), run.waitReason === "WAIT_REASON_QUESTION" ? "question" : undefined),
    run.failedBelow > 0 && badge("error", `${plural(run.failedBelow, "sub-agent")} failed`),
    h("small", figures.join(" · ")),
    runLink(run.id, "Open tree"),
    more,
  );
}

/**
 * What a run was seen writing, unless a stored message has taken its place.
 * @param {Turn} turn
 */
function unstoredText({ conversation, run, lastReply }) {
  const draft = conversation.drafts.get(run.id);
  return draft && draft.seq > (lastReply?.seq ?? -1) ? draft.text : "";
}

/**
 * The text at which a run without a reply ended, unless it is on show already.
 * @param {Turn} turn
 */
function textSoFar(turn) {
  const { run, lastReply } = turn;
  if (run.state === "RUN_STATE_OK") return "";
  const isStored = lastReply && textOf(lastReply).includes(run.partial);
  return (isStored ? "" : run.partial) || unstoredText(turn);
}

/**
 * @param {Turn} turn
 * @returns {Child}
 */
export function endedTurn(turn) {
  const { session, run, unread = [] } = turn;
  const text = textSoFar(turn);
  const isUnanswered = run.state !== "RUN_STATE_OK" && !run.retriedBy;
  return [
    text && replyText(text),
    isUnanswered && unread.map((message) => unreadView(message, session, "unread")),
    run.error && h("p.prose.why", { class: run.state === "RUN_STATE_CANCELLED" ? "muted" : "problem" }, run.error),
    h(FileList, { session, files: run.files, isCut: run.filesCut }),
    footer(run, retryButton(run)),
  ];
}

/**
 * What the runs of a tree ask of a person. A new request goes last, so that it moves no other.
 * @param {{top: Run, runs: Run[]}} props
 */
function Requests({ top, runs }) {
  const asking = runs.filter((run) => run.waitReason === "WAIT_REASON_APPROVAL");
  const approvals = asking.map((run) => h(ApprovalCard, { key: run.approval?.id, run }));
  const calls = top.pendingCalls.filter((call) => call.question);
  const questions = calls.map((call) => h(QuestionCard, { key: call.id, call }));
  return useSteadyOrder([...approvals, ...questions], (card) => String(card.key));
}

/**
 * @param {Turn & {canStop: boolean}} turn
 * @param {Run} run its run at its newest
 * @param {Run[]} below the runs under that, as far as they are known
 * @param {Child} caveat
 * @returns {Child}
 */
function liveTurn(turn, run, below, caveat) {
  const { session, unread = [], canStop } = turn;
  const text = unstoredText(turn);
  const ended = below.filter((child) => child.endedAt).length;
  const progress = below.length > 0 && `${ended} of ${plural(below.length, "sub-agent")} ended`;
  const asksPerson = toneOf(run) === "approval";
  const status = [!asksPerson && statusOf(run), progress].filter(Boolean).join(" · ");
  const stop = canStop && stopButton(run, run.startedAt ? "Stop" : "Withdraw", "quiet");
  const standing = footer(run, h("small.clip", status), stop);
  const { startedAt } = turn.run; // as it was when its unread messages were read
  const notRead = unread.map((message) => unreadView(message, session, startedAt ? "unread" : "waiting"));
  return [
    text && replyText(text),
    startedAt ? [standing, notRead] : [notRead, standing],
    caveat,
    h(Requests, { top: run, runs: [run, ...below] }),
  ];
}

/**
 * A live run whose tree is streamed.
 * @param {Turn & {canStop: boolean}} turn
 */
export function WatchedTurn(turn) {
  const { conversation } = turn;
  const tree = useMemo(() => new Tree(turn.run), []);
  const problem = useWatch(tree);
  const { run, draft } = tree.root;
  if (draft) conversation.drafts.set(run.id, draft);
  useEffect(() => conversation.refresh(), [run.state, run.activity, run.usage?.modelCalls, draft?.seq]);
  const [, ...below] = [...tree.branches.values()].map((branch) => branch.run);
  // Its end is shown only together with its last messages, and without the stream the regular reading knows more.
  const shown = run.endedAt || problem ? turn.run : run;
  return liveTurn(turn, shown, below, problem && h("p.warning", { role: "alert" }, problem));
}

/**
 * A live run that has not started, or for whose stream there is no room.
 * @param {Turn & {canStop: boolean}} turn
 */
export function UnwatchedTurn(turn) {
  const caveat = "Too many trees work at once to follow this one here. Open it to see what its sub-agents ask.";
  return liveTurn(turn, turn.run, [], turn.run.startedAt && h("small", caveat));
}
