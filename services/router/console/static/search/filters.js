// The filters of the list of trees. All are in the address.
import { now, Refusal } from "../api.js";
import { caller } from "../caller.js";
import { setFilters, useAddress } from "../ui/address.js";
import { projectFilter, useAgentChoices } from "../ui/choices.js";
import { binding, FilterMenu, FilterText, menu } from "../ui/form.js";
import { h } from "../ui/h.js";

/** @import { ListRunsRequest, RunState } from "brood/api" */
/** @import { Choice } from "../ui/form.js" */

const NAMES = /** @type {const} */ ([
  "query",
  "of",
  "agent",
  "user",
  "project",
  "state",
  "time",
  "since",
  "until",
  "cost",
  "metadata",
]);

/** @typedef {Record<(typeof NAMES)[number], string>} Filters */

const HOUR_MS = 3600_000;
/** @type {Record<string, number>} */
const hoursBack = { hour: 1, day: 24, week: 7 * 24, month: 30 * 24 };
/** @type {Choice[]} */
const times = [
  ["", "Any time"],
  ["hour", "Last hour"],
  ["day", "Last 24 hours"],
  ["week", "Last 7 days"],
  ["month", "Last 30 days"],
  ["between", "Between…"],
];
const STATES = ["Live", "Queued", "Running", "Waiting", "OK", "Error", "Timeout", "Cancelled"];
/** @type {Choice[]} */
const states = [["", "Any state"], ...STATES.map((state) => /** @type {Choice} */ ([state.toLowerCase(), state]))];
/** @type {Choice[]} */
const scopes = [
  ["trees", "Trees only"],
  ["runs", "All runs"],
];

export function useFilters() {
  const { query } = useAddress();
  return /** @type {Filters} */ (Object.fromEntries(NAMES.map((name) => [name, query.get(name)?.trim() ?? ""])));
}

/** @param {Filters} filters */
export const isFiltered = (filters) => Object.values(filters).some(Boolean);

/**
 * Whether the server has to look through runs, which takes more than reading a list.
 * @param {Filters} filters
 */
export const isSearch = ({ query, cost, metadata }) => Boolean(query || cost || metadata);

/**
 * A text is looked for in sub-agents' runs too, unless the person says otherwise.
 * @param {Filters} filters
 */
const scopeOf = ({ of, query }) => of || (query ? "runs" : "trees");

/** @param {string} text */
function metadataOf(text) {
  // A comma that is not followed by a key belongs to a value.
  const pairs = text.split(/,\s*(?=[^,=]+=)/).filter(Boolean);
  const entries = pairs.map((pair) => {
    const [key = "", ...value] = pair.split("=");
    if (value.length === 0) throw new Refusal("Write metadata as key=value, with commas between pairs.", 400);
    return [key.trim(), value.join("=").trim()];
  });
  return Object.fromEntries(entries);
}

/** @param {string} text */
function dollarsOf(text) {
  const usd = Number(text.replace(/^\$/, ""));
  if (!Number.isFinite(usd) || usd < 0) throw new Refusal("Write the least cost in dollars, such as 0.25.", 400);
  return usd;
}

/** @param {string} text a time in the browser's zone */
function timeOf(text) {
  if (!text) return undefined;
  if (Number.isNaN(Date.parse(text))) throw new Refusal(`${text} is not a time.`, 400);
  return new Date(text).toISOString();
}

/**
 * Throws a Refusal for a filter that cannot be read.
 * @param {Filters} filters
 * @returns {Partial<ListRunsRequest>}
 */
export function requestOf(filters) {
  const { query, agent, user, project, state } = filters;
  const hours = hoursBack[filters.time];
  const isOneState = state !== "" && state !== "live";
  return {
    query,
    user,
    project,
    agentId: agent,
    roots: scopeOf(filters) === "trees",
    live: state === "live",
    state: isOneState ? /** @type {RunState} */ (`RUN_STATE_${state.toUpperCase()}`) : undefined,
    since: hours ? new Date(now() - hours * HOUR_MS).toISOString() : timeOf(filters.since),
    until: timeOf(filters.until),
    minCostUsd: dollarsOf(filters.cost),
    metadata: metadataOf(filters.metadata),
  };
}

/** @param {Filters} filters */
function timeFilters(filters) {
  const time = filters.since || filters.until ? "between" : filters.time;
  const chosen = binding("time", time, (value) => setFilters({ time: value, since: "", until: "" }));
  /** @type {(name: "since" | "until", label: string) => import("../ui/h.js").Child} */
  function bound(name, label) {
    const typed = binding(name, filters[name], (value) => setFilters({ time, [name]: value }, { replace: true }));
    return h("label.bound", label, h("input", { ...typed, type: "datetime-local" }));
  }
  return [
    menu({ ...chosen, "aria-label": "Time" }, times),
    time === "between" && [bound("since", "From"), bound("until", "Until")],
  ];
}

export function FilterBar() {
  const filters = useFilters();
  /** @type {Choice[]} */
  const agents = [["", "Any agent"], ...useAgentChoices()];
  return h(
    "div.run-filters",
    { role: "search" },
    h(FilterText, { name: "query", label: "Search labels, tasks and replies" }),
    h(
      "div.actions",
      h(FilterMenu, { name: "of", label: "Which runs", choices: scopes, fallback: scopeOf(filters) }),
      h(FilterMenu, { name: "state", label: "State", choices: states }),
      h(FilterMenu, { name: "agent", label: "Agent", choices: agents }),
      timeFilters(filters),
      !caller().key?.user && h(FilterText, { name: "user", label: "User" }),
      projectFilter(),
      h(FilterText, { name: "cost", label: "Least cost, $" }),
      h(FilterText, { name: "metadata", label: "Metadata k=v" }),
    ),
  );
}
