// A run's model calls: #/inspect/RUN?call=N. With reply=SEQ instead, it opens the call that wrote that message.
import { get } from "../api.js";
import { may } from "../caller.js";
import { cost, plural, shortId, titleOf, tokenCount, tokens } from "../format.js";
import { allPages, loadRun } from "../tree/load.js";
import { stateBadge } from "../tree/state.js";
import { go, hrefOf, hrefWith, useFilter } from "../ui/address.js";
import { h } from "../ui/h.js";
import { loadProblem, useLoad } from "../ui/load.js";
import { empty, Page } from "../ui/parts.js";
import { useLayoutEffect, useRef } from "../vendor/hooks.js";
import { callFigures, outcomeBadge, purposeOf, timeUntil } from "./call.js";
import { ForkButton } from "./fork.js";
import { SentRequest } from "./request.js";

/** @import { ModelCall, Run } from "brood/api" */

/**
 * @param {string} id
 * @param {AbortSignal} signal
 */
async function loadCalls(id, signal) {
  const pages = await allPages((page) => get("/v1/runs/{id}/calls", { id, ...page }, signal));
  return pages.flatMap((page) => page.calls);
}

/**
 * The call that the address names, or the last if it names none.
 * @param {ModelCall[]} calls
 * @param {string} number
 * @param {string} reply
 */
function namedCall(calls, number, reply) {
  if (number) return calls.find((call) => String(call.number) === number);
  if (!reply) return calls.at(-1);
  return calls.findLast((call) => String(call.seq) === reply && call.purpose !== "CALL_PURPOSE_KEEP_ALIVE");
}

/** @param {{calls: ModelCall[], open?: ModelCall}} props */
function CallList({ calls, open }) {
  const ref = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => {
    ref.current?.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  }, [open?.number]);
  const links = calls.map((call) => {
    const { number, usage } = call;
    const href = hrefWith({ call: String(number), reply: "" });
    return h(
      "a",
      { key: number, href, "aria-current": call === open ? "true" : undefined },
      h("strong", `Call ${number}`),
      outcomeBadge(call),
      h("small.clip", [call.model, purposeOf(call)].filter(Boolean).join(" · ")),
      h("small", timeUntil(call, call.endedAt), tokenCount(usage) > 0 && ` · ${tokens(usage)} tokens · ${cost(usage)}`),
    );
  });
  return h("nav.card.calls", { ref, "aria-label": "Calls" }, links);
}

/**
 * @param {Run} run
 * @param {ModelCall} call
 */
function callView(run, call) {
  const key = `${run.id} ${call.number}`;
  return h(
    "div.stack",
    h(
      "section.card.form.call",
      h(
        "div.heading",
        h("h2", `Call ${call.number} `, h("span.muted", call.model)),
        may("Fork") && h(ForkButton, { key, run, call }),
      ),
      callFigures(call),
    ),
    may("GetCallRequest")
      ? h(SentRequest, { key, runId: run.id, number: call.number })
      : h("p.muted", "A key for one user may not read requests, since they hold the agent's instructions."),
  );
}

/** @param {{args: string[]}} props */
export function InspectPage({ args: [id = ""] }) {
  const loadedRun = useLoad((signal) => loadRun(id, signal), [id]);
  const run = loadedRun.value;
  const loadedCalls = useLoad((signal) => loadCalls(id, signal), [id], run?.endedAt ? { everyMs: 0 } : {});
  const calls = loadedCalls.value;
  const number = useFilter("call");
  const open = namedCall(calls ?? [], number, useFilter("reply"));
  // Once the address has its number, the open call stays so when later ones end.
  useLayoutEffect(() => {
    if (open && !number) go(hrefWith({ call: String(open.number), reply: "" }), { replace: true });
  }, [open?.number, number]);

  const problem = loadProblem(loadedRun, loadedCalls);
  if (!run || !calls) return h(Page, { title: "Model calls" }, problem);
  const about = `${plural(calls.length, "model call")} of run ${shortId(run.id)} · ${cost(run.usage)}`;
  const treeHref = hrefOf(["trees", run.id]);
  const tools = [stateBadge(run), h("a.button", { href: treeHref }, "Open in its tree")];
  const absent = empty("There is no such call", "A call is listed once it has ended.");
  return h(
    Page,
    { title: titleOf(run), about, tools, class: "inspector" },
    problem,
    calls.length === 0
      ? empty("No model call of this run has ended", "A workflow or a map makes none itself: its sub-agents do.")
      : h("div.beside", h(CallList, { calls, open }), open ? callView(run, open) : absent),
  );
}
