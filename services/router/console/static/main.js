// Starts the console: the sign-in page, or the frame for whoever is signed in.
import { loadCaller } from "./caller.js";
import { Frame } from "./frame.js";
import { SignInPage, useSignInLink } from "./pages/signin.js";
import { signedIn } from "./pass.js";
import { h } from "./ui/h.js";
import { loadProblem, useLoad } from "./ui/load.js";
import { useShared } from "./ui/shared.js";
import { Toast } from "./ui/toast.js";
import { render } from "./vendor/preact.js";

function SignedIn() {
  const loaded = useLoad(loadCaller, [], { everyMs: 0 });
  return loaded.value ? h(Frame, {}) : h("main", loadProblem(loaded));
}

function Console() {
  const { pass, reason } = useShared(signedIn);
  const link = useSignInLink();
  if (link.isPending) return null;
  return pass ? h(SignedIn, { key: pass }) : h(SignInPage, { reason, linkProblem: link.problem });
}

render([h(Console, {}), h(Toast, {})], document.body);
