// The folder in which an agent works for a user: #/files/DIRECTORY/DIRECTORY?agent=&user=&project=&file=
import { caller, may } from "../caller.js";
import { size } from "../format.js";
import { go, hrefOf, hrefWith, useFilter } from "../ui/address.js";
import { projectFilter, useAgentChoices } from "../ui/choices.js";
import { ConfirmButton } from "../ui/dialog.js";
import { FilterMenu, FilterText } from "../ui/form.js";
import { h } from "../ui/h.js";
import { icon } from "../ui/icons.js";
import { pagedList, usePaged } from "../ui/paged.js";
import { empty, Page, when } from "../ui/parts.js";
import { table } from "../ui/table.js";
import { listFiles, nameOf, removeFile } from "./api.js";
import { UploadDialog } from "./upload.js";
import { downloadButton, FileViewer } from "./viewer.js";

/** @import { File as Entry } from "brood/api" */
/** @import { Folder } from "./api.js" */

const REFRESH_MS = 5000;

/** @type {(folder: Folder, directory: string[]) => string} */
const directoryHref = (folder, directory) => hrefOf(["files", ...directory], folder);

/** @param {Entry} entry */
const isFile = ({ kind }) => kind === "FILE_KIND_FILE";

/** @param {Entry} entry */
const isDirectory = ({ kind }) => kind === "FILE_KIND_DIRECTORY";

/**
 * @param {Folder} folder
 * @param {Entry} entry
 */
function linkTo(folder, entry) {
  const name = nameOf(entry);
  if (isFile(entry)) return h("a.named", { href: hrefWith({ file: name }) }, icon("file"), name);
  if (!isDirectory(entry)) return h("span.named", icon("file"), name, h("small", `a link to ${entry.target}`));
  return h("a.named", { href: directoryHref(folder, entry.path.split("/")) }, icon("folder"), `${name}/`);
}

/**
 * @param {Folder} folder
 * @param {Entry} entry
 */
function removeButton(folder, entry) {
  const { path } = entry;
  const act = () => removeFile(folder, path, isDirectory(entry));
  const what = isDirectory(entry) ? "The directory is removed with all that is in it." : "It is removed for good.";
  return h(
    ConfirmButton,
    { label: "Remove", subject: path, question: `Remove ${path}?`, act, done: "Removed." },
    h("p", what),
  );
}

/**
 * @param {Folder} folder
 * @returns {import("../ui/table.js").Column<Entry>[]}
 */
const columnsOf = (folder) => [
  ["Name", (entry) => linkTo(folder, entry), "wide"],
  ["Size", (entry) => isFile(entry) && size(entry.size), "num"],
  ["Changed", (entry) => when(entry.modifiedAt), "num"],
  [
    "Actions",
    (entry) => [isFile(entry) && downloadButton(folder, entry), may("RemoveFile") && removeButton(folder, entry)],
    "buttons",
  ],
];

/**
 * @param {Folder} folder
 * @param {string[]} directory
 */
function breadcrumbs(folder, directory) {
  const steps = [folder.agent, ...directory].map((name, depth) => {
    if (depth === directory.length) return h("strong", name);
    return [h("a", { href: directoryHref(folder, directory.slice(0, depth)) }, name), h("span.muted", "/")];
  });
  return h("nav.path", { "aria-label": "Path" }, steps);
}

/** @param {{folder: Folder, directory: string[]}} props */
function Directory({ folder, directory }) {
  const path = directory.join("/");
  const openName = useFilter("file");
  const isUploading = useFilter("form") === "upload" && may("PutFile");
  const list = usePaged(
    (page, signal) => listFiles(folder, path, page, signal),
    (answer) => answer.files,
    [path, ...Object.values(folder)],
    { everyMs: REFRESH_MS },
  );
  const entries = list.items ?? [];
  const open = entries.find((entry) => isFile(entry) && nameOf(entry) === openName);
  const close = () => go(hrefWith({ file: "", form: "" }), { replace: true });
  const none = empty("Nothing here", "What an agent writes, and what is sent with a message, appears in its folder.");
  return [
    breadcrumbs(folder, directory),
    pagedList(list, (items) => table(columnsOf(folder), items, (entry) => entry.path), none),
    open && h(FileViewer, { folder, entry: open, close }),
    isUploading && h(UploadDialog, { folder, directory, names: entries.map(nameOf), close }),
  ];
}

/** @param {{args: string[]}} props */
export function FilesPage({ args }) {
  const agents = useAgentChoices();
  const defaultAgent = agents[0]?.[0] ?? "";
  const folder = { agent: useFilter("agent") || defaultAgent, user: useFilter("user"), project: useFilter("project") };
  const tools = [
    projectFilter(),
    !caller().key?.user && h(FilterText, { name: "user", label: "User" }),
    h(FilterMenu, { name: "agent", label: "Agent", choices: agents, fallback: defaultAgent }),
    may("PutFile") && h("a.button.primary", { href: hrefWith({ form: "upload" }) }, "Upload"),
  ];
  return h(
    Page,
    { title: "Files", about: "An agent's folder, or its folder for one user.", tools },
    folder.agent && h(Directory, { folder, directory: args.filter(Boolean) }),
  );
}
