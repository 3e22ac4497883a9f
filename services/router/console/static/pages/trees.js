import { get } from "../api.js";
import { may } from "../caller.js";
import { cost, elapsed, statusOf, titleOf, tokens, toneOf } from "../format.js";
import { TreePage } from "../tree/page.js";
import { useFilter } from "../ui/address.js";
import { FilterMenu } from "../ui/form.js";
import { h } from "../ui/h.js";
import { pagedList, usePaged } from "../ui/paged.js";
import { badge, empty, Page, runLink, when } from "../ui/parts.js";
import { lines, table } from "../ui/table.js";

/** @type {import("../ui/table.js").Column<import("brood/api").Run>[]} */
const columns = [
  ["State", (run) => badge(toneOf(run)), "state"],
  ["Task", (run) => lines(runLink(run.id, titleOf(run)), statusOf(run) || run.reply.slice(0, 300)), "wide"],
  ["Agent", (run) => run.agentId],
  ["Sent", (run) => when(run.createdAt), "num"],
  ["Time", elapsed, "num"],
  ["Tokens", (run) => tokens(run.treeUsage), "num"],
  ["Cost", (run) => cost(run.treeUsage), "num"],
];

/** @type {import("../ui/form.js").Choice[]} */
const choices = [
  ["", "All"],
  ["live", "Live"],
];

function TreeList() {
  const live = useFilter("show") === "live";
  const trees = usePaged(
    (page, signal) => get("/v1/runs", { ...page, roots: true, live }, signal),
    (answer) => answer.runs,
    [live],
  );
  const tools = [
    h(FilterMenu, { name: "show", label: "Which trees", choices }),
    may("Send") && h("a.button.primary", { href: "#/send" }, "Send a message"),
  ];
  const none = empty("No trees here", "A message starts a run, and its sub-agents make it a tree.");
  return h(
    Page,
    { title: "Trees", tools },
    pagedList(trees, (runs) => table(columns, runs, (run) => run.id), none),
  );
}

/** @param {{args: string[]}} props */
export const TreesPage = ({ args: [id] }) => (id ? h(TreePage, { key: id, id }) : h(TreeList, {}));
