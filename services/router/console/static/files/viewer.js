// The dialog that shows a file: as text, or as a picture, and never as a page.
import { fullTime, size } from "../format.js";
import { ActionButton } from "../ui/action.js";
import { Dialog } from "../ui/dialog.js";
import { h } from "../ui/h.js";
import { loadProblem, useLoad } from "../ui/load.js";
import { download, nameOf, readStart } from "./api.js";

/** @import { File as Entry } from "brood/api" */
/** @import { Folder } from "./api.js" */

const MOST_TEXT_BYTES = 256 * 1024;
const MOST_PICTURE_BYTES = 8 * 1024 * 1024;
const PICTURE_NAME = /\.(png|jpe?g|gif|webp)$/i;

/**
 * The policy allows a picture from a data URL, and not from a blob's. The browser finds its format by itself.
 * @param {Blob} blob
 * @returns {Promise<string>}
 */
function dataUrlOf(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}

/**
 * Gives null for bytes that are not text. A character that is cut off at their end is left out.
 * @param {ArrayBuffer} bytes
 */
function decodeText(bytes) {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes, { stream: true });
    return text.includes("\0") ? null : text;
  } catch {
    return null;
  }
}

/**
 * @param {Folder} folder
 * @param {Entry} entry
 * @param {AbortSignal} signal
 */
async function loadContent(folder, entry, signal) {
  const bytes = Number(entry.size);
  if (bytes === 0) return h("p.muted", "This file is empty.");
  if (PICTURE_NAME.test(entry.path) && bytes <= MOST_PICTURE_BYTES) {
    const picture = await readStart(folder, entry, MOST_PICTURE_BYTES, signal);
    return h("img.preview", { src: await dataUrlOf(picture), alt: nameOf(entry) });
  }
  const start = await readStart(folder, entry, MOST_TEXT_BYTES, signal);
  const text = decodeText(await start.arrayBuffer());
  if (text === null) return h("p.muted", "This file is not text. Download it to open it.");
  const isCut = bytes > MOST_TEXT_BYTES;
  return [isCut && h("p.warning", `This is only its first ${size(MOST_TEXT_BYTES)}.`), h("pre.code", text)];
}

/** @type {(folder: Folder, entry: Entry) => import("../ui/h.js").Child} */
export const downloadButton = (folder, entry) =>
  h(ActionButton, { label: "Download", subject: entry.path, act: () => download(folder, entry) });

/** @param {{folder: Folder, entry: Entry, close: () => void}} props */
export function FileViewer({ folder, entry, close }) {
  const version = [entry.path, entry.size, entry.modifiedAt];
  const content = useLoad((signal) => loadContent(folder, entry, signal), version, { everyMs: 0 });
  const about = `${size(entry.size)}, changed ${fullTime(entry.modifiedAt ?? 0)}`;
  return h(
    Dialog,
    { title: nameOf(entry), close, wide: true },
    h("div.heading", h("span.muted", about), downloadButton(folder, entry)),
    loadProblem(content),
    content.value,
  );
}
