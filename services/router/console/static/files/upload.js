// The dialog that puts files into a directory.
import { messageOf } from "../api.js";
import { cancelButton, Dialog } from "../ui/dialog.js";
import { field, Form } from "../ui/form.js";
import { h } from "../ui/h.js";
import { useState } from "../vendor/hooks.js";
import { putFile } from "./api.js";

/**
 * @param {object} props
 * @param {import("./api.js").Folder} props.folder
 * @param {string[]} props.directory the parts of its path
 * @param {string[]} props.names those that are known to be taken in it
 * @param {() => void} props.close
 */
export function UploadDialog({ folder, directory, names, close }) {
  const [files, setFiles] = useState(/** @type {File[]} */ ([]));
  const replaced = files.map(({ name }) => name).filter((name) => names.includes(name));

  async function act() {
    for (const file of files) {
      await putFile(folder, [...directory, file.name].join("/"), file).catch((error) => {
        throw new Error(`${file.name}: ${messageOf(error)}`);
      });
    }
    close();
  }

  /** @param {{currentTarget: HTMLInputElement}} event */
  const onChange = (event) => setFiles([...(event.currentTarget.files ?? [])]);
  const picker = h("input", { type: "file", name: "files", multiple: true, required: true, onChange });
  return h(
    Dialog,
    { title: `Upload to ${directory.join("/") || "the top of the folder"}`, close },
    h(
      Form,
      { label: "Upload", subject: replaced.join("/"), act, done: "Uploaded.", beside: cancelButton(close) },
      field("Files", picker, "Up to 1 GiB each. One takes the place of any file with its name."),
      replaced.length > 0 && h("p.warning", `This replaces ${replaced.join(", ")}.`),
    ),
  );
}
