// The files on a message that has not been sent.
//
// A draft has only their names and sizes. Their contents are too large for it, and last as long as the tab.
import { newKey } from "../api.js";
import { size } from "../format.js";
import { h } from "../ui/h.js";
import { fileLabel } from "./files.js";

/** @typedef {{id: string, name: string, size: number}} Attached */

const MOST_FILES = 50;
const MOST_BYTES = 5 << 20;

/** @type {Map<string, File>} */
const contents = new Map();

/**
 * Adds files to those that are attached. One that a reload has lost takes its old place.
 * @param {Attached[]} attached
 * @param {File[]} files
 * @throws {Error} if a message cannot have so much
 */
export function withFiles(attached, files) {
  const all = [...attached];
  /** @type {Map<string, File>} */
  const added = new Map();
  for (const file of files) {
    const lost = attached.find(({ id, name, size }) => !contents.has(id) && name === file.name && size === file.size);
    const id = lost?.id ?? newKey();
    if (!lost) all.push({ id, name: file.name, size: file.size });
    added.set(id, file);
  }
  const bytes = all.reduce((sum, file) => sum + file.size, 0);
  if (all.length > MOST_FILES || bytes > MOST_BYTES) {
    throw new Error(`A message can have ${MOST_FILES} files, of ${size(MOST_BYTES)} in all. Put more under Files.`);
  }
  for (const [id, file] of added) contents.set(id, file);
  return all;
}

/** @param {Attached[]} attached */
export function release(attached) {
  for (const { id } of attached) contents.delete(id);
}

/**
 * @param {Attached} attached
 * @returns {Promise<import("brood/api").Attachment>}
 */
export function encode({ id, name }) {
  return new Promise((resolve, reject) => {
    const file = contents.get(id);
    if (!file) throw new Error(`Attach ${name} again, or remove it.`);
    const reader = new FileReader();
    reader.onload = () => resolve({ name, data: String(reader.result).replace(/^.*,/, "") });
    reader.onerror = () => reject(new Error(`${name} cannot be read. It may be a folder, or have changed.`));
    reader.readAsDataURL(file);
  });
}

/**
 * @param {Attached[]} attached
 * @param {(file: Attached) => void} remove
 */
export function attachedList(attached, remove) {
  const chips = attached.map((file) =>
    h(
      "span.chat-file",
      { key: file.id },
      fileLabel(file.name, file.size),
      !contents.has(file.id) && h("small.lost", "attach it again"),
      h("button.quiet", { type: "button", "aria-label": `Remove ${file.name}`, onClick: () => remove(file) }, "✕"),
    ),
  );
  return attached.length > 0 && h("div.actions.chat-files", chips);
}
