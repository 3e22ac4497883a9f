// The files of a message or of a run, which a click saves.
import { download, nameOf } from "../files/api.js";
import { size } from "../format.js";
import { useAction } from "../ui/action.js";
import { h } from "../ui/h.js";
import { icon } from "../ui/icons.js";
import { toast } from "../ui/toast.js";
import { useState } from "../vendor/hooks.js";

/** @import { MadeFile, Session } from "brood/api" */

const MOST_SHOWN_AT_FIRST = 8;

/**
 * @param {string} name
 * @param {number | string} bytes
 */
export const fileLabel = (name, bytes) => [icon("file"), h("span.clip", name), h("small", size(bytes))];

/** @param {{session: Session, file: MadeFile}} props */
function FileButton({ session: { agentId, user, project }, file }) {
  const [isBusy, run] = useAction((problem) => toast(problem, { failed: true }));
  const onClick = () => run(() => download({ agent: agentId, user, project }, file));
  const attributes = { title: `Download ${file.path}`, "aria-busy": isBusy, onClick };
  return h("button.chat-file", attributes, fileLabel(nameOf(file), file.size));
}

/** @param {{session: Session, files: MadeFile[], isCut?: boolean}} props */
export function FileList({ session, files, isCut }) {
  const [showsAll, setShowsAll] = useState(false);
  if (files.length === 0) return null;
  const shown = showsAll ? files : files.slice(0, MOST_SHOWN_AT_FIRST);
  const hidden = files.length - shown.length;
  return h(
    "div.actions.chat-files",
    shown.map((file) => h(FileButton, { session, file })),
    hidden > 0 && h("button.quiet", { onClick: () => setShowsAll(true) }, `${hidden} more`),
    hidden === 0 && isCut && h("small", "It made more files than can be listed."),
  );
}
