import { h } from "../ui/h.js";

/**
 * Buttons that choose one of a few views.
 * @param {Record<string, string | undefined>} titles by name
 * @param {string} chosen
 * @param {(name: string) => void} choose
 */
export function tabs(titles, chosen, choose) {
  const buttons = Object.entries(titles).map(([name, title]) =>
    h("button", { type: "button", "aria-pressed": name === chosen, onClick: () => choose(name) }, title),
  );
  return h("div.view-tabs", buttons);
}
