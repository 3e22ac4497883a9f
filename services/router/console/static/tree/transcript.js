// A run's transcript, and after it where the run stands: what it writes, asks, or failed of.
import { required } from "../api.js";
import { cost, statusOf, tokens } from "../format.js";
import { useAction } from "../ui/action.js";
import { ApprovalCard } from "../ui/approval.js";
import { h } from "../ui/h.js";
import { loadProblem, useLoad } from "../ui/load.js";
import { QuestionCard } from "../ui/question.js";
import { useShared } from "../ui/shared.js";
import { toast } from "../ui/toast.js";
import { useLayoutEffect, useMemo, useRef } from "../vendor/hooks.js";
import { RunHistory } from "./history.js";
import { messageView, unreadView } from "./message.js";
import { textSoFar } from "./model.js";

/** @import { Message, PendingCall } from "brood/api" */
/** @import { Branch } from "./model.js" */

/** A reader this close to the end counts as being at it. */
const NEAR_END_PX = 24;

/** @param {Message[]} messages */
function messageViews(messages) {
  const calls = messages.flatMap(({ parts }) => parts.flatMap(({ toolCall }) => toolCall ?? []));
  const toolNames = new Map(calls.map(({ id, name }) => [id, name]));
  return h(
    "div",
    messages.map((message) => messageView(message, toolNames)),
  );
}

/**
 * The text at which a run ended, unless a stored message has it.
 * @param {Branch} branch
 * @param {Message[]} messages
 */
function unfinishedText(branch, messages) {
  const { endedAt, reply, usage } = branch.run;
  const text = textSoFar(branch);
  if (!endedAt || reply || !text) return null;
  const lastWritten = messages.findLast(({ role, parts }) => role === "ROLE_ASSISTANT" && parts.some((p) => p.text));
  const stored = lastWritten?.parts.map((part) => part.text ?? "").join("");
  if (stored?.includes(text)) return null;
  const used = `Its text so far. The run used ${tokens(usage)} tokens · ${cost(usage)}`;
  return h("article.message.unfinished", h("div.byline", h("strong", "Agent"), h("small", used)), h("p.prose", text));
}

/**
 * @param {import("brood/api").Run} run
 * @param {PendingCall[]} questions
 */
function standing(run, questions) {
  if (run.waitReason === "WAIT_REASON_APPROVAL") return h(ApprovalCard, { key: run.approval?.id, run });
  if (questions.length) return questions.map((call) => h(QuestionCard, { key: call.id, call }));
  const status = statusOf(run);
  return status && h("p.prose", { class: run.error ? "problem" : "muted" }, status);
}

/**
 * Keeps a reader who is at the end there, or at the top of a request that is too long to show whole.
 * Any other reader keeps their place when earlier messages are put in.
 * @param {unknown} first changes when something is put in at the start
 * @param {unknown[]} ending change when something is added at the end
 */
function useFollowing(first, ending) {
  const ref = useRef(/** @type {HTMLDivElement | null} */ (null));
  const belowView = useRef(0);

  function onScroll() {
    if (!ref.current) return; // the last event can come after the panel has closed
    const { scrollHeight, scrollTop, clientHeight } = ref.current;
    belowView.current = scrollHeight - scrollTop - clientHeight;
  }

  useLayoutEffect(() => {
    const element = required(ref.current);
    element.scrollTop = element.scrollHeight - element.clientHeight - belowView.current;
  }, [first]);
  useLayoutEffect(() => {
    const element = required(ref.current);
    /** @type {HTMLElement | null} */
    const request = element.querySelector(".approval");
    if (belowView.current < NEAR_END_PX) element.scrollTop = request?.offsetTop ?? element.scrollHeight;
    onScroll();
  }, ending);
  return { ref, onScroll };
}

/** @param {{branch: Branch, questions: PendingCall[]}} props */
export function Transcript({ branch, questions }) {
  const { run, draft } = branch;
  const history = useMemo(() => new RunHistory(run.id), [run.id]);
  const signsOfNews = [history, run.state, run.activity, run.usage?.modelCalls, draft?.seq];
  const loaded = useLoad((signal) => history.readNewer(signal), signsOfNews, run.endedAt ? { everyMs: 0 } : {});
  const { messages, unread, earlierToken } = useShared(history.known);
  const views = useMemo(() => messageViews(messages), [messages]);
  const [isBusy, act] = useAction((problem) => toast(problem, { failed: true }));
  const writing = draft && draft.seq > (messages.at(-1)?.seq ?? -1) && draft.text;
  const ending = [messages.at(-1), unread.length, writing, statusOf(run), questions.length, run.partial];
  const following = useFollowing(messages[0], ending);

  const onClick = () => act(() => history.readEarlier());
  return h(
    "div.contents.transcript",
    { ...following, tabIndex: 0, role: "region", "aria-label": "Transcript" },
    earlierToken && h("button", { "aria-busy": isBusy, onClick }, "Show earlier messages"),
    views,
    writing && h("article.message", h("div.byline", h("strong", "Agent")), h("p.prose.writing", writing)),
    unfinishedText(branch, messages),
    unread.map((message) => unreadView(message, run)),
    // A request that came before the messages above it would be pushed from under the pointer.
    h("div.stack.standing", (history.hasBegun || loaded.problem) && standing(run, questions), loadProblem(loaded)),
  );
}
