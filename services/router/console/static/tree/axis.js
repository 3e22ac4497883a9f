// The time axis that all rows share.
import { now } from "../api.js";
import { endedTime, roundDuration } from "../format.js";
import { h } from "../ui/h.js";

const MARKS = 5;
const STEP_SECONDS = [
  0.005, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 3, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600,
];
const STEPS = STEP_SECONDS.map((seconds) => seconds * 1000);
const DAY = 86400_000;

/**
 * The axis's length and the time between its marks, in milliseconds, and those marks.
 * @param {import("./model.js").Tree} tree
 */
export function axisOf({ root, start }) {
  const age = Math.max(1, endedTime(root.run, now()) - start);
  const step = STEPS.find((step) => step * (MARKS + 1) >= age) ?? Math.ceil(age / MARKS / DAY) * DAY;
  const span = root.run.endedAt ? age : (Math.floor(age / step) + 1) * step;
  // A mark close to the end would have no room for its label.
  const marks = Array.from({ length: Math.ceil(span / step - 0.4) }, (_, i) =>
    h("span", { style: { "--from": i * step } }, i ? roundDuration(i * step) : "0"),
  );
  return { span, step, marks };
}
