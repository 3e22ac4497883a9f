// What the list of jobs and a job's own page both show.
import { post } from "../api.js";
import { may } from "../caller.js";
import { word } from "../format.js";
import { ActionButton } from "../ui/action.js";
import { h } from "../ui/h.js";
import { badge, runLink, when } from "../ui/parts.js";
import { dueTime } from "./schedule.js";

/** @import { Job } from "brood/api" */
/** @import { Child } from "../ui/h.js" */

/** @type {(runId: string, content: Child) => Child} */
export const linkIfRun = (runId, content) => (runId ? runLink(runId, content) : content);

/** @param {Job} job */
export function lastRunOf({ status }) {
  const firing = status?.current ?? status?.last;
  if (!firing) return "never";
  const state = status?.current ? "running" : word(firing.state);
  return h("div.pair", linkIfRun(firing.runId, badge(state)), h("small", when(firing.dueAt)));
}

/** @param {Job} job */
export function nextRunOf({ disabled, status }) {
  if (disabled && !status?.runRequested) return badge("cancelled", "disabled");
  return dueTime(status?.nextRunAt, Boolean(status?.current));
}

/** @param {Job} job */
export function jobButtons({ id, disabled }) {
  const run = () => post("/v1/jobs/{id}/run", { id });
  const toggle = () => post("/v1/jobs/{id}/switch", { id, disabled: !disabled });
  return [
    may("RunJob") && h(ActionButton, { label: "Run now", subject: id, act: run, done: "The job is due now." }),
    may("SwitchJob") && h(ActionButton, { label: disabled ? "Enable" : "Disable", subject: id, act: toggle }),
  ];
}
