// One run's row in the timeline.
import { now } from "../api.js";
import { cost, elapsed, titleOf, tokens } from "../format.js";
import { h } from "../ui/h.js";
import { useMemo } from "../vendor/hooks.js";
import { phaseBars } from "./phases.js";
import { noteOf, stateBadge, stateOf } from "./state.js";

/** @import { Branch } from "./model.js" */

const DRAFT_LENGTH = 160;

/** @param {Branch} branch */
export const rowId = (branch) => `row-${branch.run.id}`;

/** @param {import("../ui/h.js").Child} marks */
export const titleRow = (marks) =>
  h(
    "div.row.head",
    { "aria-hidden": true },
    h("span", "Run"),
    h("span", "State"),
    h("div.axis", marks),
    h("span.note", "Latest"),
    ["Time", "Tokens", "Cost"].map((title) => h("span.num", title)),
  );

/**
 * @typedef {object} RowProps
 * @property {Branch} branch
 * @property {number} index in the list
 * @property {number} start the tree's
 * @property {boolean} isFolded a folded run counts the usage of those below it
 * @property {boolean} isOpen
 * @property {boolean} hasCursor
 */

/** @param {RowProps} props */
function row({ branch, index, start, isFolded, isOpen, hasCursor }) {
  const { run, children, draft, depth } = branch;
  const usage = isFolded ? run.treeUsage : run.usage;
  const note = draft?.text.slice(-DRAFT_LENGTH) || noteOf(run);
  const childCount = children.length > 0 && h("small", children.length);
  return h(
    "div.row",
    {
      id: rowId(branch),
      class: [run.endedAt && "ended", hasCursor && "cursor"].filter(Boolean).join(" "),
      role: "treeitem",
      "aria-level": depth + 1,
      "aria-posinset": branch.place,
      "aria-setsize": branch.parent?.children.length ?? 1,
      "aria-expanded": children.length ? !isFolded : undefined,
      "aria-selected": isOpen,
      "data-run": run.id,
      "data-tone": stateOf(run),
      style: { "--depth": depth, "--index": index },
    },
    h("span.name", h("span.fold"), h("span.clip", { title: run.task }, titleOf(run)), childCount),
    stateBadge(run),
    h("span.track", phaseBars(run, start)),
    h("span.note", { class: draft ? "draft" : "" }, h("span", { title: draft ? undefined : note }, note)),
    h("span.num", elapsed(run)),
    h("span.num", tokens(usage)),
    h("span.num", { title: cost(usage) }, cost(usage)),
  );
}

/**
 * The row of an ended run is made once, and costs nothing while it scrolls.
 * @param {RowProps} props
 */
export function Row(props) {
  const { run, children, parent } = props.branch;
  const changing = [run, children.length, parent?.children.length, run.endedAt ?? now()];
  return useMemo(() => row(props), [...Object.values(props), ...changing]);
}
