import { get, poll } from "../api.js";
import { h, heading, patch, problemLine, stat } from "../dom.js";
import { badge, count, when, word } from "../format.js";
import { table } from "../list.js";

/** @import { Gate, GateState, GetLanesResponse, LaneLoad, RateLimits, WorkerLoad } from "brood/api" */
/** @import { Column } from "../list.js" */

const NO_WORKER = "No worker has joined, so runs stay queued. Start one with: brood serve worker";

/** @type {Partial<Record<GateState, string>>} A gate in any other state admits nothing. */
const gateTones = { GATE_STATE_OPEN: "ok", GATE_STATE_PACED: "waiting" };

/** @type {[limit: keyof RateLimits, unit: string][]} */
const limitUnits = [
  ["concurrent", "at once"],
  ["requestsPerMinute", "calls/min"],
  ["tokensPerMinute", "tokens/min"],
  ["inputTokensPerMinute", "in/min"],
  ["outputTokensPerMinute", "out/min"],
];

/** @type {(used: number, room: number) => HTMLElement} */
const meter = (used, room) =>
  h("div.meter", { "--part": room ? used / room : 0, "data-tone": used >= room ? "waiting" : "running" });

/** @param {Gate} gate */
function limitsOf({ limits }) {
  if (!limits) return "";
  const stated = limitUnits.filter(([name]) => limits[name]);
  return stated.map(([name, unit]) => `${count(limits[name])} ${unit}`).join(", ");
}

/** @type {Column<LaneLoad>[]} */
const laneColumns = [
  ["Lane", ({ lane }) => h("strong", lane.replace("LANE_", "").toLowerCase())],
  ["Load", ({ running, width }) => meter(running, width), "wide"],
  ["Running", ({ running, width }) => `${running} of ${width}`, "num"],
  ["Queued", ({ queued }) => queued, "num"],
];

/** @type {Column<Gate>[]} */
const gateColumns = [
  ["Model", (gate) => h("strong", { title: `Key ${gate.keyId}` }, gate.model)],
  ["Gate", (gate) => badge(gateTones[gate.state] ?? "error", word(gate.state))],
  ["Until", (gate) => when(gate.until)],
  ["Detail", (gate) => gate.reason || limitsOf(gate)],
  ["Running", (gate) => gate.running, "num"],
  ["Waiting", (gate) => gate.waiting, "num"],
];

/** @type {Column<WorkerLoad>[]} */
const holderColumns = [
  ["Id", ({ id }) => h("code", id)],
  ["Load", ({ running, capacity }) => meter(running, capacity), "wide"],
  ["In use", ({ running, capacity }) => (capacity ? `${running} of ${capacity}` : `${running}, draining`), "num"],
];

/** @param {number[]} numbers */
const sum = (numbers) => numbers.reduce((total, n) => total + n, 0);

/** @param {GetLanesResponse} load */
const totalsOf = (load) => [
  stat("Live runs", load.liveRuns),
  stat("Running", sum(load.lanes.map((lane) => lane.running))),
  stat("Queued", sum(load.lanes.map((lane) => lane.queued))),
  stat("Waiting for a provider", sum(load.gates.map((gate) => gate.waiting))),
  stat("Pending deliveries", load.pendingDeliveries),
];

/** @type {import("../main.js").Page} */
export function lanesPage(main, signal) {
  const totals = h("div.card.stats");
  const lanes = table(laneColumns, ({ lane }) => lane);
  const gates = table(gateColumns, ({ model, keyId }) => `${model} ${keyId}`);
  const workers = table(holderColumns, ({ id }) => id);
  const announcers = table(holderColumns, ({ id }) => id);
  main.append(heading("Lanes and workers"));
  const report = problemLine(main);
  main.append(totals, h("h2", "Lanes"), lanes.element, h("h2", "Providers"), gates.element, h("h2", "Workers"));
  const warn = problemLine(main);
  main.append(workers.element, h("h2", "Announcers"), announcers.element);

  async function refresh() {
    const load = await get("/v1/lanes", {}, signal);
    patch(totals, totalsOf(load));
    lanes.show(load.lanes);
    gates.show(load.gates);
    workers.show(load.workers);
    announcers.show(load.announcers);
    warn(load.workers.length ? "" : NO_WORKER);
  }
  poll(signal, refresh, report, 1000);
}
