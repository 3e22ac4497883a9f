// Two trees' totals. They are those of `brood diff`.
import { now } from "../api.js";
import { cost, duration, endedTime, tokenCount } from "../format.js";
import { stateBadge } from "../tree/state.js";
import { h } from "../ui/h.js";

/** @import { Tree } from "../tree/model.js" */
/** @typedef {{name: string, shown: import("../ui/h.js").Child, amount?: number}} Figure */

/**
 * The time from when a worker first got a run, so that a queue before that does not count against it.
 * @param {import("brood/api").Run} run
 */
export const workingTime = (run) => endedTime(run, now()) - Date.parse(run.startedAt ?? run.createdAt ?? "");

/** @type {(name: string, amount: number) => Figure} */
const counted = (name, amount) => ({ name, shown: amount.toLocaleString("en"), amount });

/**
 * @param {Tree} tree
 * @returns {Figure[]}
 */
function figuresOf({ root: { run }, branches }) {
  const usage = run.treeUsage;
  const models = new Set([...branches.values()].map((branch) => branch.run.model).filter(Boolean));
  return [
    { name: "State", shown: stateBadge(run) },
    { name: "Models", shown: [...models].join(", ") || "–" },
    counted("Runs", branches.size),
    counted("Failed below", run.failedBelow),
    counted("Model calls", usage?.modelCalls ?? 0),
    { name: "Time", shown: duration(workingTime(run)), amount: workingTime(run) },
    counted("Tokens", tokenCount(usage)),
    { name: "Cost", shown: cost(usage), amount: usage?.unpricedCalls ? undefined : (usage?.costUsd ?? 0) },
  ];
}

const percent = new Intl.NumberFormat("en", { style: "percent", signDisplay: "exceptZero" });

/** @type {(from?: number, to?: number) => string} */
const changeOf = (from, to) => (from && to !== undefined && to !== from ? percent.format(to / from - 1) : "");

/**
 * @param {Tree} left
 * @param {Tree} right
 */
export function figureTable(left, right) {
  const rightFigures = figuresOf(right);
  const rows = figuresOf(left).map(({ name, shown, amount }, i) => {
    const other = rightFigures[i];
    const change = h("td.num.muted", changeOf(amount, other?.amount));
    return h("tr", h("th", { scope: "row" }, name), h("td", shown), h("td", other?.shown), change);
  });
  const titles = h("tr", h("td"), h("th", "A"), h("th", "B"), h("th.num", "Change"));
  return h("div.card", h("table.totals", h("thead", titles), h("tbody", rows)));
}
