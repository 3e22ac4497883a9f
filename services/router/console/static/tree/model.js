// What is known of one tree. It touches no element.
import { now } from "../api.js";
import { createdTime, endedTime, word } from "../format.js";

/** @import { Run, TextDelta, WatchResponse } from "brood/api" */
/** @typedef {{state: string, from: number}} Phase It lasts until the next one. */
/**
 * @typedef {object} Branch A run, with its place in the tree.
 * @property {Run} run
 * @property {Branch} [parent]
 * @property {Branch[]} children
 * @property {number} depth
 * @property {Phase[]} seen the states that this page saw the run in
 * @property {{attempt: number, seq: number, bytes: number, text: string}} [draft] what its model is writing
 */

const utf8 = new TextEncoder();

export class Tree {
  /** @type {Map<string, Branch>} */
  branches = new Map();
  /** @type {Set<Branch>} The branches that changed since they were last drawn. */
  changed = new Set();

  /** @param {Run} root */
  constructor(root) {
    this.root = this.#updateRun(root);
    this.start = createdTime(root);
  }

  /** @param {WatchResponse} event */
  apply({ runs, delta }) {
    for (const run of runs) this.#updateRun(run);
    if (delta) this.#extendDraft(delta);
  }

  /**
   * The stream gives parents before their children.
   * @param {Run} run
   */
  #addBranch(run) {
    const parent = this.branches.get(run.parentRunId);
    /** @type {Branch} */
    const branch = { run, parent, children: [], depth: parent ? parent.depth + 1 : 0, seen: [] };
    parent?.children.push(branch);
    this.branches.set(run.id, branch);
    return branch;
  }

  /** @param {Run} run */
  #updateRun(run) {
    const branch = this.branches.get(run.id) ?? this.#addBranch(run);
    const state = word(run.state);
    const hasNewActivity = run.activity && run.activity !== branch.run.activity;
    if (state !== "running" || hasNewActivity) branch.draft = undefined;
    if (!run.endedAt && branch.seen.at(-1)?.state !== state) branch.seen.push({ state, from: now() });
    branch.run = run;
    this.changed.add(branch);
    if (branch.parent) this.changed.add(branch.parent);
    return branch;
  }

  /** @param {TextDelta} delta */
  #extendDraft({ runId, attempt, seq, offset, text }) {
    const branch = this.branches.get(runId);
    if (!branch || branch.run.endedAt) return;
    let { draft } = branch;
    if (draft && attempt < draft.attempt) return;
    if (!draft || draft.seq !== seq || draft.attempt !== attempt || offset === 0) {
      draft = { attempt, seq, bytes: 0, text: "" };
    }
    const followsGap = offset > draft.bytes;
    draft.text += followsGap ? `…${text}` : text;
    draft.bytes = offset + utf8.encode(text).length;
    branch.draft = draft;
    this.changed.add(branch);
  }
}

/**
 * A run's life as phases. The API stores when a run was made, started and ended. Between those, what this
 * page saw is used; for the time before it looked, a run counts as waiting while a child of its was live,
 * and a wait that was already under way reaches back to the last known change.
 * @param {Branch} branch
 * @returns {Phase[]}
 */
export function phasesOf({ run, children, seen }) {
  let last = { state: "queued", from: createdTime(run) };
  const phases = [last];
  if (!run.startedAt) return phases;
  const started = Date.parse(run.startedAt);
  const ended = endedTime(run, Infinity);
  const firstSeen = seen[0]?.from ?? Infinity;

  /** @type {(state: string, time: number) => void} */
  function enter(state, time) {
    const from = Math.max(time, last.from);
    if (from >= ended || state === last.state) return;
    last = { state, from };
    phases.push(last);
  }

  enter("running", started);
  let childrenLiveUntil = 0;
  for (const { run: child } of children) {
    const from = createdTime(child);
    if (from >= firstSeen) break;
    if (childrenLiveUntil && from > childrenLiveUntil) enter("running", childrenLiveUntil);
    enter("waiting", from);
    childrenLiveUntil = Math.max(childrenLiveUntil, endedTime(child, Infinity));
  }
  if (childrenLiveUntil && childrenLiveUntil < firstSeen) enter("running", childrenLiveUntil);
  if (seen[0]?.state === "waiting") enter("waiting", 0);
  for (const { state, from } of seen) {
    if (state !== "queued" || from > started) enter(state, from);
  }
  return phases;
}
