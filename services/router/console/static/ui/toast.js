// A line at the foot of the window that says what came of an action.
import { h } from "./h.js";
import { Shared, useShared } from "./shared.js";

const NEWS_MS = 4000;
const FAILURE_MS = 10000;

const shown = new Shared({ text: "", failed: false });
let timer = 0;

/** @param {string} text */
export function toast(text, { failed = false } = {}) {
  shown.value = { text, failed };
  clearTimeout(timer);
  timer = setTimeout(hide, failed ? FAILURE_MS : NEWS_MS);
}

function hide() {
  shown.value = { text: "", failed: false };
}

export function Toast() {
  const { text, failed } = useShared(shown);
  return h("div", { id: "toast", role: "status", class: failed ? "failed" : "" }, text);
}
