// Each agent's heartbeat.
import { get, post } from "../api.js";
import { word } from "../format.js";
import { ActionButton } from "../ui/action.js";
import { hrefOf } from "../ui/address.js";
import { h } from "../ui/h.js";
import { pagedList, usePaged } from "../ui/paged.js";
import { badge, empty, when } from "../ui/parts.js";
import { lines, table } from "../ui/table.js";
import { linkIfRun } from "./parts.js";
import { dueTime, intervalInWords } from "./schedule.js";

/** @import { BeatOutcome, Heartbeat } from "brood/api" */

/** @type {Partial<Record<BeatOutcome, string>>} */
const tones = {
  BEAT_OUTCOME_WAITING: "waiting",
  BEAT_OUTCOME_RUNNING: "running",
  BEAT_OUTCOME_QUIET: "ok",
  BEAT_OUTCOME_ALERT: "approval",
  BEAT_OUTCOME_FAILED: "error",
};

/** @param {Heartbeat} heartbeat */
const summaryOf = ({ agentId, every, current, last }) =>
  lines(h("strong", agentId), every ? intervalInWords(every) : "no timer", (current ?? last)?.detail);

/** @param {Heartbeat} heartbeat */
function lastBeatOf({ current, last }) {
  const beat = current ?? last;
  if (!beat) return "never";
  const outcome = badge(tones[beat.outcome] ?? "queued", word(beat.outcome));
  return h("div.pair", linkIfRun(beat.runId, outcome), h("small", when(beat.at)));
}

/** @param {Heartbeat} heartbeat */
function buttonsOf({ agentId }) {
  const act = () => post("/v1/heartbeats/run", { agentId });
  return [
    h(ActionButton, { label: "Beat now", subject: agentId, act, done: "A beat is on its way." }),
    h("a.button", { href: hrefOf(["alerts"], { agent: agentId }) }, "Alerts"),
  ];
}

/** @type {import("../ui/table.js").Column<Heartbeat>[]} */
const columns = [
  ["Agent", summaryOf, "wide"],
  ["Last", lastBeatOf],
  ["Next", ({ nextAt, current }) => dueTime(nextAt, Boolean(current))],
  ["Actions", buttonsOf, "buttons"],
];

export function Heartbeats() {
  const list = usePaged(
    (page, signal) => get("/v1/heartbeats", page, signal),
    (answer) => answer.heartbeats,
    [],
    { name: "heartbeats" },
  );
  const none = empty("No heartbeats", "An agent with one checks now and then whether anything needs attention.");
  return pagedList(list, (heartbeats) => table(columns, heartbeats, ({ agentId }) => agentId), none);
}
