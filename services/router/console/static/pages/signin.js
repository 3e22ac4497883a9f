import { messageOf } from "../api.js";
import { HOME } from "../pages.js";
import { signIn } from "../pass.js";
import { go, hrefOf, useAddress } from "../ui/address.js";
import { binding, field, Form } from "../ui/form.js";
import { h } from "../ui/h.js";
import { useTitle } from "../ui/parts.js";
import { useLayoutEffect, useRef, useState } from "../vendor/hooks.js";

/** Follows a link of the form #/sign-in/CODE. A browser that has a pass goes on with it if the code is refused. */
export function useSignInLink() {
  const { page, args } = useAddress();
  const isLink = page === "sign-in";
  const [link, setLink] = useState({ isPending: false, problem: "" });
  useLayoutEffect(() => {
    if (!isLink) return;
    const [code] = args;
    go(hrefOf([HOME]), { replace: true }); // the code leaves the address bar
    if (!code) return;
    setLink({ isPending: true, problem: "" });
    signIn(code).then(
      () => setLink({ isPending: false, problem: "" }),
      (error) => setLink({ isPending: false, problem: messageOf(error) }),
    );
  }, [isLink]);
  return { ...link, isPending: isLink || link.isPending };
}

/**
 * The address stays as it is, so signing in leads to the page that was asked for.
 * @param {{reason: string, linkProblem: string}} props reason says why the last sign-in ended
 */
export function SignInPage({ reason, linkProblem }) {
  const [secret, setSecret] = useState("");
  const ref = useRef(/** @type {HTMLInputElement | null} */ (null));
  useTitle("Sign in");
  useLayoutEffect(() => ref.current?.focus(), []);
  const bound = binding("token", secret, setSecret);
  return h(
    "main",
    h(
      Form,
      { class: "card form narrow", label: "Sign in", subject: "", act: () => signIn(secret) },
      h("img", { src: "/console/icon.svg", alt: "", width: 32, height: 32 }),
      h("h1", "Sign in to brood"),
      reason && h("p.warning", { role: "status" }, reason),
      !reason && linkProblem && h("p.problem", { role: "alert" }, linkProblem),
      h("p.muted", "Run ", h("code", "brood console"), " for a link that signs you in, or paste a secret here."),
      field("API token or key", h("input", { ...bound, ref, type: "password", required: true, autocomplete: "off" })),
    ),
  );
}
