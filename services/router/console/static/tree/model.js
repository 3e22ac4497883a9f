// What is known of one tree. It touches no element.
import { createdTime } from "../format.js";

/** @import { Run, TextDelta, WatchResponse } from "brood/api" */
/**
 * @typedef {object} Branch A run, with its place in the tree.
 * @property {Run} run
 * @property {Branch} [parent]
 * @property {Branch[]} children
 * @property {number} depth
 * @property {number} place among its siblings, from 1
 * @property {{attempt: number, seq: number, bytes: number, text: string}} [draft] what its model is writing
 * @property {string} [cutText] the draft that it had when it ended
 */

const utf8 = new TextEncoder();

export class Tree {
  /** @type {Map<string, Branch>} Parents come before their children. */
  branches = new Map();
  /** Counts the changes to runs. Those to drafts do not count. */
  revision = 0;
  /** Whether the stream has brought all that was stored when it began. */
  isWhole = false;

  /** @param {Run} top */
  constructor(top) {
    this.root = this.#addBranch(top);
    this.start = createdTime(top);
  }

  /** @param {Partial<WatchResponse>} event */
  apply({ runs = [], delta, cursor }) {
    for (const run of runs) this.#updateRun(run);
    if (delta) this.#extendDraft(delta);
    if (cursor) this.isWhole = true;
  }

  /**
   * Takes from a run what can be added to it after its end, which no stream tells.
   * @param {Run} run
   */
  amend({ id, partial, retriedBy }) {
    const run = this.branches.get(id)?.run;
    if (!run || (run.partial === partial && run.retriedBy === retriedBy)) return;
    this.#updateRun({ ...run, partial, retriedBy });
  }

  /**
   * The branches from the root down, each before its children.
   * @param {Set<Branch>} folded those whose children are left out
   * @param {(branch: Branch) => boolean} passes one that does not is left out, unless one below it does
   */
  list(folded, passes) {
    const wanted = new Set([this.root]);
    for (const branch of [...this.branches.values()].reverse()) {
      if (passes(branch)) wanted.add(branch);
      if (branch.parent && wanted.has(branch)) wanted.add(branch.parent);
    }
    /** @type {Branch[]} */
    const listed = [];
    /** @param {Branch} branch */
    function visit(branch) {
      if (!wanted.has(branch)) return;
      listed.push(branch);
      if (!folded.has(branch)) branch.children.forEach(visit);
    }
    visit(this.root);
    return listed;
  }

  /** @param {Run} run */
  #addBranch(run) {
    const parent = this.branches.get(run.parentRunId);
    const place = (parent?.children.length ?? 0) + 1;
    /** @type {Branch} */
    const branch = { run, parent, children: [], depth: parent ? parent.depth + 1 : 0, place };
    parent?.children.push(branch);
    this.branches.set(run.id, branch);
    const retried = this.branches.get(run.retryOf);
    if (retried) retried.run = { ...retried.run, retriedBy: run.id };
    return branch;
  }

  /** @param {Run} run */
  #updateRun(run) {
    const branch = this.branches.get(run.id) ?? this.#addBranch(run);
    const hasNewActivity = run.activity && run.activity !== branch.run.activity;
    if (run.endedAt && !run.reply) branch.cutText ??= branch.draft?.text;
    if (run.state !== "RUN_STATE_RUNNING" || hasNewActivity) branch.draft = undefined;
    branch.run = run;
    this.revision++;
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
  }
}

/**
 * The last text of a run that has no reply. One that is stopped in mid-answer gets its own copy a moment later.
 * @param {Branch} branch
 */
export const textSoFar = ({ run, cutText }) => run.partial || cutText || "";
