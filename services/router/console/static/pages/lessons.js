import { get, post } from "../api.js";
import { ownerOf, word } from "../format.js";
import { ActionButton } from "../ui/action.js";
import { useFilter } from "../ui/address.js";
import { FilterMenu } from "../ui/form.js";
import { h } from "../ui/h.js";
import { pagedList, usePaged } from "../ui/paged.js";
import { empty, facts, Page, runLink, spelledOut, when } from "../ui/parts.js";
import { toast } from "../ui/toast.js";

/** @import { Lesson, LessonKind, LessonState } from "brood/api" */

/** @type {Record<LessonKind, string>} */
const titles = {
  LESSON_KIND_UNSPECIFIED: "A lesson",
  LESSON_KIND_INSTRUCTIONS: "A change to the instructions",
  LESSON_KIND_NEW_SKILL: "A new skill",
  LESSON_KIND_SKILL: "A change to a skill",
  LESSON_KIND_WORKFLOW: "A reminder for a workflow's loop",
};

/** @type {LessonState[]} */
const decidedStates = ["LESSON_STATE_ACCEPTED", "LESSON_STATE_REFUSED", "LESSON_STATE_REVERTED"];

/** @type {import("../ui/form.js").Choice[]} */
const stateChoices = [
  ["", "Proposed"],
  ["accepted", "Accepted"],
  ["refused", "Refused"],
  ["reverted", "Reverted"],
];

/**
 * @param {Lesson} lesson
 * @param {string} label
 * @param {LessonState} state
 * @param {import("../ui/action.js").Look} [look]
 */
function decisionButton({ id, subject, conflict }, label, state, look) {
  async function act() {
    const { wasGone } = await post("/v1/lessons/{id}", { id, state });
    toast(wasGone ? `Its text was no longer in ${subject}, which is unchanged.` : `The lesson is ${word(state)}.`);
  }
  const disabled = state === "LESSON_STATE_ACCEPTED" && conflict !== "";
  return h(ActionButton, { label, subject: id, act, look, disabled });
}

/** @param {Lesson} lesson */
function buttonsOf(lesson) {
  if (lesson.state === "LESSON_STATE_ACCEPTED") {
    return decisionButton(lesson, "Revert", "LESSON_STATE_REVERTED", "danger");
  }
  return (
    lesson.state === "LESSON_STATE_PROPOSED" && [
      decisionButton(lesson, "Accept", "LESSON_STATE_ACCEPTED", "primary"),
      decisionButton(lesson, "Refuse", "LESSON_STATE_REFUSED"),
    ]
  );
}

/** @param {string} diff a unified one, whose first two lines name the file */
function diffView(diff) {
  const lines = diff.trimEnd().split("\n").slice(2);
  const rows = lines.map((line) => h("div", { "data-mark": line[0] }, spelledOut(line)));
  return h("div.diff", rows);
}

/** @param {Lesson} lesson */
function card(lesson) {
  const about = facts({
    Agent: lesson.agentId,
    Changes: lesson.subject,
    "From the run": runLink(lesson.runId),
    "Which worked for": ownerOf(lesson),
    Proposed: when(lesson.createdAt),
    Why: lesson.reason,
  });
  return h(
    "article.card.lesson",
    { key: lesson.id },
    h("h2", titles[lesson.kind]),
    about,
    diffView(lesson.diff),
    lesson.conflict && h("p.warning", `It cannot be accepted now: ${lesson.conflict}.`),
    h("div.actions", buttonsOf(lesson)),
  );
}

export function LessonsPage() {
  const chosen = useFilter("state");
  const state = decidedStates.find((each) => word(each) === chosen) ?? "LESSON_STATE_PROPOSED";
  const list = usePaged(
    (page, signal) => get("/v1/lessons", { ...page, state }, signal),
    (answer) => answer.lessons,
    [state],
  );
  const tools = h(FilterMenu, { name: "state", label: "State", choices: stateChoices });
  const about = "What agents and workflows would keep. One that you accept reaches every user's runs.";
  const none = empty(`No lesson is ${word(state)}`, "An agent with learning.enabled can propose them.");
  return h(
    Page,
    { title: "Lessons", about, tools, class: "reading" },
    pagedList(list, (lessons) => lessons.map(card), none),
  );
}
