// One open conversation: its heading, its messages and its composer.
import { post } from "../api.js";
import { may } from "../caller.js";
import { ownerOf } from "../format.js";
import { go, hrefOf } from "../ui/address.js";
import { ConfirmButton } from "../ui/dialog.js";
import { h } from "../ui/h.js";
import { loadProblem, useLoad } from "../ui/load.js";
import { empty, useTitle } from "../ui/parts.js";
import { useShared } from "../ui/shared.js";
import { useMemo, useState } from "../vendor/hooks.js";
import { Composer } from "./composer.js";
import { Conversation } from "./conversation.js";
import { useListQuery } from "./list.js";
import { Log, workingRun } from "./log.js";
import { chatHref, maySendTo, nameOf, shortKey } from "./name.js";
import { stopButton } from "./turn.js";

/** @import { Session } from "brood/api" */
/** @import { Child } from "../ui/h.js" */
/** @import { SessionName } from "./name.js" */

const READ_EVERY_MS = 1000;

/** @param {{session: Session}} props */
function SessionActions({ session }) {
  const query = useListQuery();
  const name = nameOf(session);
  const subject = chatHref(name);
  const which = h("p", `This is ${shortKey(session.key)}, between ${session.agentId} and ${ownerOf(session)}.`);
  const reset = () => post("/v1/sessions/reset", name);
  async function remove() {
    await post("/v1/sessions/delete", name);
    go(hrefOf(["chat"], query), { replace: true });
  }
  return [
    may("ResetSession") &&
      h(
        ConfirmButton,
        { label: "Reset", subject, question: "Reset this conversation?", act: reset, done: "Reset.", isMild: true },
        which,
        h("p", "Its runs are stopped, and the agent forgets it. The messages stay for you to read."),
      ),
    may("DeleteSession") &&
      h(
        ConfirmButton,
        { label: "Delete", subject, question: "Delete this conversation?", act: remove, done: "Deleted." },
        which,
        h("p", "Its runs are stopped, and its messages are removed for good. Its files stay, as do its trees."),
      ),
  ];
}

/** @param {Session} session */
function whyNoComposer(session) {
  if (!may("Send")) return "This key can read, but not send.";
  return `This conversation belongs to ${ownerOf(session)}, for whom you cannot write from here.`;
}

/** @param {{name: SessionName, back: Child}} props */
export function OpenConversation({ name, back }) {
  const conversation = useMemo(() => new Conversation(name), []);
  const loaded = useLoad((signal) => conversation.readNewer(signal), [], { everyMs: READ_EVERY_MS });
  const known = useShared(conversation.known);
  const [sentCount, setSentCount] = useState(0);
  useTitle(shortKey(name.sessionKey));

  const { session } = known;
  const about = session && `With ${ownerOf(session)} · ${shortKey(session.key)}`;
  const title = h("div.lines", h("h2", session?.agentId ?? "Conversation"), h("small", about || "\u00a0"));
  const heading = h("div.heading.chat-head", back, title, session && h(SessionActions, { session }));
  if (!session) {
    const gone = loaded.loadedAt && empty("There is no such conversation", "It may have been deleted.");
    return [heading, loadProblem(loaded), h("div.chat-start", gone)];
  }

  const working = workingRun(known);
  const stop = working && stopButton(working, "Stop", "danger");
  const composer = h(Composer, {
    draftName: `chat.${chatHref(nameOf(session))}`,
    destination: () => ({ sessionKey: session.key, user: session.user }),
    onSent: () => setSentCount((count) => count + 1),
    beside: stop,
  });
  return [
    heading,
    loadProblem(loaded),
    h(Log, { conversation, session, known, sentCount }),
    maySendTo(session) ? composer : h("div.heading.no-composer", h("p.muted", whyNoComposer(session)), stop),
  ];
}
