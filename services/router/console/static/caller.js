// Who is signed in, and what they may do. No page is drawn until that is known, and all are drawn anew if it changes.
import { get, required } from "./api.js";

/** @type {import("brood/api").GetCallerResponse | undefined} */
let known;

/** @param {AbortSignal} signal */
export async function loadCaller(signal) {
  known = await get("/v1/caller", {}, signal);
  return known;
}

export const caller = () => required(known);

export const isAdmin = () => caller().role === "KEY_ROLE_ADMIN";

/**
 * Whether the server lets the caller make a call. Show a page or a button only if it does.
 * @param {import("brood/api").Method} method
 */
export const may = (method) => caller().methods.includes(method);
