// Finds which run of one tree stands for which of another.
import { titleOf } from "../format.js";
import { keptRuns } from "../tree/origin.js";

/** @import { Run } from "brood/api" */
/** @import { Branch, Tree } from "../tree/model.js" */
/**
 * @typedef {object} Pair A run that only one tree has lacks the other side.
 * @property {Branch} [left]
 * @property {Branch} [right]
 * @property {number} depth
 * @property {boolean} isKept the side that lacks it is a fork that keeps its result
 */

/** @param {Run} run */
const predecessorOf = (run) => run.forkOf || run.retryOf;

/**
 * The match of each of lefts that has one: a run that goes on from it or that it goes on from, and else the first
 * that is left with the same title.
 * @param {Branch[]} lefts
 * @param {Branch[]} rights
 */
function matchSiblings(lefts, rights) {
  /** @type {Map<Branch, Branch>} */
  const matches = new Map();
  const free = new Set(rights);

  /** @type {(leftKey: (run: Run) => string, rightKey: (run: Run) => string) => void} */
  function matchBy(leftKey, rightKey) {
    const byKey = Map.groupBy([...free].reverse(), ({ run }) => rightKey(run));
    byKey.delete("");
    for (const left of lefts) {
      const right = matches.has(left) ? undefined : byKey.get(leftKey(left.run))?.pop();
      if (!right) continue;
      matches.set(left, right);
      free.delete(right);
    }
  }

  matchBy((run) => run.id, predecessorOf);
  matchBy(predecessorOf, (run) => run.id);
  matchBy(titleOf, titleOf);
  return { matches, unmatched: [...free] };
}

/**
 * All runs of both trees, each before those below it.
 * @param {Tree} leftTree
 * @param {Tree} rightTree
 */
export function pairRuns(leftTree, rightTree) {
  const kept = new Set([...keptRuns(leftTree, rightTree), ...keptRuns(rightTree, leftTree)]);
  /** @param {Branch} [branch] */
  const isKept = (branch) => branch !== undefined && kept.has(branch);
  /** @param {Branch[]} branches */
  const notKept = (branches) => branches.filter((branch) => !kept.has(branch));
  /** @type {Pair[]} */
  const pairs = [];

  /** @type {(left: Branch | undefined, right: Branch | undefined, depth: number) => void} */
  function add(left, right, depth) {
    pairs.push({ left, right, depth, isKept: isKept(left) || isKept(right) });
    const lefts = left?.children ?? [];
    const rights = right?.children ?? [];
    const { matches, unmatched } = matchSiblings(notKept(lefts), notKept(rights));
    for (const child of lefts) add(child, matches.get(child), depth + 1);
    for (const child of [...rights.filter(isKept), ...unmatched]) add(undefined, child, depth + 1);
  }

  add(leftTree.root, rightTree.root, 0);
  return pairs;
}

/**
 * Whether two runs came to different ends, or only one tree has the run.
 * @param {Pair} pair
 */
export function differs({ left, right, isKept }) {
  if (!left || !right) return !isKept;
  return left.run.state !== right.run.state || left.run.reply !== right.run.reply;
}
