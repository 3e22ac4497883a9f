// Shows the page that the address names: #/PAGE/ARG/ARG.
import { get, messageOf, poll, signedIn } from "./api.js";
import { empty, find, h, setText } from "./dom.js";
import { approvalsPage } from "./pages/approvals.js";
import { deliveriesPage } from "./pages/deliveries.js";
import { jobsPage } from "./pages/jobs.js";
import { lanesPage } from "./pages/lanes.js";
import { sendPage } from "./pages/send.js";
import { signInPage } from "./pages/signin.js";
import { treesPage } from "./pages/trees.js";
import { usagePage } from "./pages/usage.js";
import { treePage } from "./tree/page.js";

/**
 * A page fills main. Its signal fires when the user leaves; args are the rest of the address.
 * @typedef {(main: HTMLElement, signal: AbortSignal, ...args: (string | undefined)[]) => void | Promise<void>} Page
 */

/** @type {Record<string, Page>} */
const pages = {
  trees: (main, signal, id) => (id ? treePage(main, signal, id) : treesPage(main, signal)),
  send: sendPage,
  approvals: approvalsPage,
  lanes: lanesPage,
  jobs: jobsPage,
  deliveries: deliveriesPage,
  usage: usagePage,
  "sign-in": signInPage,
};

const MOST_APPROVALS_COUNTED = 9;
let leaving = new AbortController();

/** @param {AbortSignal} signal */
function keepCountingApprovals(signal) {
  async function count() {
    const page = { pageSize: MOST_APPROVALS_COUNTED };
    const [approvals, questions] = await Promise.all([
      get("/v1/approvals", page, signal),
      get("/v1/tool-calls", { ...page, questions: true }, signal),
    ]);
    const more = approvals.nextPageToken || questions.nextPageToken;
    setText(find("#asking"), `${approvals.runs.length + questions.calls.length || ""}${more ? "+" : ""}`);
  }
  poll(signal, count, () => {}); // the page itself reports an outage
}

function wantedPage() {
  const [, name, ...args] = location.hash.split("/");
  if (!signedIn() && name !== "sign-in") return { name: "sign-in", args: [] };
  return { name: name || "trees", args };
}

/**
 * Each page gets a new element, so that a late answer for the last one shows nowhere.
 * @param {string} name
 */
function newFrame(name) {
  const main = h("main", { tabindex: -1 });
  find("main").replaceWith(main);
  main.focus();
  scrollTo(0, 0);
  document.title = `${name} · brood`;
  find("nav").hidden = name === "sign-in";
  for (const link of find("nav").querySelectorAll("a")) {
    link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
  }
  return main;
}

async function showPage() {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const { name, args } = wantedPage();
  const main = newFrame(name);
  if (name !== "sign-in") keepCountingApprovals(signal);
  try {
    const page = Object.hasOwn(pages, name) && pages[name];
    if (!page) throw new Error("There is no such page.");
    await page(main, signal, ...args.map(decodeURIComponent));
  } catch (error) {
    const back = h("a", { href: "/" }, "Back to the trees");
    main.replaceChildren(empty("This page cannot be shown", messageOf(error), " ", back));
  }
}

for (const event of ["hashchange", "signedin", "signedout"]) addEventListener(event, showPage);
showPage();
