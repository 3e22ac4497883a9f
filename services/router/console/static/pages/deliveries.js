import { get, post } from "../api.js";
import { button, empty, h, heading, select, toast } from "../dom.js";
import { badge, runLink, when, word } from "../format.js";
import { pagedList, table } from "../list.js";

/** @import { Delivery, DeliveryState } from "brood/api" */

/** @type {Partial<Record<DeliveryState, string>>} A delivery in any other state was given up. */
const tones = { DELIVERY_STATE_PENDING: "waiting", DELIVERY_STATE_DELIVERED: "ok" };

/** @param {Delivery} delivery */
const destinationOf = ({ destination, lastError }) =>
  h("div.lines", h("span", destination), h("small", { title: lastError }, lastError));

/** @type {import("../main.js").Page} */
export function deliveriesPage(main, signal) {
  /** @param {Delivery} delivery */
  function nextTryOf({ id, state, nextTryAt }) {
    if (state in tones) return when(nextTryAt);
    return button("Resend", async () => {
      await post("/v1/deliveries/resend", { id });
      toast("Sending it again.");
      await list.refresh();
    });
  }

  /** @type {import("../list.js").Column<Delivery>[]} */
  const columns = [
    ["State", ({ state }) => badge(tones[state] ?? "error", word(state))],
    ["Destination", destinationOf, "wide"],
    ["Run", ({ runId }) => runId && runLink(runId), "extra"],
    ["Attempts", ({ attempts }) => attempts, "num extra"],
    ["Made", ({ createdAt }) => when(createdAt), "num extra"],
    ["Next try", nextTryOf, "num"],
  ];
  const filter = select("Which deliveries", ["Pending or given up", "All"], () => list.showFirstPage());
  main.append(heading("Deliveries", filter));
  const list = pagedList(main, signal, {
    load: (page) => get("/v1/deliveries", { ...page, all: filter.value === "All" }, signal),
    itemsOf: (answer) => answer.deliveries,
    view: table(columns, (delivery) => delivery.id),
    ifEmpty: empty(
      "Nothing is undelivered",
      "A result that could not reach its webhook or chat appears here, to be sent again.",
    ),
  });
}
