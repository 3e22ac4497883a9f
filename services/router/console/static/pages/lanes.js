import { get } from "../api.js";
import { count, word } from "../format.js";
import { h } from "../ui/h.js";
import { loadProblem, useLoad } from "../ui/load.js";
import { badge, empty, meter, Page, stat, when } from "../ui/parts.js";
import { lines, table } from "../ui/table.js";

/** @import { Gate, GateState, GetLanesResponse, LaneLoad, RateLimits, WorkerLoad } from "brood/api" */
/** @import { Column } from "../ui/table.js" */

const REFRESH_MS = 1000;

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

/** @type {(name: string, used: number, room: number) => import("../ui/h.js").Child} */
const loadOf = (name, used, room) =>
  h("div.load", h("strong", name), meter(room ? used / room : 0, used >= room ? "waiting" : "running"));

/** @param {Gate} gate */
function limitsOf({ limits }) {
  if (!limits) return "";
  const stated = limitUnits.filter(([name]) => limits[name]);
  return stated.map(([name, unit]) => `${count(limits[name])} ${unit}`).join(", ");
}

/** @type {Column<LaneLoad>[]} */
const laneColumns = [
  ["Lane", ({ lane, running, width }) => loadOf(lane.replace("LANE_", "").toLowerCase(), running, width), "wide"],
  ["Running", ({ running, width }) => `${running} of ${width}`, "num"],
  ["Queued", ({ queued }) => queued, "num"],
];

/** @type {Column<Gate>[]} */
const gateColumns = [
  ["Model", (gate) => lines(h("strong", gate.model), gate.reason, limitsOf(gate)), "wide"],
  ["Gate", (gate) => badge(gateTones[gate.state] ?? "error", word(gate.state)), "state"],
  ["Key", (gate) => gate.keyId && h("code", gate.keyId)],
  ["Next try", (gate) => gate.until && when(gate.until), "num"],
  ["Running", (gate) => gate.running, "num"],
  ["Waiting", (gate) => gate.waiting, "num"],
];

/** @type {Column<WorkerLoad>[]} */
const holderColumns = [
  ["Id", ({ id, running, capacity }) => loadOf(id, running, capacity), "wide"],
  ["In use", ({ running, capacity }) => (capacity ? `${running} of ${capacity}` : `${running}, draining`), "num"],
];

/** @param {number[]} numbers */
const sum = (numbers) => numbers.reduce((total, n) => total + n, 0);

/**
 * @param {WorkerLoad[]} holders
 * @param {string} ifNone
 */
const holderTable = (holders, ifNone) =>
  holders.length ? table(holderColumns, holders, ({ id }) => id) : h("p.warning", ifNone);

/** @param {GetLanesResponse} load */
function figures({ lanes, gates, workers, announcers, liveRuns, pendingDeliveries }) {
  const noGates = empty("No model has been called yet", "Each model and key gets a gate with its first call.");
  return [
    h(
      "div.card.stats",
      stat("Live runs", liveRuns),
      stat("Running", sum(lanes.map((lane) => lane.running))),
      stat("Queued", sum(lanes.map((lane) => lane.queued))),
      stat("Waiting for a provider", sum(gates.map((gate) => gate.waiting))),
      stat("Pending deliveries", pendingDeliveries),
    ),
    h("h2", "Providers' gates"),
    gates.length ? table(gateColumns, gates, ({ model, keyId }) => `${model} ${keyId}`) : noGates,
    h("h2", "Lanes"),
    table(laneColumns, lanes, ({ lane }) => lane),
    h("h2", "Workers"),
    holderTable(workers, "No worker has joined, so runs stay queued. Start one with: brood serve worker"),
    h("h2", "Announcers"),
    holderTable(announcers, "No announcer has joined, so deliveries wait. Start one with: brood serve announcer"),
  ];
}

export function LanesPage() {
  const load = useLoad((signal) => get("/v1/lanes", {}, signal), [], { everyMs: REFRESH_MS });
  const about = "What is running now, and what holds the rest back.";
  return h(Page, { title: "Lanes and gates", about }, loadProblem(load), load.value && figures(load.value));
}
