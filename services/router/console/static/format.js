// Values as people read them.
import { now } from "./api.js";
import { h } from "./dom.js";

/** @typedef {import("./types.js").Run} Run */
/** @typedef {import("./types.js").Usage} Usage */

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const calendar = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" });

/** An enum's value in words, without its two-word prefix: RUN_STATE_OK is "ok". */
export const word = (value) => value.split("_").slice(2).join(" ").toLowerCase().replace("unspecified", "");
export const count = (n) => compact.format(n);
export const dollars = (usd) => `$${usd.toFixed(usd > 0 && usd < 0.1 ? 4 : 2)}`;
export const shortId = (id) => id.slice(-8);

/** @param {Usage} [u] */
export const tokenCount = (u) => (u ? +u.inputTokens + +u.outputTokens + +u.cacheReadTokens + +u.cacheWriteTokens : 0);
export const tokens = (u) => (tokenCount(u) ? count(tokenCount(u)) : "–");

/**
 * A cost has "~" before it if any part is an estimate, and says "unknown" for calls that had no price.
 * @param {Usage} [u]
 */
export function cost(u) {
  const parts = [];
  if (u?.costUsd) parts.push((u.estimatedCostUsd ? "~" : "") + dollars(u.costUsd));
  if (u?.unpricedCalls) parts.push("unknown");
  return parts.join(" + ") || "–";
}

export function duration(ms) {
  const s = Math.floor(ms / 1000);
  if (ms < 1000) return `${Math.max(0, Math.round(ms))}ms`;
  if (s < 10) return `${(ms / 1000).toFixed(1)}s`;
  if (s < 60) return `${s}s`;
  if (s < 3600) return `${Math.floor(s / 60)}m ${s % 60}s`;
  return `${Math.floor(s / 3600)}h ${Math.floor(s / 60) % 60}m`;
}

/** A duration without the zeros of a round one: "2s", not "2.0s". */
export const roundDuration = (ms) => duration(ms).replace(/\.0| 0\w/, "");

/** @param {string} [time] */
export function when(time) {
  if (!time) return "–";
  const date = new Date(time);
  return h("time", { title: date.toString() }, (date.toDateString() === new Date().toDateString() ? clock : calendar).format(date));
}

/** @param {Run} run */
export const elapsed = (run) => duration((run.endedAt ? Date.parse(run.endedAt) : now()) - Date.parse(run.createdAt));
/** @param {Run} run */
export const titleOf = (run) => run.label || run.task || shortId(run.id);
export const runLink = (id, text = shortId(id)) => h("a", { href: `#/trees/${id}` }, text);

/** The state that colours a run. Waiting for a person stands out as "approval". @param {Run} run */
export const toneOf = (run) => (word(run.waitReason) === "approval" ? "approval" : word(run.state));
export const badge = (tone, text = tone) => h("span.badge", { "data-tone": tone }, text);

const waits = {
  session: "its session is busy", lane: "waits for a free slot", budget: "waits for budget", children: "waits for its children",
  approval: "needs approval", peer: "waits for another session", retry: "will try again",
};

/** Why a run waits, what it does, or how it failed. @param {Run} run */
export function statusOf(run) {
  if (run.endedAt) return run.error;
  const reason = word(run.waitReason);
  if (reason === "approval") return `${waits.approval}: ${run.approval.prompt}`;
  if (reason === "lane" && run.activity) return run.activity;
  if (reason === "provider") return `waits ${run.waitUntil ? `until ${clock.format(new Date(run.waitUntil))} ` : ""}for ${run.activity}`;
  if (reason === "retry") return [waits.retry, run.activity].filter(Boolean).join(": ");
  return waits[reason] ?? (reason || run.activity);
}
