// Two trees' runs, side by side.
import { cost, duration, plural, titleOf, tokens } from "../format.js";
import { noteOf, stateBadge } from "../tree/state.js";
import { useFilter } from "../ui/address.js";
import { FilterMenu } from "../ui/form.js";
import { h } from "../ui/h.js";
import { runLink } from "../ui/parts.js";
import { useMemo, useState } from "../vendor/hooks.js";
import { workingTime } from "./figures.js";
import { differs, pairRuns } from "./pairs.js";

/** @import { Branch, Tree } from "../tree/model.js" */
/** @import { Pair } from "./pairs.js" */

const PAIRS_AT_A_TIME = 100;

/** @type {import("../ui/form.js").Choice[]} */
const choices = [
  ["", "All runs"],
  ["different", "Those that ended differently"],
];

/**
 * @param {Branch | undefined} branch
 * @param {Pair} pair
 */
function cell(branch, { isKept, depth }) {
  const style = { "--depth": depth };
  if (!branch) return h("td.muted", { style }, isKept ? "Kept, and not run again" : "Not in this tree");
  const { run } = branch;
  const { usage } = run;
  const used = [
    plural(usage?.modelCalls ?? 0, "call"),
    duration(workingTime(run)),
    `${tokens(usage)} tokens`,
    cost(usage),
  ];
  const title = h("div.byline", runLink(run.id, titleOf(run)), stateBadge(run));
  return h("td", { style }, title, h("p.gist", noteOf(run)), h("small", used.join(" · ")));
}

/** @param {{left: Tree, right: Tree}} props */
export function PairedRuns({ left, right }) {
  const onlyDifferent = useFilter("show") === "different";
  const [most, setMost] = useState(PAIRS_AT_A_TIME);
  const all = useMemo(() => pairRuns(left, right), [left, right]);
  const pairs = onlyDifferent ? all.filter(differs) : all;
  const rows = pairs.slice(0, most).map((pair) => h("tr", cell(pair.left, pair), cell(pair.right, pair)));
  const showMore = () => setMost(most + PAIRS_AT_A_TIME);
  return [
    h("div.heading", h("h2", "Runs"), h(FilterMenu, { name: "show", label: "Which runs", choices })),
    pairs.length === 0
      ? h("p.muted", "Each run ended as its counterpart did.")
      : h("div.card", h("table.pairs", h("thead", h("tr", h("th", "A"), h("th", "B"))), h("tbody", rows))),
    pairs.length > most && h("button", { onClick: showMore }, `Show more (${pairs.length - most} left)`),
  ];
}
