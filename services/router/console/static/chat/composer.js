// The field in which a message is written.
import { messageOf, newKey, post, required } from "../api.js";
import { useDraft } from "../ui/drafts.js";
import { binding, Form } from "../ui/form.js";
import { h } from "../ui/h.js";
import { useEffect, useLayoutEffect, useRef, useState } from "../vendor/hooks.js";
import { attachedList, encode, release, withFiles } from "./attachments.js";

/** @import { Run } from "brood/api" */
/** @import { Attached } from "./attachments.js" */
/**
 * @typedef {object} Draft
 * @property {string} text
 * @property {Attached[]} files
 * @property {string} key Its idempotency key, which each edit renews. Sent again, even after a reload, it starts no
 * second tree.
 */

/** @type {Draft} */
const BLANK = { text: "", files: [], key: "" };
/** Safari ends a composition before it tells of the Enter that did so, and marks that key with this code. */
const COMPOSING_KEY_CODE = 229;

/** @param {KeyboardEvent} event */
function sendOnEnter(event) {
  const isComposing = event.isComposing || event.keyCode === COMPOSING_KEY_CODE;
  if (event.key !== "Enter" || event.shiftKey || isComposing) return;
  event.preventDefault();
  if (!event.repeat && event.target instanceof HTMLTextAreaElement) event.target.form?.requestSubmit();
}

/**
 * Takes files that are dropped anywhere in the window, where a near miss would else open the file in place of the page.
 * @param {(files: File[]) => void} take
 */
function useDroppedFiles(take) {
  const latest = useRef(take);
  latest.current = take;
  useEffect(() => {
    /** @param {DragEvent} event */
    function onDrag(event) {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      if (event.type === "drop") latest.current([...event.dataTransfer.files]);
    }
    const leaving = new AbortController();
    addEventListener("dragover", onDrag, { signal: leaving.signal });
    addEventListener("drop", onDrag, { signal: leaving.signal });
    return () => leaving.abort();
  }, []);
}

/**
 * @param {object} props
 * @param {string} props.draftName
 * @param {(idempotencyKey: string) => {sessionKey: string, user: string, agentId?: string}} props.destination
 * @param {(run: Run) => void} props.onSent
 * @param {import("../ui/h.js").Child} [props.beside] what stands next to Send
 */
export function Composer({ draftName, destination, onSent, beside }) {
  const [draft, setDraft] = useDraft(draftName, BLANK);
  // A new object draws the composer again, also when a lost file has come back and left the draft as it was.
  const [{ problem }, setOutcome] = useState({ problem: "" });
  const latest = useRef(draft);
  latest.current = draft;
  const field = useRef(/** @type {HTMLTextAreaElement | null} */ (null));
  const chooser = useRef(/** @type {HTMLInputElement | null} */ (null));

  useLayoutEffect(() => {
    // On a touch screen the focus would bring up a keyboard over the conversation.
    if (matchMedia("(pointer: coarse)").matches) return;
    field.current?.focus({ preventScroll: true });
  }, []);

  /** @param {Partial<Draft>} changes */
  function edit(changes) {
    const edited = { ...latest.current, key: newKey(), ...changes };
    latest.current = edited.text || edited.files.length ? edited : BLANK;
    setDraft(latest.current);
    setOutcome({ problem: "" });
  }

  /** @param {File[]} added */
  function attach(added) {
    try {
      const files = withFiles(draft.files, added);
      const isSameMessage = files.length === draft.files.length;
      edit({ files, key: isSameMessage ? draft.key : newKey() });
    } catch (error) {
      setOutcome({ problem: messageOf(error) });
    }
  }

  /** @param {Attached} file */
  function detach(file) {
    edit({ files: draft.files.filter(({ id }) => id !== file.id) });
    release([file]);
    field.current?.focus();
  }

  /**
   * Takes out of the draft what has been sent, and keeps what was added while that was on its way.
   * @param {Draft} sent
   */
  function dropSent(sent) {
    const { text, files } = latest.current;
    const sentIds = sent.files.map(({ id }) => id);
    edit({
      text: text.startsWith(sent.text) ? text.slice(sent.text.length) : text,
      files: files.filter(({ id }) => !sentIds.includes(id)),
    });
    release(sent.files);
  }

  async function act() {
    const sent = latest.current;
    const attachments = await Promise.all(sent.files.map(encode));
    const message = { text: sent.text, attachments, idempotencyKey: sent.key, askUser: true };
    const { run } = await post("/v1/messages", { ...destination(sent.key), ...message });
    dropSent(sent);
    onSent(required(run));
  }

  /** @param {ClipboardEvent} event */
  function onPaste(event) {
    const { files = [], types = [] } = event.clipboardData ?? {};
    // A word processor puts a picture of the copied text beside that text.
    if (files.length === 0 || (types.includes("text/plain") && types.includes("text/html"))) return;
    event.preventDefault();
    attach([...files]);
  }

  function onChosen() {
    const input = required(chooser.current);
    attach([...(input.files ?? [])]);
    input.value = "";
    field.current?.focus();
  }

  useDroppedFiles(attach);
  const isBlank = !draft.text.trim() && draft.files.length === 0;
  const tools = [
    beside,
    h("small", "Enter sends. Shift+Enter breaks the line."),
    h("button.quiet", { type: "button", onClick: () => chooser.current?.click() }, "Attach"),
    h("input", { ref: chooser, type: "file", multiple: true, hidden: true, onChange: onChosen }),
  ];
  const bound = binding("text", draft.text, (text) => edit({ text }));
  const labels = { placeholder: "Write a message", "aria-label": "Message" };
  return h(
    Form,
    { class: "card composer", label: "Send", subject: draftName, act, disabled: isBlank, beside: tools },
    attachedList(draft.files, detach),
    h("textarea", { ...bound, ...labels, ref: field, rows: 2, onKeyDown: sendOnEnter, onPaste }),
    problem && h("p.problem", { role: "alert" }, problem),
  );
}
