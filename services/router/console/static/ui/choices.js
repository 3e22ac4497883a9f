// Choices that several pages offer.
import { get } from "../api.js";
import { isAdmin } from "../caller.js";
import { FilterText } from "./form.js";
import { h } from "./h.js";
import { useLoad } from "./load.js";

/** @import { Choice } from "./form.js" */

/** The agents that the caller may use, with the default first. There are none until they are known. */
export function useAgentChoices() {
  const agents = useLoad((signal) => get("/v1/agents", {}, signal), [], { everyMs: 0 }).value?.agents ?? [];
  const defaultFirst = agents.toSorted((a, b) => Number(b.isDefault) - Number(a.isDefault));
  return defaultFirst.map(({ id, name }) => /** @type {Choice} */ ([id, name || id]));
}

/** The filter "project", for an admin. Any other key has only its own. */
export const projectFilter = () => isAdmin() && h(FilterText, { name: "project", label: "Project" });
