// Where a run stands, in a word and in a line.
import { statusOf, toneOf } from "../format.js";
import { badge } from "../ui/parts.js";

/** @import { Run } from "brood/api" */

const NOTE_LENGTH = 300;

/**
 * As toneOf, but a run that has been retried no longer counts as what it ended in.
 * @param {Run} run
 */
export const stateOf = (run) => (run.retriedBy ? "retried" : toneOf(run));

/**
 * A run that ended well above one that failed is not plain green.
 * @param {Run} run
 */
export function stateBadge(run) {
  const state = stateOf(run);
  return state === "ok" && run.failedBelow ? badge("waiting", `ok, ${run.failedBelow} failed`) : badge(state);
}

/**
 * Why a run waits or failed, or else the start of its reply.
 * @param {Run} run
 */
export const noteOf = (run) => (statusOf(run) || run.reply).slice(0, NOTE_LENGTH);
