// The scrolling part of a conversation.
//
// It is laid out from the bottom up. So it opens at its end, stays there while text is added, and does not move when
// older messages are put in above. Rows are drawn in blocks, and the browser lays out only the blocks near the view.
import { required } from "../api.js";
import { h } from "../ui/h.js";
import { loadProblem, useLoad } from "../ui/load.js";
import { useEffect, useMemo, useRef, useState } from "../vendor/hooks.js";
import { messageView } from "./message.js";
import { liveRuns, rowsOf } from "./rows.js";
import { endedTurn, UnwatchedTurn, WatchedTurn } from "./turn.js";

/** @import { Session } from "brood/api" */
/** @import { Conversation } from "./conversation.js" */
/** @import { Known } from "./read.js" */
/** @import { Row } from "./rows.js" */
/** @typedef {{conversation: Conversation, session: Session}} Context */

const MESSAGES_IN_BLOCK = 50;
/** Older messages are read once the first is this near to the view. */
const READ_AHEAD_PX = 2000;
const FAR_FROM_END_PX = 300;
/** A browser has six connections to a server, and each stream holds one. */
const MOST_WATCHED = 3;

const cuts = {
  reset: "Reset here. The agent does not remember what is above.",
  summary: "The agent has only a summary of what is above.",
};

/**
 * @param {Row} row
 * @param {Context} context
 */
function rowView({ seq, message, results = [], run, unread, lastReply, cut }, context) {
  if (message) return h("div.chat-row", { key: seq, "data-seq": seq }, messageView(message, context.session, results));
  if (run) return h("div.chat-row", { key: run.id }, endedTurn({ ...context, run, unread, lastReply }));
  return cut && h("p.context-cut", { key: "cut" }, cuts[cut]);
}

/**
 * It is drawn again only when something in one of its rows is another object.
 * @param {Context & {rows: Row[]}} props
 */
function Block({ rows, ...context }) {
  const views = () => rows.map((row) => rowView(row, context));
  const contents = rows.flatMap((row) => Object.values(row).flat());
  return useMemo(() => h("div.chat-block", views()), contents);
}

/**
 * @param {Known} known
 * @param {Context} context
 */
function storedBlocks(known, context) {
  const blocks = Map.groupBy(rowsOf(known), ({ seq }) => Math.floor(seq / MESSAGES_IN_BLOCK));
  return [...blocks].map(([key, rows]) => h(Block, { key, rows, ...context }));
}

/**
 * The live run that the composer's Stop is for: the last to have started, or else the next that will.
 * @param {Known} known
 */
export function workingRun(known) {
  const live = liveRuns(known);
  return live.findLast((run) => run.startedAt) ?? live[0];
}

/**
 * @param {Known} known
 * @param {Context} context
 */
function liveTurns(known, context) {
  const live = liveRuns(known);
  const working = workingRun(known);
  // The next run is watched from before its start, so that its first words are not missed.
  const next = live.find((run) => !run.startedAt);
  const watched = live.filter((run) => run.startedAt || run === next).slice(-MOST_WATCHED);
  return live.map((run) => {
    const lastReply = known.messages.findLast(({ runId, role }) => runId === run.id && role === "ROLE_ASSISTANT");
    const turn = { ...context, run, lastReply, unread: known.unread.get(run.id), canStop: run !== working };
    const isWatched = watched.includes(run);
    return h("div.chat-row", { key: run.id }, h(isWatched ? WatchedTurn : UnwatchedTurn, turn));
  });
}

/** @param {{conversation: Conversation}} props */
function ReadingOlder({ conversation }) {
  return loadProblem(useLoad((signal) => conversation.readOlder(signal), [], { everyMs: 0 }));
}

/**
 * Stands above the first known message, and reads one more page when it comes near the view.
 * @param {{conversation: Conversation}} props
 */
function Older({ conversation }) {
  const ref = useRef(/** @type {HTMLDivElement | null} */ (null));
  const [isNear, setNear] = useState(false);
  useEffect(() => {
    const element = required(ref.current);
    const options = { root: element.closest(".chat-log"), rootMargin: `${READ_AHEAD_PX}px` };
    const observer = new IntersectionObserver((seen) => seen.some((s) => s.isIntersecting) && setNear(true), options);
    observer.observe(element);
    return () => observer.disconnect();
  }, []);
  return h(
    "div.chat-older",
    { ref },
    h("small", "Reading older messages…"),
    isNear && h(ReadingOlder, { conversation }),
  );
}

/**
 * @param {Context & {known: Known, sentCount: number}} props A change of sentCount scrolls to the end.
 */
export function Log({ known, sentCount, ...context }) {
  const ref = useRef(/** @type {HTMLElement | null} */ (null));
  const [isFarFromEnd, setFarFromEnd] = useState(false);
  const blocks = useMemo(() => storedBlocks(known, context), [known]);
  const live = useMemo(() => liveTurns(known, context), [known]);
  // From the bottom up, the end is at 0 and all else is below that.
  const goToEnd = () => void ref.current?.scrollTo({ top: 0 });
  const onScroll = () => setFarFromEnd(required(ref.current).scrollTop < -FAR_FROM_END_PX);
  useEffect(goToEnd, [sentCount]);

  const older = known.olderMessages && h(Older, { key: known.olderMessages, conversation: context.conversation });
  return h(
    "div.chat-view",
    h("section.chat-log", { ref, onScroll, tabIndex: 0, "aria-label": "Messages" }, h("div", older, blocks, live)),
    isFarFromEnd && h("button.to-end", { onClick: goToEnd }, "↓ Latest"),
  );
}
