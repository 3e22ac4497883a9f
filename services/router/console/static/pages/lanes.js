import { get, poll } from "../api.js";
import { h, heading, patch, problemLine, stat } from "../dom.js";
import { badge, count, when, word } from "../format.js";
import { table } from "../list.js";

const meter = (used, room) => h("div.meter", { "--part": room ? used / room : 0, "data-tone": used >= room ? "waiting" : "running" });

const processes = () => table([
  ["Id", (p) => h("code", p.id)],
  ["Load", (p) => meter(p.running, p.capacity), "wide"],
  ["In use", (p) => (p.capacity ? `${p.running} of ${p.capacity}` : `${p.running}, draining`), "num"],
]);

const gateTones = { open: "ok", paced: "waiting", closed: "error", refused: "error" };
const limitUnits = {
  concurrent: "at once", requestsPerMinute: "calls/min", tokensPerMinute: "tokens/min",
  inputTokensPerMinute: "in/min", outputTokensPerMinute: "out/min",
};

function limitsOf(gate) {
  const stated = Object.entries(limitUnits).filter(([name]) => gate.limits[name]);
  return stated.map(([name, unit]) => `${count(gate.limits[name])} ${unit}`).join(", ");
}

const gateTable = () => table([
  ["Model", (g) => h("strong", { title: `Key ${g.keyId}` }, g.model)],
  ["Gate", (g) => badge(gateTones[word(g.state)], word(g.state))],
  ["Until", (g) => when(g.until)],
  ["Detail", (g) => g.reason || limitsOf(g)],
  ["Running", (g) => g.running, "num"],
  ["Waiting", (g) => g.waiting, "num"],
], (g) => `${g.model} ${g.keyId}`);

/** @type {import("../types.js").Page} */
export function lanesPage(main, signal) {
  const totals = h("div.card.stats");
  const lanes = table([
    ["Lane", (l) => h("strong", l.lane.replace("LANE_", "").toLowerCase())],
    ["Load", (l) => meter(l.running, l.width), "wide"],
    ["Running", (l) => `${l.running} of ${l.width}`, "num"],
    ["Queued", (l) => l.queued, "num"],
  ], (l) => l.lane);
  const [workers, announcers] = [processes(), processes()];
  const gates = gateTable();
  main.append(heading("Lanes and workers"));
  const report = problemLine(main);
  main.append(totals, h("h2", "Lanes"), lanes.element, h("h2", "Providers"), gates.element, h("h2", "Workers"));
  const warn = problemLine(main);
  main.append(workers.element, h("h2", "Announcers"), announcers.element);
  poll(signal, async () => {
    const load = await get("/v1/lanes", {}, signal);
    const sum = (name) => load.lanes.reduce((n, lane) => n + lane[name], 0);
    patch(totals, stat("Live runs", load.liveRuns), stat("Running", sum("running")), stat("Queued", sum("queued")),
      stat("Waiting for a provider", load.gates.reduce((n, gate) => n + gate.waiting, 0)),
      stat("Pending deliveries", load.pendingDeliveries));
    lanes.show(load.lanes);
    gates.show(load.gates);
    workers.show(load.workers);
    announcers.show(load.announcers);
    warn(load.workers.length ? "" : "No worker has joined, so runs stay queued. Start one with: brood serve worker");
  }, report, 1000);
}
