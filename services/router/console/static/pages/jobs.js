import { get, post, required } from "../api.js";
import { button, empty, h, heading, toast } from "../dom.js";
import { badge, roundDuration, runLink, when, word } from "../format.js";
import { pagedList, table } from "../list.js";

/** @import { BeatOutcome, Heartbeat, Job } from "brood/api" */
/** @import { Column } from "../list.js" */
/** @typedef {(text: string, doneText: string, call: () => Promise<unknown>) => HTMLElement} ActionButton */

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

/** @type {(runId: string, content: HTMLElement) => HTMLElement} */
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

/**
 * @param {ActionButton} action
 * @returns {Column<Job>[]}
 */
function jobColumns(action) {
  /** @param {Job} job */
  const runButton = ({ id }) => action("Run now", "The job is due now.", () => post("/v1/jobs/{id}/run", { id }));
  /** @param {Job} job */
  const switchButton = ({ id, disabled }) =>
    action(disabled ? "Enable" : "Disable", "Saved.", () => post("/v1/jobs/{id}/switch", { id, disabled: !disabled }));
  return [
    ["Job", summaryOf, "wide"],
    ["Agent", (job) => job.agentId, "extra"],
    ["Schedule", scheduleOf, "extra"],
    ["Last", lastFiringOf],
    ["Next", (job) => (job.disabled ? badge("cancelled", "disabled") : when(job.status?.nextRunAt)), "extra"],
    ["", runButton, "tight"],
    ["", switchButton],
  ];
}

/**
 * @param {ActionButton} action
 * @returns {Column<Heartbeat>[]}
 */
function heartbeatColumns(action) {
  return [
    ["Agent", ({ agentId }) => h("strong", agentId)],
    ["Last beat", lastBeatOf, "wide"],
    ["Schedule", ({ every }) => (every ? formatInterval(every) : "no timer"), "extra"],
    ["Next", ({ nextAt }) => when(nextAt), "extra"],
    ["", ({ agentId }) => action("Beat now", "A beat is on its way.", () => post("/v1/heartbeats/run", { agentId }))],
  ];
}

/** @type {import("../main.js").Page} */
export function jobsPage(main, signal) {
  /** @type {ActionButton} */
  const action = (text, doneText, call) =>
    button(text, async () => {
      await call();
      toast(doneText);
      await Promise.all([jobs.refresh(), heartbeats.refresh()]);
    });
  main.append(heading("Jobs"));
  const jobs = pagedList(main, signal, {
    load: (page) => get("/v1/jobs", page, signal),
    itemsOf: (answer) => answer.jobs,
    view: table(jobColumns(action), (job) => job.id),
    ifEmpty: empty(
      "No jobs",
      "A job sends a message or starts a workflow on a schedule. See ",
      h("code", "brood cron add --help"),
      ".",
    ),
  });
  main.append(heading("Heartbeats"));
  const heartbeats = pagedList(main, signal, {
    load: (page) => get("/v1/heartbeats", page, signal),
    itemsOf: (answer) => answer.heartbeats,
    view: table(heartbeatColumns(action), (heartbeat) => heartbeat.agentId),
    ifEmpty: empty("No heartbeats", "An agent with a heartbeat checks now and then whether anything needs attention."),
  });
}
