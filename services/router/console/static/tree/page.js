// One tree, live. Its address names any of its runs. That one is open in the panel, unless it is the root and
// the address has no view.
import { titleOf } from "../format.js";
import { go, hrefOf, useFilter } from "../ui/address.js";
import { h } from "../ui/h.js";
import { useLoad } from "../ui/load.js";
import { empty, Page, useTitle } from "../ui/parts.js";
import { QuestionCard } from "../ui/question.js";
import { useLayoutEffect, useRef } from "../vendor/hooks.js";
import { loadRun, useAmendments, useWatch } from "./load.js";
import { Tree } from "./model.js";
import { ForkOrigin } from "./origin.js";
import { RunPanel } from "./panel.js";
import { Overview, reply, titleBar } from "./summary.js";
import { Timeline } from "./timeline.js";

/** @import { Branch } from "./model.js" */

/** A tree of this many runs leaves more room for its reply. */
const SMALL_TREE = 6;

/** @param {{tree: Tree, id: string}} props */
function LiveTree({ tree, id }) {
  const { root } = tree;
  const problem = useWatch(tree);
  const state = useFilter("state");
  const view = useFilter("view");
  const named = tree.isWhole ? tree.branches.get(id) : undefined;
  const opened = named === root && !view ? undefined : named;
  useAmendments(tree, [root.run, (opened ?? root).run]);
  useTitle(titleOf(root.run).slice(0, 60));
  useLayoutEffect(() => void scrollTo(0, 0), []);

  /** @param {Branch} branch */
  function open(branch) {
    const href = hrefOf(["trees", branch.run.id], { state, view: view || "transcript" });
    go(href, { replace: Boolean(opened) });
  }

  const close = () => go(hrefOf(["trees", root.run.id], { state }));
  const questions = root.run.pendingCalls.filter((call) => call.question);
  const inPanel = questions.filter((call) => call.runId === opened?.run.id);
  const others = questions.filter((call) => !inPanel.includes(call));
  return h(
    "main.tree",
    { class: tree.branches.size <= SMALL_TREE ? "small" : "" },
    titleBar(root.run),
    problem && h("p.problem", { role: "alert" }, problem),
    root.run.forkPoint && h(ForkOrigin, { tree }),
    h(Overview, { tree }),
    others.map((call) => h(QuestionCard, { key: call.id, call })),
    reply(root),
    tree.revision > 0 && h(Timeline, { tree, opened, open }),
    opened && h(RunPanel, { key: opened.run.id, branch: opened, questions: inPanel, close }),
  );
}

/**
 * Finds the tree of a run, and that run's whole id.
 * @param {string} id
 * @param {Tree | undefined} shown it is kept if it is the one
 * @param {AbortSignal} signal
 */
async function findTree(id, shown, signal) {
  if (shown?.branches.has(id)) return { tree: shown, id };
  const run = await loadRun(id, signal);
  if (shown?.branches.has(run.rootRunId)) return { tree: shown, id: run.id };
  return { tree: new Tree(run.parentRunId ? await loadRun(run.rootRunId, signal) : run), id: run.id };
}

/** @param {{id: string}} props */
export function TreePage({ id }) {
  const shown = useRef(/** @type {Tree | undefined} */ (undefined));
  const loaded = useLoad((signal) => findTree(id, shown.current, signal), [id], { everyMs: 0 });
  const found = shown.current?.branches.has(id) ? { tree: shown.current, id } : loaded.value;
  if (!found) return h(Page, { title: "Tree" }, loaded.problem && empty("This tree cannot be shown", loaded.problem));
  shown.current = found.tree;
  return h(LiveTree, { key: found.tree.root.run.id, ...found });
}
