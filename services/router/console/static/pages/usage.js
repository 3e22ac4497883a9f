import { get, now, required } from "../api.js";
import { cachedShare, cost, count, dollars, inputCount, missCauses, plural, tokenCount, tokens } from "../format.js";
import { useFilter } from "../ui/address.js";
import { FilterMenu } from "../ui/form.js";
import { h } from "../ui/h.js";
import { loadProblem, useLoad } from "../ui/load.js";
import { empty, meter, Page, stat } from "../ui/parts.js";

/** @import { GetUsageResponse, Usage, UsageGroup, UsageRow } from "brood/api" */
/** @typedef {{title: string, by: UsageGroup, barMs: number, bars: number, label: Intl.DateTimeFormat}} Period */
/**
 * @typedef {object} Measure
 * @property {string} title
 * @property {boolean} isTokens
 * @property {(usage?: Usage) => number} valueOf
 * @property {(value: number) => string} formatValue
 * @property {(usage?: Usage) => string} formatUsage
 */

const HOUR = 3600_000;
const DAY = 24 * HOUR;
const GROUPS_SHOWN = 10;
const LABELS_SHOWN = 6;
const REFRESH_MS = 15000;

const hourLabel = new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const dayLabel = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

/** @type {Map<string, Period>} */
const periods = new Map([
  ["", { title: "Last 24 hours", by: "USAGE_GROUP_HOUR", barMs: HOUR, bars: 24, label: hourLabel }],
  ["week", { title: "Last 7 days", by: "USAGE_GROUP_DAY", barMs: DAY, bars: 7, label: dayLabel }],
  ["month", { title: "Last 30 days", by: "USAGE_GROUP_DAY", barMs: DAY, bars: 30, label: dayLabel }],
]);

/** @type {Map<string, Measure>} */
const measures = new Map();
measures.set("", {
  title: "Cost",
  isTokens: false,
  valueOf: (usage) => usage?.costUsd ?? 0,
  formatValue: dollars,
  formatUsage: cost,
});
measures.set("tokens", {
  title: "Tokens",
  isTokens: true,
  valueOf: tokenCount,
  formatValue: count,
  formatUsage: tokens,
});

/** @param {number} part */
const percent = (part) => `${part * 100}%`;

/**
 * @param {number} height from 0 to 1
 * @param {string} label
 */
function gridLine(height, label) {
  const y = percent(1 - height);
  return h("g", h("line", { x2: "100%", y1: y, y2: y }), h("text", { x: -8, y, dy: 4, "text-anchor": "end" }, label));
}

/**
 * Bars over time. Sizes are percentages, so text keeps its size at any width.
 * @param {UsageRow[]} rows
 * @param {Period} period
 * @param {number} since
 * @param {Measure} measure
 */
function chart(rows, period, since, measure) {
  const byTime = new Map(rows.map((row) => [Date.parse(row.key), row.usage]));
  const most = Math.max(...rows.map((row) => measure.valueOf(row.usage))) || 1;
  const unit = 10 ** Math.floor(Math.log10(most));
  const top = Math.ceil(most / unit) * unit;
  const grid = [0, 0.5, 1].map((height) => gridLine(height, measure.formatValue(top * height)));
  const labelEvery = Math.ceil(period.bars / LABELS_SHOWN);
  const bars = Array.from({ length: period.bars }, (_, i) => {
    const time = since + i * period.barMs;
    const usage = byTime.get(time);
    const height = measure.valueOf(usage) / top;
    const label = period.label.format(time);
    const box = {
      x: percent((i + 0.15) / period.bars),
      y: percent(1 - height),
      width: percent(0.7 / period.bars),
      height: percent(height),
      rx: 2,
    };
    const bar = h("rect", box, h("title", `${label}: ${measure.formatUsage(usage)}`));
    const isLabelled = (period.bars - 1 - i) % labelEvery === 0;
    const below = { x: percent((i + 0.5) / period.bars), y: "100%", dy: 18, "text-anchor": "middle" };
    return h("g", bar, isLabelled && h("text", below, label));
  });
  const description = `Usage over time, at most ${measure.formatValue(most)} a column`;
  return h("div.card.chart", h("svg", { role: "img", "aria-label": description }, grid, bars));
}

/**
 * @param {string} title
 * @param {GetUsageResponse} answer
 * @param {Measure} measure
 */
function breakdown(title, { rows, total, nextPageToken }, measure) {
  const shares = rows.map(({ key, usage }) => {
    const part = measure.valueOf(usage) / (measure.valueOf(total) || 1);
    const bar = meter(part, "running");
    const other = measure.isTokens ? cost(usage) : tokens(usage);
    return h("div.share", h("span", key), h("span.muted", other), h("strong", measure.formatUsage(usage)), bar);
  });
  const note = nextPageToken && h("small", `These are the largest ${GROUPS_SHOWN}. brood usage lists all.`);
  return h("section.card.form", h("h2", title), shares, note);
}

/** @param {Usage} total */
function totalsCard(total) {
  const saved = total.cacheSavedUsd;
  return h(
    "div.card.stats",
    stat("Cost", cost(total)),
    stat("Model calls", count(total.modelCalls)),
    stat("Tokens out", count(total.outputTokens)),
    stat("Tokens in", count(inputCount(total))),
    stat("Read from cache", count(total.cacheReadTokens), cachedShare(total)),
    stat("Written to cache", count(total.cacheWriteTokens)),
    saved !== 0 && stat(saved < 0 ? "The cache cost" : "The cache saved", dollars(Math.abs(saved))),
  );
}

/** @param {GetUsageResponse} answer */
function missesCard({ cacheMisses }) {
  const allTokens = cacheMisses.reduce((sum, misses) => sum + Number(misses.tokens), 0);
  const shares = cacheMisses.map(({ cause, calls, tokens }) => {
    const bar = meter(Number(tokens) / (allTokens || 1), "waiting");
    const amount = h("span.muted", `${count(tokens)} tokens`);
    const times = h("strong", plural(calls, "call"));
    return h("div.share", h("span", missCauses[cause]), amount, times, bar);
  });
  return shares.length > 0 && h("section.card.form", h("h2", "Why calls missed the cache"), shares);
}

/**
 * @param {Period} period
 * @param {Measure} measure
 * @param {AbortSignal} signal
 */
async function loadUsage(period, measure, signal) {
  const since = (Math.floor(now() / period.barMs) - period.bars + 1) * period.barMs;
  const span = { since: new Date(since).toISOString() };
  /** @param {UsageGroup} by */
  const largest = (by) =>
    get("/v1/usage", { ...span, by, pageSize: GROUPS_SHOWN, rankByTokens: measure.isTokens }, signal);
  const [overTime, agents, models, channels] = await Promise.all([
    get("/v1/usage", { ...span, by: period.by, pageSize: period.bars }, signal),
    largest("USAGE_GROUP_AGENT"),
    largest("USAGE_GROUP_MODEL"),
    largest("USAGE_GROUP_CHANNEL"),
  ]);
  return { since, overTime, agents, models, channels };
}

/**
 * @param {Awaited<ReturnType<typeof loadUsage>>} usage
 * @param {Period} period
 * @param {Measure} measure
 */
function figures({ since, overTime, agents, models, channels }, period, measure) {
  if (overTime.rows.length === 0) {
    return empty("No model was called in this period", "Tokens and cost appear here as agents work.");
  }
  return [
    totalsCard(required(overTime.total)),
    chart(overTime.rows, period, since, measure),
    h(
      "div.columns",
      breakdown("By agent", agents, measure),
      breakdown("By model", models, measure),
      breakdown("By channel", channels, measure),
    ),
    missesCard(overTime),
  ];
}

/** @type {(options: Map<string, {title: string}>) => import("../ui/form.js").Choice[]} */
const choicesOf = (options) => [...options].map(([value, { title }]) => [value, title]);

export function UsagePage() {
  const period = periods.get(useFilter("period")) ?? required(periods.get(""));
  const measure = measures.get(useFilter("measure")) ?? required(measures.get(""));
  const usage = useLoad((signal) => loadUsage(period, measure, signal), [period, measure], { everyMs: REFRESH_MS });
  const tools = [
    h(FilterMenu, { name: "measure", label: "Measure", choices: choicesOf(measures) }),
    h(FilterMenu, { name: "period", label: "Period", choices: choicesOf(periods) }),
  ];
  const about = "What model calls have used. Days are in UTC.";
  const body = usage.value && figures(usage.value, period, measure);
  return h(Page, { title: "Usage", about, tools }, loadProblem(usage), body);
}
