// The states that a run has been in, as the scheduler recorded them.
import { get, now } from "../api.js";
import { createdTime, duration, endedTime, word } from "../format.js";
import { h } from "../ui/h.js";
import { loadProblem, useLoad } from "../ui/load.js";
import { badge } from "../ui/parts.js";
import { allPages } from "./load.js";

/** @import { Phase, Run, WaitReason } from "brood/api" */
/**
 * @typedef {object} Stretch
 * @property {string} state "queued", "running", "waiting", "approval", or "unknown" where no phase is at hand
 * @property {string} reason
 * @property {number} from in milliseconds
 * @property {number} to
 */

/** @type {Record<WaitReason, string>} */
const reasons = {
  WAIT_REASON_UNSPECIFIED: "",
  WAIT_REASON_SESSION: "for its session",
  WAIT_REASON_LANE: "for a free slot",
  WAIT_REASON_BUDGET: "for budget",
  WAIT_REASON_CHILDREN: "for its children",
  WAIT_REASON_APPROVAL: "for a decision",
  WAIT_REASON_PEER: "for another session",
  WAIT_REASON_RETRY: "to try again",
  WAIT_REASON_PROVIDER: "for its provider",
  WAIT_REASON_CALLER: "for its caller's tool",
  WAIT_REASON_QUESTION: "for an answer",
  WAIT_REASON_REMOTE: "for its remote agent",
};

const NONE_RECORDED = "No phases were recorded for this run.";

/**
 * @param {Run} run
 * @param {Phase[]} phases
 * @returns {Stretch[]}
 */
function stretchesOf(run, phases) {
  const starts = phases.map(({ since }) => Date.parse(since ?? ""));
  const end = endedTime(run, now());
  return phases.map(({ state, waitReason }, i) => {
    const isForPerson = waitReason === "WAIT_REASON_APPROVAL" || waitReason === "WAIT_REASON_QUESTION";
    const times = { from: starts[i] ?? end, to: starts[i + 1] ?? end };
    return { state: isForPerson ? "approval" : word(state), reason: reasons[waitReason], ...times };
  });
}

/**
 * Whether some of a run's life is not in the phases that come with it.
 * @param {Run} run
 */
export const lacksPhases = (run) => run.phases.length === 0 || run.earlierPhases > 0;

/**
 * A run's life as bars, which CSS places by the milliseconds from start.
 * @param {Run} run
 * @param {number} start
 */
export function phaseBars(run, start) {
  const stretches = stretchesOf(run, run.phases);
  /** @type {(state: string, from: number, to: number, title: string) => import("../ui/h.js").Child} */
  const bar = (state, from, to, title) =>
    h("i", { "data-phase": state, title, style: { "--from": from - start, "--to": to - start } });
  const why = run.earlierPhases ? `${run.earlierPhases} earlier phases. Open the run to see them.` : NONE_RECORDED;
  return [
    lacksPhases(run) && bar("unknown", createdTime(run), stretches[0]?.from ?? endedTime(run, now()), why),
    stretches.map(({ state, reason, from, to }) => bar(state, from, to, `${duration(to - from)} ${state} ${reason}`)),
  ];
}

/**
 * All of a run's phases as a table. Those that do not come with the run are fetched.
 * @param {{run: Run}} props
 */
export function PhaseList({ run }) {
  const { id, earlierPhases } = run;
  /** @param {AbortSignal} signal */
  async function loadEarlier(signal) {
    if (!earlierPhases) return [];
    const pages = await allPages((page) => get("/v1/runs/{id}/phases", { id, ...page }, signal));
    return pages.flatMap((page) => page.phases).slice(0, earlierPhases);
  }
  const earlier = useLoad(loadEarlier, [id, earlierPhases], { everyMs: 0 });
  if (!earlier.value) return loadProblem(earlier);
  if (run.phases.length === 0) return h("p.muted", NONE_RECORDED);
  const rows = stretchesOf(run, [...earlier.value, ...run.phases]).map(({ state, reason, from, to }) =>
    h(
      "tr",
      h("td", badge(state), " ", reason),
      h("td.num", duration(from - createdTime(run))),
      h("td.num", duration(to - from)),
    ),
  );
  const titles = h("tr", h("th", "Phase"), h("th.num", "Began after"), h("th.num", "Lasted"));
  return h("table.phases", h("thead", titles), h("tbody", rows));
}
