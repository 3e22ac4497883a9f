// What surrounds every page: the navigation, and who is signed in.
import { get, messageOf } from "./api.js";
import { caller, isAdmin, may } from "./caller.js";
import { word } from "./format.js";
import { HOME, pages } from "./pages.js";
import { signOut } from "./pass.js";
import { SchedulerWarning, useStatusKeeper } from "./status.js";
import { ActionButton } from "./ui/action.js";
import { hrefOf, useAddress } from "./ui/address.js";
import { dropDrafts } from "./ui/drafts.js";
import { h } from "./ui/h.js";
import { icon } from "./ui/icons.js";
import { useLoad } from "./ui/load.js";
import { empty, Page } from "./ui/parts.js";
import { useEffect, useErrorBoundary, useLayoutEffect, useState } from "./vendor/hooks.js";

/** @import { PageEntry } from "./pages.js" */

const MOST_REQUESTS_COUNTED = 9;

/** @param {AbortSignal} signal */
async function countRequests(signal) {
  const page = { pageSize: MOST_REQUESTS_COUNTED };
  const [approvals, questions] = await Promise.all([
    get("/v1/approvals", page, signal),
    get("/v1/tool-calls", { ...page, questions: true }, signal),
  ]);
  const more = approvals.nextPageToken || questions.nextPageToken;
  return `${approvals.runs.length + questions.calls.length || ""}${more ? "+" : ""}`;
}

/**
 * @param {string} current the name of the page on show
 * @param {string} requests how many wait for a person
 */
function navigation(current, requests) {
  /** @param {PageEntry} entry */
  const link = ({ name, title, icon: iconName }) =>
    h(
      "a",
      { href: hrefOf([name]), "aria-current": name === current ? "page" : undefined },
      iconName && icon(iconName),
      title,
      name === "approvals" && requests && h("span.count", { id: "asking" }, requests),
    );
  const listed = pages.filter((entry) => entry.group && may(entry.needs));
  const groups = [...Map.groupBy(listed, (entry) => entry.group)];
  const sections = groups.map(([group, entries]) => h("div", h("small", group), entries.map(link)));
  return h("nav", { "aria-label": "Pages" }, sections);
}

function account() {
  const { key, role, project } = caller();
  const rights = [word(role), !isAdmin() && project, key?.user].filter(Boolean).join(" · ");
  async function act() {
    await signOut();
    dropDrafts();
  }
  return h(
    "div.account",
    h("div.lines", h("strong", key?.name ?? "API token"), h("small", rights)),
    h(ActionButton, { label: "Sign out", subject: "", act, look: "quiet" }),
  );
}

/** @param {string} why */
const noPage = (why) =>
  h(Page, { title: "Not shown" }, empty(why, h("a", { href: hrefOf([HOME]) }, "Back to the trees")));

/** @param {{name: string, args: string[]}} props */
function CurrentPage({ name, args }) {
  const [error] = useErrorBoundary(reportError);
  const entry = pages.find((page) => page.name === name);
  if (error) return noPage(`This page cannot be shown: ${messageOf(error)}`);
  if (!entry) return noPage("There is no such page");
  if (!may(entry.needs)) return noPage("This key may not see this page");
  return h(entry.component, { args });
}

/** Starts a new page at its top, with the keyboard in it. */
function enterPage() {
  scrollTo(0, 0);
  const main = document.querySelector("main");
  if (!main || main.contains(document.activeElement)) return;
  main.tabIndex = -1;
  /** @type {HTMLElement} */
  const first = main.querySelector("[autofocus]") ?? main;
  first.focus({ preventScroll: true });
}

export function Frame() {
  const address = useAddress();
  const name = address.page || HOME;
  const counted = useLoad(countRequests, []);
  const requests = counted.problem ? "" : (counted.value ?? "");
  useStatusKeeper();
  const [isMenuOpen, setMenuOpen] = useState(false);
  useEffect(() => setMenuOpen(false), [address]);
  useLayoutEffect(enterPage, [name]);

  const logo = h("img", { src: "/console/icon.svg", alt: "", width: 22, height: 22 });
  const menuButton = h(
    "button.menu",
    { "aria-expanded": isMenuOpen, onClick: () => setMenuOpen(!isMenuOpen) },
    icon("menu"),
    "Menu",
    requests && h("span.count", requests),
  );
  return h(
    "div.frame",
    h(
      "header.side",
      h("div.bar", h("a.brand", { href: hrefOf([HOME]) }, logo, "brood"), menuButton),
      h("div.drawer", { "data-open": isMenuOpen }, navigation(name, requests), account()),
    ),
    h("div.content", h(SchedulerWarning, {}), h(CurrentPage, { key: name, name, args: address.args })),
  );
}
