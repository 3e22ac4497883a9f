import { h } from "../ui/h.js";
import { useState } from "../vendor/hooks.js";

const PREVIEW_LENGTH = 200;

/**
 * A line that opens. Its body is drawn only then, as it may be large. With no children the body is the text.
 * @param {object} props
 * @param {string} props.name
 * @param {string} props.text
 * @param {string} [props.tone]
 * @param {boolean} [props.startsOpen]
 * @param {import("../ui/h.js").Child} [props.children]
 */
export function Expandable({ name, text, tone = "queued", startsOpen = false, children }) {
  const [open, setOpen] = useState(startsOpen);
  return h(
    "details.expandable",
    { open, "data-tone": tone, onToggle: (event) => setOpen(event.currentTarget.open) },
    h("summary", h("strong.clip", name), h("span.clip", text.slice(0, PREVIEW_LENGTH))),
    open && h("div.stack", children ?? h("pre.code", text)),
  );
}
