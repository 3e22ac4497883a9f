// Schedules, in words and as the fields of a form.
import { now } from "../api.js";
import { fullTime, plural } from "../format.js";
import { h } from "../ui/h.js";
import { badge } from "../ui/parts.js";

/** @import { Schedule } from "brood/api" */
/** @typedef {ReturnType<typeof fieldsOfSchedule>} ScheduleFields */

/** A run is started within a second of its time, so one that is this late is held up. */
const OVERDUE_MS = 5000;

/** Seconds, the largest first. */
export const units = new Map([
  ["week", 604_800],
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
]);

/**
 * An interval in the largest unit that divides it.
 * @param {string} interval such as "90s"
 */
function splitInterval(interval) {
  const seconds = parseFloat(interval);
  const [unit, length] = [...units].find(([, length]) => seconds % length === 0) ?? ["second", 1];
  return { amount: seconds / length, unit };
}

/** @param {string} interval */
export function intervalInWords(interval) {
  const { amount, unit } = splitInterval(interval);
  return `every ${amount === 1 ? unit : plural(amount, unit)}`;
}

/** @param {Schedule} [schedule] */
export function scheduleInWords(schedule) {
  if (schedule?.cron) return [h("code", schedule.cron), ` in ${schedule.timezone || "the server's zone"}`];
  if (schedule?.every) return intervalInWords(schedule.every);
  return schedule?.at ? `once, on ${fullTime(schedule.at)}` : "";
}

/**
 * When something is next due, with a mark if that has passed.
 * @param {string | undefined} time
 * @param {boolean} isUnderWay its last run has not ended, which is a good reason to be late
 */
export function dueTime(time, isUnderWay) {
  if (!time) return "–";
  const shown = h("time", { dateTime: time }, fullTime(time));
  const isOverdue = !isUnderWay && now() - Date.parse(time) > OVERDUE_MS;
  return isOverdue ? h("div.pair", badge("error", "overdue"), h("small", shown)) : shown;
}

/**
 * A time as a datetime-local field has it: in the browser's zone, to the minute.
 * @param {string} time
 */
function localMinute(time) {
  const date = new Date(time);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, "YYYY-MM-DDTHH:MM".length);
}

/** @param {Schedule} [schedule] */
function kindOf(schedule) {
  if (schedule?.cron) return "cron";
  return schedule?.at ? "at" : "every";
}

/** @param {Schedule} [schedule] */
export function fieldsOfSchedule(schedule) {
  const { amount, unit } = splitInterval(schedule?.every ?? "86400s");
  return {
    kind: String(kindOf(schedule)),
    amount: String(amount),
    unit,
    cron: schedule?.cron ?? "",
    timezone: schedule?.timezone ?? "",
    at: schedule?.at ? localMinute(schedule.at) : "",
  };
}

/**
 * @param {ScheduleFields} fields
 * @returns {Partial<Schedule>}
 */
export function scheduleOfFields({ kind, amount, unit, cron, timezone, at }) {
  if (kind === "cron") return { cron: cron.trim(), timezone: timezone.trim() };
  if (kind === "at") return { at: new Date(at).toISOString() };
  return { every: `${Number((Number(amount) * Number(units.get(unit))).toFixed(3))}s` };
}
