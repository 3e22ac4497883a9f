import { get } from "../api.js";
import { empty, h, heading, select } from "../dom.js";
import { badge, cost, elapsed, runLink, statusOf, titleOf, tokens, toneOf, when } from "../format.js";
import { pagedList, table } from "../list.js";

/** @import { Run } from "brood/api" */

/** @param {Run} run */
function taskOf(run) {
  const note = statusOf(run) || run.reply.slice(0, 300);
  return h("div.lines", runLink(run.id, titleOf(run)), h("small", note));
}

/** @type {import("../list.js").Column<Run>[]} */
const columns = [
  ["State", (run) => badge(toneOf(run))],
  ["Task", taskOf, "wide"],
  ["Agent", (run) => run.agentId, "extra"],
  ["Sent", (run) => when(run.createdAt), "num extra"],
  ["Time", elapsed, "num extra"],
  ["Tokens", (run) => tokens(run.treeUsage), "num extra"],
  ["Cost", (run) => cost(run.treeUsage), "num"],
];

/** @type {import("../main.js").Page} */
export function treesPage(main, signal) {
  const filter = select("Which trees", ["All", "Live"], () => list.showFirstPage());
  main.append(heading("Trees", filter, h("a.button.primary", { href: "#/send" }, "Send a message")));
  const list = pagedList(main, signal, {
    load: (page) => get("/v1/runs", { ...page, roots: true, live: filter.value === "Live" }, signal),
    itemsOf: (answer) => answer.runs,
    view: table(columns, (run) => run.id),
    ifEmpty: empty(
      "No trees here",
      "A message starts a run, and its sub-agents make it a tree. ",
      h("a", { href: "#/send" }, "Send one."),
    ),
  });
}
