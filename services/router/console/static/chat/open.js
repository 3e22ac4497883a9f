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
import { useMemo, useRef, useState } from "../vendor/hooks.js";
import { Composer } from "./composer.js";
import { Conversation } from "./conversation.js";
import { useListQuery } from "./list.js";
import { Log, workingRun } from "./log.js";
import { chatHref, maySendTo, nameOf, shortKey } from "./name.js";
import { stopButton } from "./turn.js";

/** @import { Session } from "brood/api" */
/** @import { Child } from "../ui/h.js" */
/** @import { Addressee, SessionName } from "./name.js" */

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

/** @param {Addressee} session */
function whyNoComposer(session) {
  if (!may("Send")) return "This key can read, but not send.";
  return `This conversation belongs to ${ownerOf(session)}, for whom you cannot write from here.`;
}

/**
 * @param {Addressee} session
 * @param {import("brood/api").Run | undefined} working
 * @param {() => void} onSent
 */
function composerOf(session, working, onSent) {
  const stop = working && stopButton(working, "Stop", "danger");
  if (!maySendTo(session)) return h("div.heading.no-composer", h("p.muted", whyNoComposer(session)), stop);
  const draftName = `chat.${chatHref(nameOf(session))}`;
  const destination = () => ({ sessionKey: session.key, user: session.user });
  return h(Composer, { draftName, destination, onSent, beside: stop });
}

/**
 * @param {object} props
 * @param {SessionName} props.name
 * @param {boolean} props.isJustStarted by this page. Its composer is then there at once, so that typing can go on.
 * @param {Child} props.back
 */
export function OpenConversation({ name, isJustStarted, back }) {
  const conversation = useMemo(() => new Conversation(name), []);
  const loaded = useLoad((signal) => conversation.readNewer(signal), [], { everyMs: READ_EVERY_MS });
  const known = useShared(conversation.known);
  const [sentCount, setSentCount] = useState(0);
  useTitle(shortKey(name.sessionKey));

  const { session } = known;
  const started = { key: name.sessionKey, user: name.user, project: name.project, userKind: "named" };
  // If the session is deleted from elsewhere, its composer stays with what was typed.
  const lastSeen = useRef(isJustStarted ? started : undefined);
  lastSeen.current = session ?? lastSeen.current;

  const about = session && `With ${ownerOf(session)} · ${shortKey(session.key)}`;
  const title = h("div.lines", h("h2", session?.agentId ?? "Conversation"), h("small", about));
  const gone = loaded.loadedAt && empty("There is no such conversation", "It may have been deleted.");
  const countSent = () => setSentCount((count) => count + 1);
  return [
    h("div.heading.chat-head", back, title, session && h(SessionActions, { session })),
    loadProblem(loaded),
    session ? h(Log, { conversation, session, known, sentCount }) : h("div.chat-start", gone),
    lastSeen.current && composerOf(lastSeen.current, workingRun(known), countSent),
  ];
}
