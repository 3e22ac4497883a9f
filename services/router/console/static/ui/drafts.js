// What a person has typed and not sent. It is stored as it is typed, apart for each key, until that key signs out.
import { caller } from "../caller.js";
import { Shared, useShared } from "./shared.js";

/** @type {Map<string, Shared<string | null>>} Each draft that this tab has used, as JSON, by its name in storage. */
const drafts = new Map();

const ownPrefix = () => `brood.draft.${caller().key?.id ?? "token"}.`;

/** @param {string} storedName */
function draftOf(storedName) {
  const draft = drafts.get(storedName) ?? new Shared(localStorage.getItem(storedName));
  drafts.set(storedName, draft);
  return draft;
}

/**
 * @param {string} storedName
 * @param {string | null} json null removes it
 */
function store(storedName, json) {
  draftOf(storedName).value = json;
  try {
    if (json === null) localStorage.removeItem(storedName);
    else localStorage.setItem(storedName, json);
  } catch {
    // Storage is full, so this draft lasts only as long as the tab.
  }
}

// Another tab has changed a draft.
addEventListener("storage", ({ key, newValue }) => {
  const draft = drafts.get(key ?? "");
  if (draft) draft.value = newValue;
});

/**
 * Like useState, for a value that JSON can hold and that is no secret.
 * Call sent once the value has been accepted. It drops the draft, unless more was typed meanwhile.
 * @template T
 * @param {string} name what the draft is for, such as `steer.${runId}`
 * @param {T} initial
 * @returns {[value: T, set: (value: T) => void, sent: () => void]}
 */
export function useDraft(name, initial) {
  const storedName = ownPrefix() + name;
  const draft = draftOf(storedName);
  const json = useShared(draft);

  /** @param {T} value */
  function set(value) {
    const changed = JSON.stringify(value);
    store(storedName, changed === JSON.stringify(initial) ? null : changed);
  }

  function sent() {
    if (draft.value === json) store(storedName, null);
  }

  return [json === null ? initial : JSON.parse(json), set, sent];
}

/** Drops the drafts of whoever is signed in. */
export function dropDrafts() {
  const names = [...drafts.keys(), ...Object.keys(localStorage)];
  for (const name of names) {
    if (name.startsWith(ownPrefix())) store(name, null);
  }
}
