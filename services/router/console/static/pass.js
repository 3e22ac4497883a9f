// The pass that stands in for the token or a key. It is kept in storage, which belongs to one origin: a cookie would
// also go to every other port of this host.
import { Shared } from "./ui/shared.js";

const STORED_NAME = "brood.pass";

/** The pass, or "" with the reason why the last one ended. */
export const signedIn = new Shared({ pass: localStorage.getItem(STORED_NAME) ?? "", reason: "" });

// Another tab has signed in or out.
addEventListener("storage", ({ key, newValue }) => {
  if (key === STORED_NAME) signedIn.value = { pass: newValue ?? "", reason: "The sign-in ended in another tab." };
});

/**
 * Forgets a pass that no longer works, unless another has taken its place.
 * @param {string} pass
 * @param {string} reason
 */
export function forgetPass(pass, reason) {
  if (!pass || pass !== signedIn.value.pass) return;
  localStorage.removeItem(STORED_NAME);
  signedIn.value = { pass: "", reason };
}

/** @param {string} secret a link's code, the API token or a key. It is not kept. */
export async function signIn(secret) {
  const request = { method: "POST", body: new URLSearchParams({ secret }) };
  const response = await fetch("/console/sign-in", request).catch(() => null);
  if (!response) throw new Error("Cannot reach brood.");
  const text = await response.text();
  if (!response.ok) throw new Error(text);
  localStorage.setItem(STORED_NAME, text);
  signedIn.value = { pass: text, reason: "" };
}

/** Voids the pass on the server. The browser keeps it if that fails, so that it can try again. */
export async function signOut() {
  const { pass } = signedIn.value;
  const request = { method: "POST", headers: { Authorization: `Bearer ${pass}` } };
  const response = await fetch("/console/sign-out", request).catch(() => null);
  const isVoid = response?.ok || response?.status === 401;
  if (!isVoid) throw new Error("Cannot reach brood, so you are still signed in.");
  forgetPass(pass, "You have signed out.");
}
