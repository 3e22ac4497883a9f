// Reads runs and trees, and keeps a tree up to date.
import { get, messageOf, required, watch } from "../api.js";
import { useLoad } from "../ui/load.js";
import { useEffect, useState } from "../vendor/hooks.js";
import { Tree } from "./model.js";

/** @import { Run } from "brood/api" */

const CLOCK_MS = 100;

/**
 * @param {string} id
 * @param {AbortSignal} signal
 */
export async function loadRun(id, signal) {
  const { run } = await get("/v1/runs/{id}", { id }, signal);
  return required(run);
}

/**
 * Every page of a list.
 * @template {{nextPageToken: string}} Answer
 * @param {(page: {pageSize: number, pageToken: string}) => Promise<Answer>} load
 */
export async function allPages(load) {
  const answers = [];
  let pageToken = "";
  do {
    const answer = await load({ pageSize: 1000, pageToken });
    answers.push(answer);
    pageToken = answer.nextPageToken;
  } while (pageToken);
  return answers;
}

/**
 * A run and all below it, as they are now.
 * @param {string} id
 * @param {AbortSignal} signal
 */
export async function loadTree(id, signal) {
  const pages = await allPages((page) => get("/v1/runs/{id}/tree", { id, ...page }, signal));
  const runs = pages.flatMap((page) => page.runs);
  const tree = new Tree(required(runs[0]));
  tree.apply({ runs });
  return tree;
}

/**
 * Follows a tree. The component is drawn again at most once a frame, and as time passes while the tree is live.
 * @param {Tree} tree
 * @returns {string} why it is not being followed, or ""
 */
export function useWatch(tree) {
  const [problem, setProblem] = useState("");
  const [, setDrawnAt] = useState(0);
  useEffect(() => {
    const leaving = new AbortController();
    let pendingFrame = 0;

    /** @param {number} time */
    function draw(time) {
      pendingFrame = 0;
      setDrawnAt(time);
    }

    function drawSoon() {
      pendingFrame ||= requestAnimationFrame(draw);
    }

    /** @param {import("brood/api").WatchResponse} event */
    function apply(event) {
      tree.apply(event);
      drawSoon();
    }

    const clock = setInterval(drawSoon, CLOCK_MS);
    watch(tree.root.run.id, leaving.signal, apply, setProblem)
      .catch((error) => setProblem(messageOf(error)))
      .finally(() => clearInterval(clock));
    return () => leaving.abort();
  }, [tree]);
  return problem;
}

/** @param {Run} run */
export const mayNeedRetry = (run) => Boolean(run.endedAt) && (run.state !== "RUN_STATE_OK" || run.failedBelow > 0);

/**
 * Keeps asking about those of some runs that may yet get a retry, or the text at which they were stopped.
 * @param {Tree} tree
 * @param {Run[]} runs
 */
export function useAmendments(tree, runs) {
  const ids = [...new Set(runs.filter((run) => mayNeedRetry(run) && !run.retriedBy).map((run) => run.id))];
  const loaded = useLoad((signal) => Promise.all(ids.map((id) => loadRun(id, signal))), [ids.join()]);
  for (const run of loaded.value ?? []) tree.amend(run);
}
