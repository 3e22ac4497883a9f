// The files that a tree has made or changed.
import { size } from "../format.js";
import { hrefOf } from "../ui/address.js";
import { h } from "../ui/h.js";

/** @param {import("brood/api").Run} root */
export function madeFiles({ agentId, user, project, files, filesCut }) {
  const rows = files.map(({ path, size: bytes }) => {
    const directory = path.split("/");
    const file = directory.pop();
    const href = hrefOf(["files", ...directory], { agent: agentId, user, project, file });
    return h("tr", { key: path }, h("td", h("a", { href }, path)), h("td.num", size(bytes)));
  });
  return [
    h("table", h("thead", h("tr", h("th", "Made or changed"), h("th.num", "Size"))), h("tbody", rows)),
    filesCut && h("p.warning", "The tree made more files than can be listed."),
    h("p.muted", "The sizes are as the tree left them. A link opens the file as it is today."),
  ];
}
