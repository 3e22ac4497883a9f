// What stands above the timeline: the tree's title, totals, states and reply.
import { may } from "../caller.js";
import { chatHref } from "../chat/name.js";
import { cost, dollars, elapsed, plural, shortId, titleOf, tokens } from "../format.js";
import { Markdown } from "../markdown/markdown.js";
import { hrefOf, setFilters, useFilter } from "../ui/address.js";
import { h } from "../ui/h.js";
import { runLink, stat, when } from "../ui/parts.js";
import { useMemo } from "../vendor/hooks.js";
import { inspectLink, stopOrRetry } from "./controls.js";
import { textSoFar } from "./model.js";
import { stateBadge, stateOf } from "./state.js";

/** @import { Run } from "brood/api" */
/** @import { Branch, Tree } from "./model.js" */

const STATES = ["ok", "running", "waiting", "approval", "queued", "error", "timeout", "cancelled", "retried"];

/** @param {Run} root */
export function titleBar(root) {
  const filesHref = hrefOf(["trees", root.id], { view: "files" });
  const byline = h(
    "small",
    [root.sessionKey, root.user, shortId(root.id)].filter(Boolean).join(" · "),
    [" · ", when(root.createdAt)],
    root.retryOf && [" · retries ", runLink(root.retryOf)],
    root.files.length > 0 && [" · ", h("a", { href: filesHref }, plural(root.files.length, "file"))],
  );
  return h(
    "div.heading.title",
    h("div.lines", h("h1", { title: root.task }, titleOf(root)), byline),
    h(
      "div.actions",
      stateBadge(root),
      h("a.button", { href: chatHref(root) }, may("Send") ? "Follow up" : "Conversation"),
      inspectLink(root),
      stopOrRetry(root),
    ),
  );
}

/**
 * The totals, and how many runs are in each state. Choosing a state filters the timeline.
 * @param {{tree: Tree}} props
 */
export function Overview({ tree }) {
  const { run } = tree.root;
  const chosen = useFilter("state");
  const byState = useMemo(() => Map.groupBy(tree.branches.values(), (branch) => stateOf(branch.run)), [tree.revision]);
  const counts = STATES.map((state) => ({ state, runs: byState.get(state)?.length ?? 0 }));
  const shown = counts.filter(({ state, runs }) => runs > 0 || state === chosen);
  const shares = shown.map(({ state, runs }) => runs > 0 && h("i", { "data-tone": state, style: { "--runs": runs } }));
  const chips = shown.map(({ state, runs }) => {
    const onClick = () => setFilters({ state: state === chosen ? "" : state });
    const attributes = { key: state, "data-tone": state, "aria-pressed": state === chosen, title: "Show only these" };
    return h("button.chip", { ...attributes, onClick }, `${runs} ${state}`);
  });
  const limit = run.budget?.maxCostUsd;
  return h(
    "div.card.overview",
    h(
      "div.stats",
      stat("Runs", tree.branches.size.toLocaleString("en"), !tree.isWhole && "so far"),
      stat("Time", elapsed(run)),
      stat("Tokens", tokens(run.treeUsage)),
      stat("Cost", cost(run.treeUsage), limit ? `of ${dollars(limit)}` : ""),
    ),
    h("div.census", h("div.progress", shares), h("div.actions", chips)),
  );
}

/** @param {Branch} root */
export function reply(root) {
  const { run, draft } = root;
  const text = run.reply || draft?.text || textSoFar(root);
  if (!text && !run.error) return null;
  const title = run.endedAt ? "No reply. Its text so far" : "Latest text";
  return h(
    "section.card.reply",
    { tabIndex: 0, "aria-label": "Reply" },
    run.error && h("p.problem.prose", run.error),
    text && h("h2", run.reply ? "Reply" : title),
    run.reply ? h(Markdown, { text }) : text && h("p.prose", { class: draft ? "writing" : "" }, text),
  );
}
