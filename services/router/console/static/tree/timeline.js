// A row for each run, with a bar on a shared time axis. Bars are placed by CSS from
// milliseconds, so the passing of time sets two variables and touches no bar.
import { now, required } from "../api.js";
import { arrange, badge, h, patch, setText } from "./dom.js";
import { cost, elapsed, endedTime, roundDuration, statusOf, titleOf, tokens, toneOf } from "../format.js";
import { phasesOf } from "./model.js";

/** @import { Run } from "brood/api" */
/** @import { Branch, Tree } from "./model.js" */

const AXIS_MARKS = 5;
const STEP_SECONDS = [
  0.005, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 3, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600,
];
const STEPS = STEP_SECONDS.map((seconds) => seconds * 1000);
const DAY = 86400_000;
const NOTE_LENGTH = 160;

/**
 * The time between two marks of the axis, for a tree of this age.
 * @param {number} age
 */
function axisStep(age) {
  return STEPS.find((step) => step * (AXIS_MARKS + 1) >= age) ?? Math.ceil(age / AXIS_MARKS / DAY) * DAY;
}

/**
 * @param {Branch} branch
 * @param {number} start the tree's
 */
function barsOf(branch, start) {
  const end = branch.run.endedAt ? Date.parse(branch.run.endedAt) - start : "var(--now)";
  return phasesOf(branch).map(({ state, from }, i, phases) => {
    const next = phases[i + 1];
    return h("i", { class: state, "--from": from - start, "--to": next ? next.from - start : end });
  });
}

/**
 * @param {Branch} branch
 * @param {number} start the tree's
 * @param {boolean} folded a folded run counts the usage of those below it
 */
function cellsOf(branch, start, folded) {
  const { run, children, draft } = branch;
  const usage = folded ? run.treeUsage : run.usage;
  const note = draft?.text.slice(-NOTE_LENGTH) || statusOf(run) || run.reply.slice(0, NOTE_LENGTH);
  const childCount = children.length > 0 && h("small", children.length);
  return [
    h("span.name", h("span.fold"), h("span.clip", { title: run.task }, titleOf(run)), childCount),
    h("span", badge(toneOf(run))),
    h("span.track", barsOf(branch, start)),
    h(draft ? "span.note.draft" : "span.note", h("span", { title: draft ? null : note }, note)),
    h("span.num", elapsed(run)),
    h("span.num", tokens(usage)),
    h("span.num", { title: cost(usage) }, cost(usage)),
  ];
}

export class Timeline {
  #tree;
  #open;
  /** @type {Map<Branch, HTMLElement>} */
  #rows = new Map();
  /** @type {Map<Element, Branch>} */
  #branchOfRow = new Map();
  /** @type {Set<Branch>} */
  #folded = new Set();
  /** @type {Branch[]} The branches that folds and the filter leave, in order. */
  #listed = [];
  /**
   * The branches on screen. Any other's row is drawn only when its run appears or ends, or it comes into view.
   * @type {Set<Branch>}
   */
  #inView = new Set();
  #observer = new IntersectionObserver((entries) => entries.forEach((entry) => this.#noteVisibility(entry)));
  #axis = h("div.axis");
  #body = h("div.rows", { role: "tree", "aria-label": "Runs" });
  /** @type {((run: Run) => boolean) | undefined} */
  #filter;

  /**
   * @param {Tree} tree
   * @param {(branch: Branch) => void} open
   */
  constructor(tree, open) {
    this.#tree = tree;
    this.#open = open;
    const head = h(
      "div.row.head",
      h("span", "Run"),
      h("span", "State"),
      this.#axis,
      h("span.note", "Latest"),
      h("span.num", "Time"),
      h("span.num", "Tokens"),
      h("span.num", "Cost"),
    );
    this.element = h("div.card.timeline", head, this.#body);
  }

  /**
   * Redraws the rows of these branches.
   * @param {Set<Branch>} changed
   */
  update(changed) {
    const rowsBefore = this.#rows.size;
    for (const branch of changed) {
      if (this.#inView.has(branch) || !this.#rows.has(branch) || branch.run.endedAt) this.#draw(branch);
    }
    if (this.#rows.size > rowsBefore || this.#filter) this.#list();
  }

  /** Moves the axis and the running clocks on. */
  advanceClock() {
    const { root, start } = this.#tree;
    const age = Math.max(1, endedTime(root.run, now()) - start);
    const step = axisStep(age);
    const span = root.run.endedAt ? age : (Math.floor(age / step) + 1) * step;
    this.element.style.setProperty("--span", String(span));
    this.element.style.setProperty("--step", String(step));
    // A mark close to the end would have no room for its label.
    const marks = Array.from({ length: Math.ceil(span / step - 0.4) }, (_, i) =>
      h("span", { "--from": i * step }, i ? roundDuration(i * step) : "0"),
    );
    patch(this.#axis, marks);
    for (const branch of this.#inView) {
      if (branch.run.endedAt) continue;
      const row = this.#rowOf(branch);
      row.style.setProperty("--now", String(age));
      setText(required(row.querySelector(".num")), elapsed(branch.run));
    }
  }

  /**
   * Lists only the runs that pass, with those above them.
   * @param {(run: Run) => boolean} [passes]
   */
  filter(passes) {
    this.#filter = passes;
    this.#list();
  }

  /** Folds every parent below the root, or unfolds all if any is folded. */
  foldAll() {
    const parents = [...this.#rows.keys()].filter((branch) => branch.children.length);
    this.#folded = new Set(this.#folded.size ? [] : parents.filter((branch) => branch.parent));
    for (const branch of parents) this.#draw(branch);
    this.#list();
  }

  /**
   * Marks a branch as the one that is open. With none, the focus goes back to the last.
   * @param {Branch} [branch]
   */
  select(branch) {
    /** @type {HTMLElement | null} */
    const last = this.#body.querySelector("[aria-selected]");
    last?.removeAttribute("aria-selected");
    if (!branch) {
      last?.focus();
      return;
    }
    const row = this.#rowOf(branch);
    row.setAttribute("aria-selected", "true");
    row.scrollIntoView({ block: "nearest" });
  }

  /** @param {IntersectionObserverEntry} entry */
  #noteVisibility({ target, isIntersecting }) {
    const branch = required(this.#branchOfRow.get(target));
    if (isIntersecting) {
      this.#inView.add(branch);
      this.#draw(branch);
    } else {
      this.#inView.delete(branch);
    }
  }

  #list() {
    this.#listed = this.#listedFrom(this.#tree.root);
    const rows = this.#listed.map((branch) => this.#rowOf(branch));
    arrange(this.#body, rows);
  }

  /**
   * @param {Branch} branch
   * @returns {Branch[]}
   */
  #listedFrom(branch) {
    const below = branch.children.flatMap((child) => this.#listedFrom(child));
    const passes = !this.#filter || !branch.parent || this.#filter(branch.run);
    if (!passes && !below.length) return [];
    return this.#folded.has(branch) ? [branch] : [branch, ...below];
  }

  /**
   * @param {Branch} branch
   * @param {boolean} folded
   */
  #setFolded(branch, folded) {
    if (folded) this.#folded.add(branch);
    else this.#folded.delete(branch);
    this.#draw(branch);
    this.#list();
  }

  /**
   * @param {Branch} branch
   * @param {MouseEvent} event
   */
  #click(branch, event) {
    const onFoldMark = event.target instanceof Element && event.target.matches(".fold");
    if (onFoldMark && branch.children.length) this.#setFolded(branch, !this.#folded.has(branch));
    else this.#open(branch);
  }

  /**
   * @param {Branch} branch
   * @param {KeyboardEvent} event
   */
  #press(branch, event) {
    const at = this.#listed.indexOf(branch);
    const canFold = branch.children.length > 0 && !this.#folded.has(branch);
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowDown: () => this.#focus(this.#listed[at + 1]),
      ArrowUp: () => this.#focus(this.#listed[at - 1]),
      ArrowRight: () => this.#setFolded(branch, false),
      ArrowLeft: () => (canFold ? this.#setFolded(branch, true) : this.#focus(branch.parent)),
      Home: () => this.#focus(this.#listed[0]),
      End: () => this.#focus(this.#listed.at(-1)),
      Enter: () => this.#open(branch),
    };
    const action = actions[event.key];
    if (!action || event.altKey) return;
    event.preventDefault();
    action();
  }

  /** @param {Branch} [branch] */
  #focus(branch) {
    if (branch) this.#rowOf(branch).focus();
  }

  /** @param {Branch} branch */
  #rowOf(branch) {
    return this.#rows.get(branch) ?? this.#addRow(branch);
  }

  /**
   * @param {Branch} branch
   * @returns {HTMLElement}
   */
  #addRow(branch) {
    const row = h("div.row", {
      role: "treeitem",
      tabindex: branch.parent ? -1 : 0,
      "aria-level": branch.depth + 1,
      "--depth": branch.depth,
    });
    row.addEventListener("click", (event) => this.#click(branch, event));
    row.addEventListener("keydown", (event) => this.#press(branch, event));
    this.#rows.set(branch, row);
    this.#branchOfRow.set(row, branch);
    this.#observer.observe(row);
    return row;
  }

  /** @param {Branch} branch */
  #draw(branch) {
    const { start } = this.#tree;
    const row = this.#rowOf(branch);
    const folded = this.#folded.has(branch);
    row.dataset.tone = toneOf(branch.run);
    row.classList.toggle("ended", Boolean(branch.run.endedAt));
    row.ariaExpanded = branch.children.length ? String(!folded) : null;
    row.style.setProperty("--now", String(now() - start));
    patch(row, cellsOf(branch, start, folded));
  }
}
