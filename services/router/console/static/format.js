// Values as people read them.
import { now } from "./api.js";

/** @import { Run, Usage } from "brood/api" */

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
/** @type {Intl.DateTimeFormatOptions} */
const dayAndMinute = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const thisYear = new Intl.DateTimeFormat(undefined, dayAndMinute);
const anyYear = new Intl.DateTimeFormat(undefined, { ...dayAndMinute, year: "numeric" });
const anyZone = new Intl.DateTimeFormat(undefined, { ...dayAndMinute, year: "numeric", timeZoneName: "short" });

/**
 * An enum's value in words, without its two-word prefix: RUN_STATE_OK is "ok".
 * @param {string} value
 */
export function word(value) {
  const words = value.split("_").slice(2).join(" ").toLowerCase();
  return words === "unspecified" ? "" : words;
}

/** @param {number | string} n */
export const count = (n) => compact.format(Number(n));

/** @type {(n: number, noun: string, nouns?: string) => string} */
export const plural = (n, noun, nouns = `${noun}s`) => `${n.toLocaleString("en")} ${n === 1 ? noun : nouns}`;

/** @param {number | string} bytes */
export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Number(bytes) || 1) / 10), units.length - 1);
  return `${Number((Number(bytes) / 1024 ** power).toFixed(1))} ${units[power]}`;
}

/** @param {number} usd */
export const dollars = (usd) => `$${usd.toFixed(usd > 0 && usd < 0.1 ? 4 : 2)}`;

/**
 * Why a call did not find its conversation in the provider's cache.
 * @type {Record<import("brood/api").CacheMiss, string>}
 */
export const missCauses = {
  CACHE_MISS_UNSPECIFIED: "",
  CACHE_MISS_EXPIRED: "the call before was too long ago",
  CACHE_MISS_OTHER_MODEL: "the model had changed",
  CACHE_MISS_TOOLS_CHANGED: "the tools had changed",
  CACHE_MISS_PROMPT_CHANGED: "instructions or notes had changed",
  CACHE_MISS_HISTORY_CHANGED: "the history had been summarised or cleared",
  CACHE_MISS_DROPPED: "the provider had dropped it",
};

/**
 * All input, cached or not.
 * @param {Usage} usage
 */
export const inputCount = (usage) => tokenCount(usage) - Number(usage.outputTokens);

/**
 * The part of the input that was read from a provider's cache.
 * @param {Usage} usage
 */
export function cachedShare(usage) {
  return `${Math.floor((100 * Number(usage.cacheReadTokens)) / (inputCount(usage) || 1))}%`;
}

/** @param {string} id */
export const shortId = (id) => id.slice(-8);

/** @param {Usage} [usage] */
export function tokenCount(usage) {
  if (!usage) return 0;
  const counts = [usage.inputTokens, usage.outputTokens, usage.cacheReadTokens, usage.cacheWriteTokens];
  return counts.reduce((sum, n) => sum + Number(n), 0);
}

/** @param {Usage} [usage] */
export const tokens = (usage) => (tokenCount(usage) ? count(tokenCount(usage)) : "–");

/**
 * A cost has "~" before it if any part is an estimate, and says "unknown" for calls that had no price.
 * @param {Pick<Usage, "costUsd" | "estimatedCostUsd" | "unpricedCalls">} [usage]
 */
export function cost(usage) {
  const parts = [];
  if (usage?.costUsd) parts.push((usage.estimatedCostUsd ? "~" : "") + dollars(usage.costUsd));
  if (usage?.unpricedCalls) parts.push("unknown");
  return parts.join(" + ") || "–";
}

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.floor(ms / 1000);
  if (ms < 1000) return `${Math.max(0, Math.round(ms))}ms`;
  if (seconds < 10) return `${(ms / 1000).toFixed(1)}s`;
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
  return `${Math.floor(seconds / 3600)}h ${Math.floor(seconds / 60) % 60}m`;
}

/**
 * A duration without the zeros of a round one: "2s", not "2.0s".
 * @param {number} ms
 */
export const roundDuration = (ms) => duration(ms).replace(/\.0| 0\w/, "");

/**
 * A time in the browser's zone, with the day if it is not today, and the year if it is not this one.
 * @param {string | number} time
 */
export function shortTime(time) {
  const date = new Date(time);
  const today = new Date(now());
  if (date.toDateString() === today.toDateString()) return clock.format(date);
  return (date.getFullYear() === today.getFullYear() ? thisYear : anyYear).format(date);
}

/**
 * A time with its year and the browser's zone.
 * @param {string | number} time
 */
export const fullTime = (time) => anyZone.format(new Date(time));

/** The name of the browser's time zone. */
export const ownZone = anyZone.resolvedOptions().timeZone;

/**
 * Whose something is.
 * @param {{project: string, user: string}} owned
 */
export function ownerOf({ project, user }) {
  if (project === "default" || project === "") return user ? `the user ${user}` : "the operator";
  return user ? `the user ${user} of the project ${project}` : `the project ${project}`;
}

/**
 * When a run was accepted, in milliseconds.
 * @param {Run} run
 */
export const createdTime = (run) => Date.parse(run.createdAt ?? "");

/**
 * When a run ended, in milliseconds, or ifLive if it has not.
 * @param {Run} run
 * @param {number} ifLive
 */
export const endedTime = (run, ifLive) => (run.endedAt ? Date.parse(run.endedAt) : ifLive);

/** @param {Run} run */
export const elapsed = (run) => duration(endedTime(run, now()) - createdTime(run));

/** @param {Run} run */
export const titleOf = (run) => run.label || run.task || shortId(run.id);

/**
 * The state that colours a run. Waiting for a person stands out as "approval".
 * @param {Run} run
 */
export function toneOf(run) {
  const waitsForPerson = run.waitReason === "WAIT_REASON_APPROVAL" || run.waitReason === "WAIT_REASON_QUESTION";
  return waitsForPerson ? "approval" : word(run.state);
}

/**
 * Why a run waits, what it does, or how it failed.
 * @param {Run} run
 */
export function statusOf(run) {
  if (run.endedAt) return run.error;
  switch (run.waitReason) {
    case "WAIT_REASON_SESSION":
      return "its session is busy";
    case "WAIT_REASON_LANE":
      return run.activity || "waits for a free slot";
    case "WAIT_REASON_BUDGET":
      return "waits for budget";
    case "WAIT_REASON_CHILDREN":
      return "waits for its children";
    case "WAIT_REASON_APPROVAL":
      return `needs approval: ${run.approval?.prompt}`;
    case "WAIT_REASON_CALLER":
      return "waits for its caller's tool";
    case "WAIT_REASON_QUESTION":
      return "has a question";
    case "WAIT_REASON_REMOTE":
      return run.activity || "waits for its remote agent";
    case "WAIT_REASON_PEER":
      return "waits for another session";
    case "WAIT_REASON_RETRY":
      return run.activity ? `will try again: ${run.activity}` : "will try again";
    case "WAIT_REASON_PROVIDER":
      if (!run.waitUntil) return `waits for ${run.activity}`;
      return `waits until ${clock.format(new Date(run.waitUntil))} for ${run.activity}`;
    default:
      return word(run.waitReason) || run.activity;
  }
}
