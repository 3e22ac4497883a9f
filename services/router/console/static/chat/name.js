// What names a conversation: in the address, in calls to the API, and to a reader.
import { caller, may } from "../caller.js";
import { hrefOf } from "../ui/address.js";

/** @import { Session } from "brood/api" */
/** @typedef {Pick<Session, "key" | "user" | "project" | "userKind">} Addressee What it takes to write to a session. */
/** @typedef {{sessionKey: string, user: string, project: string}} SessionName A run is one too. */

/**
 * The conversation is in the path, as #/chat/PROJECT/KEY/USER, which leaves the query to the filters of the list.
 * @param {SessionName} name
 * @param {import("../ui/address.js").Query} query
 */
export function chatHref({ project, sessionKey, user }, query = {}) {
  return hrefOf(["chat", project || "default", sessionKey, ...(user ? [user] : [])], query);
}

/**
 * @param {string[]} args
 * @returns {SessionName | undefined}
 */
export const nameInAddress = ([project = "", sessionKey, user = ""]) =>
  sessionKey ? { sessionKey, user, project } : undefined;

/**
 * @param {Addressee} session
 * @returns {SessionName}
 */
export const nameOf = ({ key, user, project }) => ({ sessionKey: key, user, project });

/**
 * A session's key without the agent that it starts with.
 * @param {string} key
 */
export const shortKey = (key) => key.replace(/^agent:[^:]+:/, "");

/**
 * Whether a message from the caller would land in a session. One for a person in a chat, or for another project,
 * would start a namesake of it instead.
 * @param {Addressee} session
 */
export function maySendTo({ project, user, userKind }) {
  const canBeNamed = user === "" || userKind === "named";
  return may("Send") && project === caller().project && (canBeNamed || Boolean(caller().key?.user));
}
