// The panel beside the timeline: one run's facts, controls, transcript, phases and files.
import { cost, plural, shortId, titleOf, tokens } from "../format.js";
import { go, hrefWith, useFilter } from "../ui/address.js";
import { h } from "../ui/h.js";
import { facts, runLink } from "../ui/parts.js";
import { useLayoutEffect, useRef } from "../vendor/hooks.js";
import { inspectLink, SteerForm, stopOrRetry } from "./controls.js";
import { madeFiles } from "./files.js";
import { PhaseList } from "./phases.js";
import { stateBadge } from "./state.js";
import { tabs } from "./tabs.js";
import { Transcript } from "./transcript.js";

/** @import { PendingCall, Run } from "brood/api" */

/** @param {Run} run */
function factsOf(run) {
  const { usage } = run;
  const calls = usage?.modelCalls ?? 0;
  const metadata = Object.entries(run.metadata).map(([key, value]) => `${key}=${value}`);
  return facts({
    Run: [shortId(run.id), run.agentId, run.model].filter(Boolean).join(" · "),
    Session: run.sessionKey,
    Used: usage && [`${tokens(usage)} tokens · ${cost(usage)}`, calls > 0 && ` · ${plural(calls, "call")}`],
    Metadata: metadata.join(", "),
    Retries: run.retryOf && runLink(run.retryOf),
    "Forked from": run.forkOf && runLink(run.forkOf),
  });
}

/**
 * @param {object} props
 * @param {import("./model.js").Branch} props.branch
 * @param {PendingCall[]} props.questions those that it has asked
 * @param {() => void} props.close
 */
export function RunPanel({ branch, questions, close }) {
  const { run } = branch;
  const ref = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => ref.current?.focus({ preventScroll: true }), []);
  useLayoutEffect(() => {
    /** @param {KeyboardEvent} event */
    function closeOnEscape({ key, isComposing }) {
      if (key === "Escape" && !isComposing) close();
    }
    addEventListener("keydown", closeOnEscape);
    return () => removeEventListener("keydown", closeOnEscape);
  }, [close]);

  const views = { transcript: "Transcript", phases: "Phases", ...(run.files.length ? { files: "Files" } : {}) };
  const asked = useFilter("view");
  const view = Object.hasOwn(views, asked) ? asked : "transcript";
  const region = { key: view, tabIndex: 0, role: /** @type {const} */ ("region"), "aria-label": view };
  return h(
    "aside.card.panel",
    { ref, tabIndex: -1, "aria-label": "Run" },
    h(
      "header",
      stateBadge(run),
      h("h2.clip", { title: run.task }, titleOf(run)),
      stopOrRetry(run),
      h("button.quiet", { "aria-label": "Close", onClick: close }, "✕"),
    ),
    factsOf(run),
    h(
      "div.actions.views",
      tabs(views, view, (name) => go(hrefWith({ view: name }), { replace: true })),
      inspectLink(run),
    ),
    view === "transcript" && h(Transcript, { branch, questions }),
    view === "phases" && h("div.contents", region, h(PhaseList, { run })),
    view === "files" && h("div.contents", region, madeFiles(run)),
    h(SteerForm, { run }),
  );
}
