import { get, post } from "../api.js";
import { may } from "../caller.js";
import { word } from "../format.js";
import { ActionButton } from "../ui/action.js";
import { useFilter } from "../ui/address.js";
import { FilterMenu } from "../ui/form.js";
import { h } from "../ui/h.js";
import { pagedList, usePaged } from "../ui/paged.js";
import { badge, empty, Page, runLink, when } from "../ui/parts.js";
import { lines, table } from "../ui/table.js";

/** @import { Delivery, DeliveryState } from "brood/api" */

/** @type {Partial<Record<DeliveryState, string>>} A delivery in any other state was given up. */
const tones = { DELIVERY_STATE_PENDING: "waiting", DELIVERY_STATE_DELIVERED: "ok" };

/** @type {import("../ui/form.js").Choice[]} */
const choices = [
  ["", "Pending or given up"],
  ["all", "All"],
];

/** @param {Delivery} delivery */
const isGivenUp = ({ state }) => !(state in tones);

/** @param {Delivery} delivery */
function resendButton({ id }) {
  const act = () => post("/v1/deliveries/resend", { id });
  return h(ActionButton, { label: "Resend", subject: id, act, done: "Sending it again." });
}

/** @type {import("../ui/table.js").Column<Delivery>[]} */
const columns = [
  ["State", ({ state }) => badge(tones[state] ?? "error", word(state)), "state"],
  ["Delivery", ({ destination, lastError }) => lines(h("span", destination), lastError), "wide"],
  ["Run", ({ runId }) => runId && runLink(runId)],
  ["Tries", ({ attempts }) => attempts, "num"],
  ["Made", ({ createdAt }) => when(createdAt), "num"],
  ["Actions", (delivery) => isGivenUp(delivery) && may("Resend") && resendButton(delivery), "buttons"],
];

export function DeliveriesPage() {
  const all = useFilter("show") === "all";
  const list = usePaged(
    (page, signal) => get("/v1/deliveries", { ...page, all }, signal),
    (answer) => answer.deliveries,
    [all],
  );
  const tools = [h(FilterMenu, { name: "show", label: "Which deliveries", choices })];
  const none = empty("Nothing is undelivered", "What could not reach its webhook or chat appears here.");
  return h(
    Page,
    { title: "Deliveries", about: "Results and events on their way to webhooks and chats.", tools },
    pagedList(list, (deliveries) => table(columns, deliveries, ({ id }) => id), none),
  );
}
