// Where a forked tree came from, and what it has of the old one.
import { required } from "../api.js";
import { createdTime, plural, shortId, titleOf } from "../format.js";
import { hrefOf } from "../ui/address.js";
import { h } from "../ui/h.js";
import { loadProblem, useLoad } from "../ui/load.js";
import { runLink } from "../ui/parts.js";
import { Expandable } from "./expandable.js";
import { loadTree } from "./load.js";
import { stateBadge } from "./state.js";

/** @import { ForkPoint } from "brood/api" */
/** @import { Branch, Tree } from "./model.js" */

/** @type {(branch: Branch) => Branch[]} */
const withAllBelow = (branch) => [branch, ...branch.children.flatMap(withAllBelow)];

/**
 * The runs of an old tree that its fork keeps as they ended. Of the children that a run had and that do not go on
 * in the fork, those are the ones made before its starting point: the oldest, as many as the fork counts.
 * @param {Tree} old
 * @param {Tree} fork
 */
export function keptRuns(old, fork) {
  const goOn = new Set([...fork.branches.values()].map(({ run }) => run.forkOf));
  const left = [...old.branches.values()].filter(({ run }) => goOn.has(run.parentRunId) && !goOn.has(run.id));
  const oldestFirst = left.filter(({ parent }) => parent).sort((a, b) => createdTime(a.run) - createdTime(b.run));
  return oldestFirst.flatMap(withAllBelow).slice(0, fork.root.run.forkPoint?.keptRuns ?? 0);
}

/** @param {ForkPoint} point */
export function forkSentence({ runId, call, keptRuns, files }) {
  const href = hrefOf(["inspect", runId], { call: String(call) });
  return [
    ["Forked before ", h("a", { href }, `call ${call} of run ${shortId(runId)}`)],
    keptRuns ? `, keeping the results of ${plural(keptRuns, "run")}. ` : ". ",
    files === "FORK_FILES_NONE"
      ? "It works in an empty folder."
      : "It works in a copy of the files as they were when it was forked, not as they were at that call.",
  ];
}

/** @param {{tree: Tree}} props */
function KeptRuns({ tree }) {
  const { forkOf } = tree.root.run;
  const old = useLoad((signal) => loadTree(forkOf, signal), [forkOf], { everyMs: 0 });
  if (!old.value) return loadProblem(old);
  const items = keptRuns(old.value, tree).map(({ run }) =>
    h("li.byline", stateBadge(run), runLink(run.id, titleOf(run))),
  );
  return h("ul.kept", items);
}

/** @param {{tree: Tree}} props */
export function ForkOrigin({ tree }) {
  const { id, forkOf, forkPoint } = tree.root.run;
  const point = required(forkPoint);
  const kept = { name: "Kept runs", text: "They had ended, and were not run again." };
  return h(
    "section.card.origin",
    h(
      "div.heading",
      h("p", forkSentence(point)),
      h("a.button", { href: hrefOf(["compare", forkOf, id]) }, "Compare with the original"),
    ),
    point.keptRuns > 0 && tree.isWhole && h(Expandable, kept, h(KeptRuns, { tree })),
  );
}
