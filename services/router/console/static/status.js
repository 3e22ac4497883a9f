// Whether the services behind the router are there. The frame keeps asking, and any page can warn.
import { get, now } from "./api.js";
import { shortTime } from "./format.js";
import { h } from "./ui/h.js";
import { useLoad } from "./ui/load.js";
import { Shared, useShared } from "./ui/shared.js";
import { useEffect, useMemo } from "./vendor/hooks.js";

/** It is absent while the router itself does not answer, which each page reports. */
const status = new Shared(/** @type {import("brood/api").GetStatusResponse | undefined} */ (undefined));

export function useStatusKeeper() {
  const loaded = useLoad((signal) => get("/v1/status", {}, signal), []);
  useEffect(() => {
    status.value = loaded.problem ? undefined : loaded.value;
  }, [loaded]);
}

/** @type {(what: string, consequence: string) => import("./ui/h.js").Child} */
const warning = (what, consequence) => h("p.warning", { role: "alert" }, h("strong", what), " ", consequence);

export function SchedulerWarning() {
  const isAway = useShared(status)?.schedulerAnswers === false;
  const noticedAt = useMemo(now, [isAway]);
  if (!isAway) return null;
  return warning(
    `No scheduler has answered since ${shortTime(noticedAt)} or earlier.`,
    "Runs stand still, and none can be started, stopped or approved, until one does.",
  );
}

/** For the pages of what the heartbeat service starts. */
export function ScheduleWarning() {
  const found = useShared(status);
  if (!found) return null;
  if (!found.heartbeatAnswers) {
    return warning("No heartbeat service answers.", "No job or heartbeat starts without one: brood serve heartbeat");
  }
  return !found.cronEnabled && warning("Jobs are switched off.", "None starts while cron.enabled is false.");
}
