// Buttons that change something. Use a plain button only for one that merely changes what is shown.
import { messageOf } from "../api.js";
import { useRef, useState } from "../vendor/hooks.js";
import { h } from "./h.js";
import { reloadAll } from "./load.js";
import { useSeenGuard } from "./seen.js";
import { toast } from "./toast.js";

/** @typedef {"primary" | "danger" | "quiet"} Look */

/**
 * Runs one action at a time. When one ends, either way, all that is on show is loaded again.
 * @param {(problem: string) => void} report is told why an action failed
 * @returns {[isBusy: boolean, run: (act: () => unknown, done?: string) => Promise<void>]}
 */
export function useAction(report) {
  const isRunning = useRef(false);
  const [isBusy, setBusy] = useState(false);

  /**
   * @param {() => unknown} act
   * @param {string} [done]
   */
  async function run(act, done) {
    if (isRunning.current) return;
    isRunning.current = true;
    setBusy(true);
    try {
      await act();
      if (done) toast(done);
    } catch (error) {
      report(messageOf(error));
    }
    isRunning.current = false;
    setBusy(false);
    reloadAll();
  }

  return [isBusy, run];
}

/**
 * A button that takes only a click that was meant for it; see seen.js.
 * @param {object} props
 * @param {string} props.label
 * @param {string} props.subject names what it acts on, such as an id. It changes if that does.
 * @param {() => unknown} props.act
 * @param {string} [props.done] is shown when act has succeeded
 * @param {Look} [props.look]
 * @param {boolean} [props.disabled]
 */
export function ActionButton({ label, subject, act, done, look, disabled }) {
  const ref = useSeenGuard(`${label} ${subject}`);
  const [isBusy, run] = useAction((problem) => toast(problem, { failed: true }));
  const onClick = () => run(act, done);
  return h("button", { ref, type: "button", class: look, disabled, "aria-busy": isBusy, onClick }, label);
}
