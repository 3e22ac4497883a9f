// Choosing two trees to compare. The choice is in the address, and stays while the filters change.
import { shortId, titleOf } from "../format.js";
import { go, hrefOf, hrefWith } from "../ui/address.js";
import { h } from "../ui/h.js";

/** @param {string[]} ids */
const choose = (ids) => go(hrefWith({ compare: ids }), { replace: true });

/**
 * A third choice takes the place of the second.
 * @param {import("brood/api").Run} run
 * @param {string[]} chosen
 */
export function choiceBox(run, chosen) {
  const checked = chosen.includes(run.id);
  const onChange = () => choose(checked ? chosen.filter((id) => id !== run.id) : [...chosen.slice(0, 1), run.id]);
  return h("input", { type: "checkbox", checked, onChange, "aria-label": `Compare ${titleOf(run).slice(0, 60)}` });
}

/** @param {string[]} chosen */
export function choiceBar(chosen) {
  if (chosen.length === 0) return null;
  const isPair = chosen.length === 2;
  return h(
    "div.card.actions.chosen",
    h(
      "span",
      { role: "status" },
      chosen.map(shortId).join(" and "),
      isPair ? "" : ": choose another to compare it with",
    ),
    isPair && h("a.button.primary", { href: hrefOf(["compare", ...chosen]) }, "Compare"),
    h("button.quiet", { onClick: () => choose([]) }, "Clear"),
  );
}
