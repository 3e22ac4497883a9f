import { get, post, required } from "../api.js";
import { may } from "../caller.js";
import { roundDuration, word } from "../format.js";
import { ActionButton } from "../ui/action.js";
import { h } from "../ui/h.js";
import { pagedList, usePaged } from "../ui/paged.js";
import { badge, empty, Page, runLink, when } from "../ui/parts.js";
import { table } from "../ui/table.js";

/** @import { BeatOutcome, Heartbeat, Job } from "brood/api" */
/** @import { Child } from "../ui/h.js" */
/** @import { Column } from "../ui/table.js" */

/** @type {Partial<Record<BeatOutcome, string>>} */
const beatTones = {
  BEAT_OUTCOME_WAITING: "waiting",
  BEAT_OUTCOME_RUNNING: "running",
  BEAT_OUTCOME_QUIET: "ok",
  BEAT_OUTCOME_ALERT: "approval",
  BEAT_OUTCOME_FAILED: "error",
};

/** @param {string} interval such as "90s" */
const formatInterval = (interval) => `every ${roundDuration(parseFloat(interval) * 1000)}`;

/** @type {(runId: string, content: Child) => Child} */
const linkIfRun = (runId, content) => (runId ? runLink(runId, content) : content);

/** @param {Job} job */
function summaryOf({ id, name, message, status, user }) {
  const start = message.length > 300 ? `${message.slice(0, 300)}…` : message;
  const note = status?.disabledBecause || status?.last?.summary || start;
  const title = user ? `${name || id}, for ${user}` : name || id;
  return h("div.lines", h("strong", title), h("small", note));
}

/** @param {Job} job */
function scheduleOf(job) {
  const { at, every, cron, timezone } = required(job.schedule);
  if (cron) return h("code", { title: timezone }, cron);
  return every ? formatInterval(every) : h("span", "once, ", when(at));
}

/** @param {Job} job */
function lastFiringOf({ status }) {
  if (status?.current) return linkIfRun(status.current.runId, badge("running"));
  return status?.last ? linkIfRun(status.last.runId, badge(word(status.last.state))) : "–";
}

/** @param {Heartbeat} heartbeat */
function lastBeatOf({ current, last }) {
  const beat = current ?? last;
  if (!beat) return "–";
  const outcome = linkIfRun(beat.runId, badge(beatTones[beat.outcome] ?? "queued", word(beat.outcome)));
  return h("div.byline", h("span", outcome), h("small", when(beat.at)), h("small.clip", beat.detail));
}

/** @param {Job} job */
function jobButtons({ id, disabled }) {
  const run = () => post("/v1/jobs/{id}/run", { id });
  const toggle = () => post("/v1/jobs/{id}/switch", { id, disabled: !disabled });
  return [
    h(ActionButton, { label: "Run now", subject: id, act: run, done: "The job is due now." }),
    h(ActionButton, { label: disabled ? "Enable" : "Disable", subject: id, act: toggle }),
  ];
}

/** @param {Heartbeat} heartbeat */
function beatButton({ agentId }) {
  const act = () => post("/v1/heartbeats/run", { agentId });
  return h(ActionButton, { label: "Beat now", subject: agentId, act, done: "A beat is on its way." });
}

/** @type {Column<Job>[]} */
const jobColumns = [
  ["Job", summaryOf, "wide"],
  ["Schedule", scheduleOf],
  ["Last", lastFiringOf],
  ["Next", (job) => (job.disabled ? badge("cancelled", "disabled") : when(job.status?.nextRunAt))],
  ["Actions", (job) => may("RunJob") && jobButtons(job), "buttons"],
];

/** @type {Column<Heartbeat>[]} */
const heartbeatColumns = [
  ["Agent", ({ agentId }) => h("strong", agentId)],
  ["Last beat", lastBeatOf, "wide"],
  ["Schedule", ({ every }) => (every ? formatInterval(every) : "no timer")],
  ["Next", ({ nextAt }) => when(nextAt)],
  ["Actions", beatButton, "buttons"],
];

function Heartbeats() {
  const list = usePaged(
    (page, signal) => get("/v1/heartbeats", page, signal),
    (answer) => answer.heartbeats,
    [],
    { name: "heartbeats" },
  );
  const none = empty(
    "No heartbeats",
    "An agent with a heartbeat checks now and then whether anything needs attention.",
  );
  return [h("h2", "Heartbeats"), pagedList(list, (all) => table(heartbeatColumns, all, (one) => one.agentId), none)];
}

export function JobsPage() {
  const list = usePaged(
    (page, signal) => get("/v1/jobs", page, signal),
    (answer) => answer.jobs,
    [],
  );
  const none = empty("No jobs", "A job sends a message or starts a workflow on a schedule.");
  return h(
    Page,
    { title: "Jobs" },
    pagedList(list, (jobs) => table(jobColumns, jobs, ({ id }) => id), none),
    may("ListHeartbeats") && h(Heartbeats, {}),
  );
}
