// The request that a call sent: laid out for reading, as it was sent, or as a file.
import { get } from "../api.js";
import { plural, shortId, size } from "../format.js";
import { tabs } from "../tree/tabs.js";
import { go, hrefWith, useFilter } from "../ui/address.js";
import { h } from "../ui/h.js";
import { loadProblem, useLoad } from "../ui/load.js";
import { save } from "../ui/save.js";
import { useMemo } from "../vendor/hooks.js";
import { readable } from "./readable.js";

/** A browser takes seconds to lay out much more. */
const MOST_RAW_CHARACTERS = 300_000;

/** @param {string} body */
function raw(body) {
  const cut = `These are its first ${plural(MOST_RAW_CHARACTERS, "character")}. The download has all.`;
  return [
    body.length > MOST_RAW_CHARACTERS && h("p.warning", cut),
    h("pre.code.raw", body.slice(0, MOST_RAW_CHARACTERS)),
  ];
}

/** @param {{runId: string, number: number}} props */
export function SentRequest({ runId, number }) {
  /** @param {AbortSignal} signal */
  async function load(signal) {
    const { body } = await get("/v1/runs/{id}/calls/{number}/request", { id: runId, number }, signal);
    return { body, file: new Blob([body], { type: "application/json" }) };
  }
  const loaded = useLoad(load, [runId, number], { everyMs: 0 });
  const { body, file } = loaded.value ?? {};
  const view = useFilter("view") === "raw" ? "raw" : "readable";
  const content = useMemo(() => body && (view === "raw" ? raw(body) : readable(body)), [body, view]);
  const controls = file && [
    tabs({ readable: "Readable", raw: "Raw" }, view, (name) => go(hrefWith({ view: name }), { replace: true })),
    h("button", { onClick: () => save(file, `${shortId(runId)}-call-${number}.json`) }, "Download"),
  ];
  return h(
    "section.card.form.request",
    h("div.heading", h("h2", "Request ", h("span.muted", file && size(file.size))), controls),
    loadProblem(loaded),
    content,
  );
}
