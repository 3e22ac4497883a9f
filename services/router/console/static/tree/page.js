// One tree, live. Changes pile up in the model and are drawn once a frame.
import { get, messageOf, required, watch } from "../api.js";
import { h, problemLine } from "./dom.js";
import { titleOf, toneOf } from "../format.js";
import { h as describe } from "../ui/h.js";
import { empty } from "../ui/parts.js";
import { QuestionCard } from "../ui/question.js";
import { useEffect, useRef, useState } from "../vendor/hooks.js";
import { render } from "../vendor/preact.js";
import { Tree } from "./model.js";
import { runPanel } from "./panel.js";
import { Summary } from "./summary.js";
import { Timeline } from "./timeline.js";

const CLOCK_MS = 100;
/** A tree of this many runs leaves more room for its reply. */
const SMALL_TREE = 6;

/**
 * @param {string} id
 * @param {AbortSignal} signal
 */
async function loadRun(id, signal) {
  const { run } = await get("/v1/runs/{id}", { id }, signal);
  return required(run);
}

/** @param {Timeline} timeline */
function toolbar(timeline) {
  const states = ["queued", "running", "waiting"];
  const legend = states.map((state) => h("span", h("span.track", h("i", { class: state })), state));
  const foldButton = h("button", { onclick: () => timeline.foldAll() }, "Fold or unfold all");
  return h("div.actions.toolbar", foldButton, h("span.legend", legend));
}

/**
 * @param {HTMLElement} main
 * @param {AbortSignal} signal
 * @param {string} id any run of the tree; one below the root opens in the panel
 */
async function fillTreePage(main, signal, id) {
  const named = await loadRun(id, signal);
  const tree = new Tree(named.parentRunId ? await loadRun(named.rootRunId, signal) : named);
  const summary = new Summary(toggleTone);
  const timeline = new Timeline(tree, openPanel);
  const questions = h("div.stack");
  /** The run to open as soon as the stream has brought it. */
  let idToOpen = named.parentRunId ? named.id : "";
  /** @type {ReturnType<typeof runPanel> | undefined} */
  let panel;
  let chosenTone = "";
  let pendingFrame = 0;

  main.classList.add("tree");
  main.append(summary.title);
  const report = problemLine(main);
  main.append(summary.overview, questions, summary.reply, toolbar(timeline), timeline.element);
  document.title = `${titleOf(tree.root.run).slice(0, 60)} · brood`;

  /** @param {string} tone */
  function toggleTone(tone) {
    chosenTone = chosenTone === tone ? "" : tone;
    timeline.filter(chosenTone ? (run) => toneOf(run) === chosenTone : undefined);
    drawSoon();
  }

  /** @param {import("./model.js").Branch} branch */
  function openPanel(branch) {
    panel?.remove();
    panel = runPanel(branch, signal, closePanel);
    main.append(panel.element);
    panel.element.focus();
    timeline.select(branch);
    history.replaceState(null, "", `#/trees/${branch.run.id}`);
  }

  function closePanel() {
    panel?.remove();
    panel = undefined;
    timeline.select();
    history.replaceState(null, "", `#/trees/${tree.root.run.id}`);
  }

  function drawQuestions() {
    const calls = tree.root.run.pendingCalls.filter((call) => call.question);
    const cards = calls.map((call) => describe(QuestionCard, { key: call.id, call }));
    render(cards, questions);
    questions.hidden = calls.length === 0;
  }

  function removeCards() {
    panel?.remove();
    render(null, questions);
  }

  function draw() {
    pendingFrame = 0;
    if (signal.aborted) return;
    timeline.update(tree.changed);
    timeline.advanceClock();
    if (panel && tree.changed.has(panel.branch)) panel.update();
    if (tree.changed.has(tree.root)) drawQuestions();
    tree.changed.clear();
    summary.draw(tree, chosenTone);
    main.classList.toggle("small", tree.branches.size <= SMALL_TREE);
    const toOpen = tree.branches.get(idToOpen);
    if (toOpen) {
      idToOpen = "";
      openPanel(toOpen);
    }
  }

  function drawSoon() {
    if (!pendingFrame) pendingFrame = requestAnimationFrame(draw);
  }

  /** @param {import("brood/api").WatchResponse} event */
  function apply(event) {
    tree.apply(event);
    drawSoon();
  }

  /** @param {KeyboardEvent} event */
  function closeOnEscape(event) {
    if (event.key === "Escape") closePanel();
  }

  addEventListener("keydown", closeOnEscape, { signal });
  signal.addEventListener("abort", removeCards);
  draw();
  const clock = setInterval(drawSoon, CLOCK_MS);
  try {
    await watch(tree.root.run.id, signal, apply, report);
  } finally {
    clearInterval(clock);
  }
}

/** @param {{id: string}} props */
export function TreePage({ id }) {
  const ref = useRef(/** @type {HTMLElement | null} */ (null));
  const [problem, setProblem] = useState("");
  useEffect(() => {
    const leaving = new AbortController();
    fillTreePage(required(ref.current), leaving.signal, id).catch((error) => setProblem(messageOf(error)));
    return () => leaving.abort();
  }, [id]);
  if (problem) return describe("main", { key: "problem" }, empty("This page cannot be shown", problem));
  return describe("main", { ref });
}
