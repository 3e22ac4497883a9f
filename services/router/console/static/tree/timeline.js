// A row for each run, with a bar on a shared time axis. Bars are placed by CSS from
// milliseconds, so the passing of time sets two variables and touches no bar.
import { now } from "../api.js";
import { arrange, h, patch, setText } from "../dom.js";
import { badge, cost, elapsed, roundDuration, statusOf, titleOf, tokens, toneOf } from "../format.js";
import { phasesOf } from "./model.js";

/** @typedef {import("./model.js").Branch} Branch */

const TICKS = 5;
const STEPS = [0.005, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 3, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600].map((s) => s * 1000);
const DAY = 86400_000;

export class Timeline {
  /** @type {Map<Branch, HTMLElement>} */
  #rows = new Map();
  /** @type {Set<Branch>} */
  #folded = new Set();
  /** @type {Branch[]} */
  #listed = [];
  /** @type {Map<Element, Branch>} */
  #branches = new Map();
  /** The branches on screen. The row of any other is drawn when its run appears and ends, and when it comes into view. @type {Set<Branch>} */
  #inView = new Set();
  #observer = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      const branch = this.#branches.get(target);
      this.#inView[isIntersecting ? "add" : "delete"](branch);
      if (isIntersecting) this.#draw(branch);
    }
  });
  #axis = h("div.axis");
  #body = h("div.rows", { role: "tree", "aria-label": "Runs" });
  /** @type {((run: import("../types.js").Run) => boolean) | undefined} */
  #filter;

  /** @param {import("./model.js").Tree} tree @param {(branch: Branch) => void} open */
  constructor(tree, open) {
    this.tree = tree;
    this.open = open;
    this.element = h("div.card.timeline", h("div.row.head", h("span", "Run"), h("span", "State"), this.#axis, h("span.note", "Latest"),
      h("span.num", "Time"), h("span.num", "Tokens"), h("span.num", "Cost")), this.#body);
  }

  /** Redraws the rows of these branches. @param {Set<Branch>} changed */
  update(changed) {
    const known = this.#rows.size;
    for (const branch of changed) if (this.#inView.has(branch) || !this.#rows.has(branch) || branch.run.endedAt) this.#draw(branch);
    if (this.#rows.size > known || this.#filter) this.#list();
  }

  /** Moves the axis and the running clocks on. */
  tick() {
    const { root, start } = this.tree;
    const age = Math.max(1, (root.run.endedAt ? Date.parse(root.run.endedAt) : now()) - start);
    const step = STEPS.find((s) => s * (TICKS + 1) >= age) ?? Math.ceil(age / TICKS / DAY) * DAY;
    const span = root.run.endedAt ? age : (Math.floor(age / step) + 1) * step;
    for (const [name, value] of Object.entries({ span, step })) this.element.style.setProperty(`--${name}`, value);
    patch(this.#axis, Array.from({ length: Math.ceil(span / step - 0.4) }, (_, i) =>
      h("span", { "--from": i * step }, i ? roundDuration(i * step) : "0")));
    for (const branch of this.#inView) {
      if (branch.run.endedAt) continue;
      const row = this.#rows.get(branch);
      row.style.setProperty("--now", age);
      setText(row.querySelector(".num"), elapsed(branch.run));
    }
  }

  /** Lists only the runs that pass, with those above them. */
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

  /** @param {Branch} [branch] */
  select(branch) {
    const last = this.#body.querySelector("[aria-selected]");
    last?.removeAttribute("aria-selected");
    this.#rows.get(branch)?.setAttribute("aria-selected", "true");
    if (branch) this.#rows.get(branch)?.scrollIntoView({ block: "nearest" });
    else last?.focus();
  }

  #list() {
    const below = (branch) => {
      const rest = branch.children.flatMap(below);
      if (this.#filter && branch.parent && !rest.length && !this.#filter(branch.run)) return [];
      return this.#folded.has(branch) ? [branch] : [branch, ...rest];
    };
    this.#listed = below(this.tree.root);
    arrange(this.#body, this.#listed.map((branch) => this.#rows.get(branch)));
  }

  #fold(branch, folded) {
    this.#folded[folded ? "add" : "delete"](branch);
    this.#draw(branch);
    this.#list();
  }

  /** @param {Branch} branch @param {KeyboardEvent} event */
  #press(branch, event) {
    const at = this.#listed.indexOf(branch);
    const go = (to) => this.#rows.get(to)?.focus();
    const action = {
      ArrowDown: () => go(this.#listed[at + 1]),
      ArrowUp: () => go(this.#listed[at - 1]),
      ArrowRight: () => this.#fold(branch, false),
      ArrowLeft: () => (branch.children.length && !this.#folded.has(branch) ? this.#fold(branch, true) : go(branch.parent)),
      Home: () => go(this.#listed[0]),
      End: () => go(this.#listed.at(-1)),
      Enter: () => this.open(branch),
    }[event.key];
    if (!action || event.altKey) return;
    event.preventDefault();
    action();
  }

  /** @param {Branch} branch */
  #addRow(branch) {
    const row = h("div.row", {
      role: "treeitem", tabindex: branch.parent ? -1 : 0, "aria-level": branch.depth + 1, "--depth": branch.depth,
      onclick: (event) => (event.target.matches(".fold") && branch.children.length ? this.#fold(branch, !this.#folded.has(branch)) : this.open(branch)),
      onkeydown: (event) => this.#press(branch, event),
    });
    this.#rows.set(branch, row);
    this.#branches.set(row, branch);
    this.#observer.observe(row);
    return row;
  }

  /** @param {Branch} branch */
  #draw(branch) {
    const { run, children, draft } = branch;
    const row = this.#rows.get(branch) ?? this.#addRow(branch);
    const folded = this.#folded.has(branch);
    const usage = folded ? run.treeUsage : run.usage;
    const note = draft?.text.slice(-160) || statusOf(run) || run.reply.slice(0, 160);
    const { start } = this.tree;
    const end = run.endedAt ? Date.parse(run.endedAt) - start : "var(--now)";
    const bars = phasesOf(branch).map(({ state, from }, i, all) =>
      h("i", { class: state, "--from": from - start, "--to": all[i + 1] ? all[i + 1].from - start : end }));
    row.dataset.tone = toneOf(run);
    row.classList.toggle("ended", Boolean(run.endedAt));
    row.ariaExpanded = children.length ? String(!folded) : null;
    row.style.setProperty("--now", now() - start);
    patch(row,
      h("span.name", h("span.fold"), h("span.clip", { title: run.task }, titleOf(run)), children.length > 0 && h("small", children.length)),
      h("span", badge(toneOf(run))),
      h("span.track", bars),
      h(draft ? "span.note.draft" : "span.note", h("span", { title: draft ? null : note }, note)),
      h("span.num", elapsed(run)), h("span.num", tokens(usage)),
      h("span.num", { title: cost(usage) }, cost(usage)));
  }
}
