// Dialogs. One is open for as long as it is drawn.
import { useId, useLayoutEffect, useRef, useState } from "../vendor/hooks.js";
import { Form } from "./form.js";
import { h } from "./h.js";
import { useSeenGuard } from "./seen.js";

/** @import { Child } from "./h.js" */

/**
 * A modal dialog. Escape and its ✕ call close. A click beside it does not, since that may be half of a double click.
 * @param {{title: string, close: () => void, wide?: boolean, children?: Child}} props
 */
export function Dialog({ title, close, wide, children }) {
  const ref = useRef(/** @type {HTMLDialogElement | null} */ (null));
  const titleId = useId();
  useLayoutEffect(() => {
    const opener = document.activeElement;
    ref.current?.showModal();
    return () => {
      if (opener instanceof HTMLElement) queueMicrotask(() => opener.focus({ preventScroll: true }));
    };
  }, []);
  const closeButton = h("button.quiet", { type: "button", "aria-label": "Close", onClick: close }, "✕");
  return h(
    "dialog.card",
    { ref, class: wide ? "roomy" : "", "aria-labelledby": titleId, onClose: close },
    h("div.heading", h("h2", { id: titleId }, title), closeButton),
    h("div.stack", children),
  );
}

/** @param {() => void} close */
export const cancelButton = (close) => h("button", { type: "button", onClick: close }, "Cancel");

/**
 * An ActionButton for what cannot be undone. It first asks, with its children to say what will happen.
 * @param {object} props
 * @param {string} props.label
 * @param {string} props.subject
 * @param {string} props.question
 * @param {() => unknown} props.act
 * @param {string} [props.done]
 * @param {boolean} [props.isMild] It destroys nothing, so it is not red.
 * @param {boolean} [props.disabled]
 * @param {boolean} [props.unconfirmed] holds back the dialog's button, until something is typed, say
 * @param {Child} [props.children]
 */
export function ConfirmButton({ label, subject, question, act, done, isMild, disabled, unconfirmed, children }) {
  const ref = useSeenGuard(`${label} ${subject}`);
  const [askedAbout, setAskedAbout] = useState(/** @type {string | null} */ (null));
  const close = () => setAskedAbout(null);

  async function actAndClose() {
    await act();
    close();
  }

  const form = { label, subject, act: actAndClose, done, disabled: unconfirmed, beside: cancelButton(close) };
  return [
    h(
      "button",
      { ref, type: "button", class: isMild ? "" : "danger", disabled, onClick: () => setAskedAbout(subject) },
      label,
    ),
    askedAbout === subject &&
      h(Dialog, { title: question, close }, h(Form, { ...form, look: isMild ? "primary" : "danger" }, children)),
  ];
}
