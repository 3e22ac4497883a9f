// Two trees side by side: #/compare/RUN/RUN. A run below a root stands for itself and all below it.
import { shortId, titleOf } from "../format.js";
import { loadTree } from "../tree/load.js";
import { forkSentence } from "../tree/origin.js";
import { hrefOf } from "../ui/address.js";
import { h } from "../ui/h.js";
import { loadProblem, useLoad } from "../ui/load.js";
import { empty, Page, runLink, when } from "../ui/parts.js";
import { useMemo } from "../vendor/hooks.js";
import { figureTable } from "./figures.js";
import { PairedRuns } from "./runs.js";

/** @import { Run } from "brood/api" */
/** @import { Tree } from "../tree/model.js" */

/**
 * Keeps a tree fresh until its top has ended.
 * @param {string} id
 */
function useTree(id) {
  const last = useMemo(() => /** @type {{tree?: Tree}} */ ({}), [id]);
  /** @param {AbortSignal} signal */
  async function load(signal) {
    if (!last.tree?.root.run.endedAt) last.tree = await loadTree(id, signal);
    return last.tree;
  }
  return useLoad(load, [id]);
}

/**
 * @param {string} letter
 * @param {Run} run
 */
function subject(letter, run) {
  const title = h("div.lines", runLink(run.id, titleOf(run)), h("small", `${shortId(run.id)} · `, when(run.createdAt)));
  const origin = run.forkPoint && h("p.muted", forkSentence(run.forkPoint), " Its figures count only from there.");
  return h("section.card.form", h("div.subject", h("h2", letter), title), origin);
}

/** @param {Run} run */
const answerOf = (run) => (run.state === "RUN_STATE_OK" ? run.reply : `(no reply: ${run.error || "it has not ended"})`);

/**
 * A reply, with a mark on each line that the other lacks.
 * @param {string} title
 * @param {string} text
 * @param {string} other
 */
function replyCard(title, text, other) {
  const otherLines = new Set(other.split("\n"));
  const lines = text.split("\n").map((line) => h("div", { class: line && !otherLines.has(line) ? "own" : "" }, line));
  return h("section.card.form.answer", { tabIndex: 0, "aria-label": title }, h("h2", title), h("div.prose", lines));
}

/** @param {{left: Tree, right: Tree}} props */
function Replies({ left, right }) {
  const a = answerOf(left.root.run);
  const b = answerOf(right.root.run);
  return useMemo(() => {
    if (a === b) return replyCard("Both have the same reply", a, b);
    return h("div.columns", replyCard("A's reply", a, b), replyCard("B's reply", b, a));
  }, [a, b]);
}

/** @param {{leftId: string, rightId: string}} props */
function Comparison({ leftId, rightId }) {
  const loads = [useTree(leftId), useTree(rightId)];
  const [left, right] = loads.map(({ value }) => value);
  const tools = h("a.button", { href: hrefOf(["compare", rightId, leftId]) }, "Swap sides");
  return h(
    Page,
    { title: "Compare two trees", tools, class: "compare" },
    loadProblem(...loads),
    left &&
      right && [
        h("div.columns", subject("A", left.root.run), subject("B", right.root.run)),
        figureTable(left, right),
        h(Replies, { left, right }),
        h(PairedRuns, { left, right }),
      ],
  );
}

/** @param {{args: string[]}} props */
export function ComparePage({ args: [leftId, rightId] }) {
  if (leftId && rightId) return h(Comparison, { leftId, rightId });
  const hint = h("a", { href: hrefOf(["trees"], { compare: leftId }) }, "Choose them in the list of trees");
  return h(Page, { title: "Compare two trees" }, empty("This takes two trees", hint));
}
