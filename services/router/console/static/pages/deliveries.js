import { get, post } from "../api.js";
import { may } from "../caller.js";
import { plural, word } from "../format.js";
import { ActionButton } from "../ui/action.js";
import { useFilter } from "../ui/address.js";
import { ConfirmButton } from "../ui/dialog.js";
import { FilterMenu } from "../ui/form.js";
import { h } from "../ui/h.js";
import { pagedList, usePaged } from "../ui/paged.js";
import { badge, empty, Page, runLink, when } from "../ui/parts.js";
import { lines, table } from "../ui/table.js";
import { toast } from "../ui/toast.js";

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

async function resendAll() {
  let resent = 0;
  let pageToken = "";
  do {
    const page = await post("/v1/deliveries/resend-all", { pageToken });
    resent += page.deliveries.length;
    pageToken = page.nextPageToken;
  } while (pageToken);
  toast(`Sending ${plural(resent, "delivery", "deliveries")} again.`);
}

/** @param {boolean} disabled */
const resendAllButton = (disabled) =>
  h(
    ConfirmButton,
    {
      label: "Resend all",
      subject: "",
      question: "Resend all that was given up?",
      act: resendAll,
      isMild: true,
      disabled,
    },
    h("p", "Every delivery that was given up is sent again, oldest first. That includes those on other pages."),
  );

/** @param {Delivery} delivery */
function summaryOf({ event, runId, runTitle, text, destination, lastError, state }) {
  const about = runId ? runLink(runId, runTitle || undefined) : text.slice(0, 200);
  const title = h("span", h("strong", event.replaceAll("_", " ")), about && " · ", about);
  return lines(title, `to ${destination}`, state !== "DELIVERY_STATE_DELIVERED" && lastError);
}

/** @type {import("../ui/table.js").Column<Delivery>[]} */
const columns = [
  ["State", ({ state }) => badge(tones[state] ?? "error", word(state)), "state"],
  ["Event", summaryOf, "wide"],
  ["Tries", ({ attempts }) => attempts, "num"],
  ["Made", ({ createdAt }) => when(createdAt), "num"],
  ["Next try", ({ state, nextTryAt }) => state === "DELIVERY_STATE_PENDING" && nextTryAt && when(nextTryAt), "num"],
  ["Actions", (delivery) => isGivenUp(delivery) && may("Resend") && resendButton(delivery), "buttons"],
];

export function DeliveriesPage() {
  const all = useFilter("show") === "all";
  const list = usePaged(
    (page, signal) => get("/v1/deliveries", { ...page, all }, signal),
    (answer) => answer.deliveries,
    [all],
  );
  const isOnlyPage = list.tokens.length === 0 && !list.nextToken;
  const hasNoneGivenUp = isOnlyPage && !list.items?.some(isGivenUp);
  const tools = [
    h(FilterMenu, { name: "show", label: "Which deliveries", choices }),
    may("ResendAll") && resendAllButton(hasNoneGivenUp),
  ];
  const none = empty("Nothing is undelivered", "What could not reach its webhook or chat appears here.");
  return h(
    Page,
    { title: "Deliveries", about: "Results and events on their way to webhooks and chats.", tools },
    pagedList(list, (deliveries) => table(columns, deliveries, ({ id }) => id), none),
  );
}
