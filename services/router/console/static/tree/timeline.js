// A row for each run, with its phases on a shared time axis. Only the rows in view are in the document, so the
// keyboard's focus stays on the list, which names the row that has the cursor.
import { useFilter } from "../ui/address.js";
import { h } from "../ui/h.js";
import { useLayoutEffect, useMemo, useRef, useState } from "../vendor/hooks.js";
import { axisOf } from "./axis.js";
import { lacksPhases } from "./phases.js";
import { Row, rowId, titleRow } from "./row.js";
import { stateOf } from "./state.js";
import { useViewport } from "./viewport.js";

/** @import { Branch, Tree } from "./model.js" */

const ONE_LINE_PX = 28;
const TWO_LINES_PX = 44;
/** In less room than this, why a run waits or failed goes on a second line. */
const ONE_LINE_FROM_WIDTH = 920;

/** @param {boolean} hasUnknown */
function legend(hasUnknown) {
  const meanings = { queued: "queued", running: "running", waiting: "waiting", approval: "waiting for a person" };
  const entries = Object.entries(meanings);
  if (hasUnknown) entries.push(["unknown", "earlier phases, or none on record: open the run"]);
  const keys = entries.map(([state, meaning]) => h("span", h("span.track", h("i", { "data-phase": state })), meaning));
  return h("span.legend", keys);
}

/** @param {Tree} tree */
function useFolds(tree) {
  const [folded, setFolded] = useState(/** @type {Set<Branch>} */ (new Set()));
  return {
    folded,
    /** @param {Branch} branch */
    fold: (branch) => setFolded(new Set(folded).add(branch)),
    /** @param {(branch: Branch) => boolean} isMeant */
    unfold: (isMeant) => setFolded(new Set([...folded].filter((branch) => !isMeant(branch)))),
    foldAll: () => setFolded(new Set([...tree.branches.values()].filter((b) => b.parent && b.children.length))),
  };
}

/** @type {(upper: Branch, branch: Branch) => boolean} */
const isAbove = (upper, { parent }) => parent !== undefined && (parent === upper || isAbove(upper, parent));

/**
 * @param {object} props
 * @param {Tree} props.tree
 * @param {Branch} [props.opened] the one in the panel
 * @param {(branch: Branch) => void} props.open
 */
export function Timeline({ tree, opened, open }) {
  const state = useFilter("state");
  const { folded, fold, unfold, foldAll } = useFolds(tree);
  const viewport = useViewport((width) => (width < ONE_LINE_FROM_WIDTH ? TWO_LINES_PX : ONE_LINE_PX));
  const { rowHeight } = viewport;
  /** @param {Branch} branch */
  const passes = (branch) => !state || stateOf(branch.run) === state || branch === opened;
  const listed = useMemo(() => tree.list(folded, passes), [tree.revision, folded, state, opened]);
  const hasUnknown = useMemo(() => listed.some(({ run }) => lacksPhases(run)), [listed]);
  const [chosen, choose] = useState(tree.root);
  const cursorAt = Math.max(0, listed.indexOf(chosen));
  const cursor = listed[cursorAt] ?? tree.root;

  const wasOpen = useRef(false);
  useLayoutEffect(() => {
    if (opened) {
      unfold((branch) => isAbove(branch, opened));
      choose(opened);
    } else if (wasOpen.current) {
      viewport.ref.current?.focus({ preventScroll: true });
    }
    wasOpen.current = Boolean(opened);
  }, [opened]);
  useLayoutEffect(() => viewport.reveal(cursorAt), [cursor, rowHeight]);

  /** @param {MouseEvent} click */
  function onClick({ target }) {
    if (!(target instanceof Element)) return;
    const branch = tree.branches.get(target.closest("[data-run]")?.getAttribute("data-run") ?? "");
    if (!branch) return;
    choose(branch);
    if (!target.matches(".fold") || branch.children.length === 0) open(branch);
    else if (folded.has(branch)) unfold((other) => other === branch);
    else fold(branch);
  }

  /** @param {KeyboardEvent} event */
  function onKeyDown(event) {
    /** @param {number} index */
    const moveTo = (index) => choose(listed[index] ?? cursor);
    const canFold = cursor.children.length > 0 && !folded.has(cursor);
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowDown: () => moveTo(cursorAt + 1),
      ArrowUp: () => moveTo(cursorAt - 1),
      ArrowRight: () => unfold((branch) => branch === cursor),
      ArrowLeft: () => (canFold ? fold(cursor) : choose(cursor.parent ?? cursor)),
      Home: () => moveTo(0),
      End: () => moveTo(listed.length - 1),
      Enter: () => open(cursor),
    };
    const action = actions[event.key];
    if (!action || event.altKey) return;
    event.preventDefault();
    action();
  }

  /** @type {(branch: Branch, index: number) => import("../ui/h.js").Child} */
  function row(branch, index) {
    const marks = { isFolded: folded.has(branch), isOpen: branch === opened, hasCursor: branch === cursor };
    return h(Row, { key: branch.run.id, branch, index, start: tree.start, ...marks });
  }

  const rows = listed.slice(viewport.first, viewport.end).map((branch, i) => row(branch, viewport.first + i));
  if (cursorAt < viewport.first) rows.unshift(row(cursor, cursorAt));
  if (cursorAt >= viewport.end) rows.push(row(cursor, cursorAt));
  const { span, step, marks } = axisOf(tree);
  const foldButton = folded.size
    ? h("button", { onClick: () => unfold(() => true) }, "Unfold all")
    : h("button", { onClick: foldAll }, "Fold all");
  const listAttributes = { tabIndex: 0, "aria-label": "Runs", "aria-activedescendant": rowId(cursor) };
  return [
    h("div.actions.toolbar", foldButton, legend(hasUnknown)),
    h(
      "div.card.timeline",
      {
        class: rowHeight === TWO_LINES_PX ? "two-lines" : "",
        style: { "--span": span, "--step": step, "--row": `${rowHeight}px`, "--rows": listed.length },
      },
      titleRow(marks),
      h(
        "div.rows",
        { ref: viewport.ref, role: "tree", ...listAttributes, onClick, onKeyDown },
        h("div", { role: "none" }, rows),
      ),
    ),
  ];
}
