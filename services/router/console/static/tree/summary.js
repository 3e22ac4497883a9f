// What stands above the timeline: the tree's title, totals, states and reply.
import { badge, h, patch, setText, stat, when } from "./dom.js";
import { cost, dollars, elapsed, shortId, titleOf, tokens, toneOf } from "../format.js";
import { stopOrRetry } from "./controls.js";

/** @import { Run } from "brood/api" */
/** @import { Branch, Tree } from "./model.js" */

const TONES = ["ok", "running", "waiting", "approval", "queued", "error", "timeout", "cancelled"];

/** @param {Run} root */
function titleParts(root) {
  const byline = h("small", `${root.sessionKey} · ${shortId(root.id)} · `, when(root.createdAt));
  const href = `#/send/${encodeURIComponent(root.agentId)}/${encodeURIComponent(root.sessionKey)}`;
  return [
    h("div.lines", h("h1", { title: root.task }, titleOf(root)), byline),
    badge(toneOf(root)),
    h("a.button", { href }, "Follow up"),
    stopOrRetry(root),
  ];
}

/** @param {Tree} tree */
function totalsOf(tree) {
  const { run } = tree.root;
  const limit = run.budget?.maxCostUsd;
  return [
    stat("Runs", tree.branches.size),
    stat("Time", elapsed(run)),
    stat("Tokens", tokens(run.treeUsage)),
    stat("Cost", cost(run.treeUsage), limit ? `of ${dollars(limit)}` : ""),
  ];
}

/** @param {Run} root */
function replyTitleOf(root) {
  if (root.reply) return "Reply";
  return root.endedAt ? "No reply" : "Latest text";
}

export class Summary {
  #stats = h("div.stats");
  #progress = h("div.progress");
  #replyTitle = h("h2");
  #replyText = h("p.prose");
  #chips;

  /** @param {(tone: string) => void} chooseTone called when a state's chip is pressed */
  constructor(chooseTone) {
    this.#chips = TONES.map((tone) => {
      const chip = h("button.chip", { "data-tone": tone, title: "Show only these", onclick: () => chooseTone(tone) });
      return { tone, chip };
    });
    const chipRow = h("div.actions", ...this.#chips.map(({ chip }) => chip));
    this.title = h("div.heading");
    this.overview = h("div.card.overview", this.#stats, h("div.census", this.#progress, chipRow));
    this.reply = h("section.card.reply", { tabindex: 0 }, this.#replyTitle, this.#replyText);
  }

  /**
   * @param {Tree} tree
   * @param {string} chosenTone
   */
  draw(tree, chosenTone) {
    patch(this.title, titleParts(tree.root.run));
    patch(this.#stats, totalsOf(tree));
    const byTone = Map.groupBy(tree.branches.values(), ({ run }) => toneOf(run));
    const shares = [];
    for (const { tone, chip } of this.#chips) {
      const runs = byTone.get(tone)?.length ?? 0;
      if (runs) shares.push(h("i", { "data-tone": tone, "--runs": runs }));
      chip.hidden = !runs && tone !== chosenTone;
      chip.ariaPressed = String(tone === chosenTone);
      setText(chip, `${runs} ${tone}`);
    }
    patch(this.#progress, shares);
    this.#drawReply(tree.root);
  }

  /** @param {Branch} root */
  #drawReply({ run, draft }) {
    const text = run.reply || draft?.text || [run.error, run.partial].filter(Boolean).join("\n\n");
    setText(this.#replyTitle, replyTitleOf(run));
    setText(this.#replyText, text);
    this.#replyText.classList.toggle("problem", Boolean(run.error));
    this.#replyText.classList.toggle("writing", Boolean(draft));
    this.reply.hidden = !text;
  }
}
