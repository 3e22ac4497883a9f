import { get, now, poll } from "../api.js";
import { acting, empty, h, heading, patch, problemLine, select, stat, svg } from "../dom.js";
import { cost, count, dollars, tokenCount, tokens } from "../format.js";

/** @typedef {import("../types.js").UsageRow} UsageRow */
/** @typedef {{by: string, step: number, bars: number, label: Intl.DateTimeFormatOptions}} Period */
/** @typedef {import("../types.js").Usage} Usage */
/** @typedef {{of: (u?: Usage) => number, text: (value: number) => string, label: (u?: Usage) => string}} Measure */

const HOUR = 3600_000;
const GROUPS_SHOWN = 10;
const byDay = { by: "DAY", step: 24 * HOUR, label: { month: "short", day: "numeric", timeZone: "UTC" } };
/** @type {Record<string, Period>} */
const periods = {
  "Last 24 hours": { by: "HOUR", step: HOUR, bars: 24, label: { hour: "2-digit", minute: "2-digit", hourCycle: "h23" } },
  "Last 7 days": { ...byDay, bars: 7 },
  "Last 30 days": { ...byDay, bars: 30 },
};
/** @type {Record<string, Measure>} */
const measures = {
  Cost: { of: (u) => u?.costUsd ?? 0, text: dollars, label: cost },
  Tokens: { of: tokenCount, text: count, label: tokens },
};

/** Columns over time. Sizes are percentages, so text keeps its size at any width. */
function chart(/** @type {UsageRow[]} */ rows, /** @type {Period} */ period, since, /** @type {Measure} */ measure) {
  const byTime = new Map(rows.map((row) => [Date.parse(row.key), row.usage]));
  const most = Math.max(...rows.map((row) => measure.of(row.usage))) || 1;
  const unit = 10 ** Math.floor(Math.log10(most));
  const top = Math.ceil(most / unit) * unit;
  const label = new Intl.DateTimeFormat(undefined, period.label);
  const width = 100 / period.bars;
  const grid = [0, 0.5, 1].map((part) => svg("g",
    svg("line", { x2: "100%", y1: `${100 - part * 100}%`, y2: `${100 - part * 100}%` }),
    svg("text", { x: -8, y: `${100 - part * 100}%`, dy: 4, "text-anchor": "end" }, measure.text(top * part))));
  const columns = Array.from({ length: period.bars }, (_, i) => {
    const time = since + i * period.step;
    const usage = byTime.get(time);
    const height = (measure.of(usage) / top) * 100;
    return svg("g",
      svg("rect", { x: `${(i + 0.15) * width}%`, width: `${0.7 * width}%`, y: `${100 - height}%`, height: `${height}%`, rx: 2 },
        svg("title", `${label.format(time)}: ${measure.label(usage)}`)),
      (period.bars - 1 - i) % Math.ceil(period.bars / 6) === 0 &&
        svg("text", { x: `${(i + 0.5) * width}%`, y: "100%", dy: 18, "text-anchor": "middle" }, label.format(time)));
  });
  return h("div.card.chart", svg("svg", { role: "img", "aria-label": `Usage over time, at most ${measure.text(most)} a column` }, grid, columns));
}

function breakdown(title, { rows, total, nextPageToken }, /** @type {Measure} */ measure) {
  return h("section.card.form", h("h2", title), rows.map(({ key, usage }) => h("div.share",
    h("span", key), h("span.muted", tokens(usage)), h("strong", cost(usage)),
    h("div.meter", { "data-tone": "running", "--part": measure.of(usage) / (measure.of(total) || 1) }))),
  nextPageToken && h("small", `The ${GROUPS_SHOWN} costliest. brood usage lists all.`));
}

/** @type {import("../types.js").Page} */
export function usagePage(main, signal) {
  const choose = (name, choices) => select(name, Object.keys(choices).map((key) => [key, key]), acting(load));
  const [periodChoice, measureChoice, body] = [choose("Period", periods), choose("Measure", measures), h("div.stack")];
  async function load() {
    const period = periods[periodChoice.value];
    const since = (Math.floor(now() / period.step) - period.bars + 1) * period.step;
    const ask = (by, pageSize = GROUPS_SHOWN) => get("/v1/usage", { by: `USAGE_GROUP_${by}`, since: new Date(since).toISOString(), pageSize }, signal);
    const [{ rows, total }, agents, models, channels] = await Promise.all([ask(period.by, period.bars), ask("AGENT"), ask("MODEL"), ask("CHANNEL")]);
    if (period !== periods[periodChoice.value]) return;
    if (!rows.length) return patch(body, empty("No model was called in this period", "Tokens and cost appear here as agents work."));
    const measure = measures[measureChoice.value];
    patch(body,
      h("div.card.stats", stat("Cost", cost(total)), stat("Model calls", count(total.modelCalls)), stat("Tokens in", count(total.inputTokens)),
        stat("Tokens out", count(total.outputTokens)), stat("Read from cache", count(total.cacheReadTokens))),
      chart(rows, period, since, measure),
      h("div.columns", breakdown("By agent", agents, measure), breakdown("By model", models, measure), breakdown("By channel", channels, measure)));
  }
  main.append(heading("Usage", measureChoice, periodChoice));
  poll(signal, load, problemLine(main), 15000);
  main.append(body);
}
