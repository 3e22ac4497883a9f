// The list of trees, and the search among runs.
import { get } from "../api.js";
import { may } from "../caller.js";
import { cost, elapsed, fullTime, plural, shortTime, titleOf, tokens } from "../format.js";
import { noteOf, stateBadge } from "../tree/state.js";
import { hrefOf, hrefWith, PAGING, useAddress } from "../ui/address.js";
import { h } from "../ui/h.js";
import { loadProblem } from "../ui/load.js";
import { pager, usePaged } from "../ui/paged.js";
import { empty, Page, runLink, when } from "../ui/parts.js";
import { lines, table } from "../ui/table.js";
import { useState } from "../vendor/hooks.js";
import { choiceBar, choiceBox } from "./choice.js";
import { FilterBar, isFiltered, isSearch, requestOf, useFilters } from "./filters.js";

/** @import { ListRunsRequest, Run } from "brood/api" */

/** The parameter that says how many seconds a search may take. A new filter drops it, as it does a page. */
const PATIENCE = `${PAGING}.seconds`;
const USUAL_SECONDS = 1;

/**
 * The server answers a search soon, with what it has. This asks on until the page is full or the time is up.
 * @param {Partial<ListRunsRequest> & {pageSize: number}} request
 * @param {number} seconds
 * @param {AbortSignal} signal
 */
async function findRuns(request, seconds, signal) {
  const deadline = performance.now() + seconds * 1000;
  let answer = await get("/v1/runs", request, signal);
  const runs = [...answer.runs];
  while (answer.searchedBackTo && runs.length < request.pageSize && performance.now() < deadline) {
    const rest = { pageToken: answer.nextPageToken, pageSize: request.pageSize - runs.length };
    answer = await get("/v1/runs", { ...request, ...rest }, signal);
    runs.push(...answer.runs);
  }
  return { ...answer, runs, searchedBackTo: runs.length < request.pageSize ? answer.searchedBackTo : undefined };
}

/** @param {Run} run */
function description(run) {
  const kinship = [
    run.parentRunId && "a sub-agent's run",
    run.forkOf && "a fork",
    run.retryOf && "a retry",
    run.state !== "RUN_STATE_OK" && run.failedBelow && `${plural(run.failedBelow, "run")} below failed`,
  ];
  return lines(runLink(run.id, titleOf(run)), noteOf(run), kinship.filter(Boolean).join(" · "));
}

/**
 * @param {string[]} chosen
 * @returns {import("../ui/table.js").Column<Run>[]}
 */
const columns = (chosen) => [
  ["State", stateBadge, "state"],
  ["Task", description, "wide"],
  ["Agent", (run) => h("div.lines.whose", h("span", run.agentId), run.user && h("small", `for ${run.user}`))],
  ["Sent", (run) => when(run.createdAt), "num"],
  ["Time", elapsed, "num"],
  ["Tokens", (run) => tokens(run.treeUsage), "num"],
  ["Cost", (run) => cost(run.treeUsage), "num"],
  ["Compare", (run) => choiceBox(run, chosen), "num"],
];

/**
 * @param {string} searchedBackTo
 * @param {number} seconds
 */
function partialNotice(searchedBackTo, seconds) {
  const href = hrefWith({ [PATIENCE]: String(seconds * 10) });
  const said = `This search is not complete: it has looked at the runs back to ${fullTime(searchedBackTo)}. `;
  return h("p.warning", { role: "status" }, said, h("a", { href }, "Search further back"));
}

export function SearchPage() {
  const { query } = useAddress();
  const filters = useFilters();
  const seconds = Number(query.get(PATIENCE)) || USUAL_SECONDS;
  const chosen = query.getAll("compare").slice(0, 2);
  const [searches, setSearches] = useState(1);
  const found = usePaged(
    async (page, signal) => findRuns({ ...requestOf(filters), ...page }, seconds, signal),
    (answer) => answer.runs,
    [...Object.values(filters), seconds, searches],
    isSearch(filters) ? { everyMs: 0 } : {},
  );
  const { items, loadedAt, problem } = found;
  const searchedBackTo = found.value?.searchedBackTo;

  const unfiltered = hrefOf(["trees"], { compare: chosen });
  const none = isFiltered(filters)
    ? empty(
        searchedBackTo ? "Nothing found so far" : "Nothing matches",
        h("a", { href: unfiltered }, "Clear the filters"),
      )
    : empty("No trees yet", "A message starts a run, and its sub-agents make it a tree.");
  const searchAgain = h("button.quiet", { onClick: () => setSearches(searches + 1) }, "Search again");
  const tools = [
    isSearch(filters) && loadedAt && [h("small", `As of ${shortTime(loadedAt)}`), searchAgain],
    may("Send") && h("a.button.primary", { href: hrefOf(["chat", "new"]) }, "Send a message"),
  ];
  return h(
    Page,
    { title: "Trees", tools, class: "run-search" },
    h(FilterBar, {}),
    loadProblem(found),
    searchedBackTo && partialNotice(searchedBackTo, seconds),
    !items && !problem && isSearch(filters) && h("p.muted", "Searching…"),
    items && (items.length ? table(columns(chosen), items, (run) => run.id) : none),
    pager(searchedBackTo ? { ...found, nextToken: "" } : found),
    choiceBar(chosen),
  );
}
