import { messageOf, signIn, signOut, signedIn } from "../api.js";
import { actionListener, field, h, problemLine } from "../dom.js";

/**
 * Signs in with a link's code. Without one it signs out, and asks for the token.
 * @type {import("../main.js").Page}
 */
export async function signInPage(main, _signal, code) {
  // The code leaves the address bar. Any other page that was asked for stays there.
  if (location.hash.startsWith("#/sign-in")) history.replaceState(null, "", "#/trees");
  const token = h("input", { type: "password", name: "token", required: true, autocomplete: "off" });
  const form = h(
    "form.card.form.narrow",
    { onsubmit: actionListener(() => enter(token.value)) },
    h("h1", "Sign in"),
    h("p.muted", "Run ", h("code", "brood console"), " for a link that signs you in, or paste the API token."),
    field("API token", token),
    h("button.primary", "Sign in"),
  );
  const report = problemLine(form);

  /**
   * A browser that has a pass goes on with it, even if the secret is refused.
   * @param {string} secret
   */
  async function enter(secret) {
    await signIn(secret).catch((error) => report(messageOf(error)));
    if (signedIn()) dispatchEvent(new Event("signedin"));
  }

  if (code) await enter(code);
  else await signOut();
  if (signedIn()) return;
  main.append(form);
  token.focus();
}
