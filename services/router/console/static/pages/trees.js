import { SearchPage } from "../search/page.js";
import { TreePage } from "../tree/page.js";
import { h } from "../ui/h.js";

/** @param {{args: string[]}} props */
export const TreesPage = ({ args: [id] }) => (id ? h(TreePage, { id }) : h(SearchPage, {}));
