// State that belongs to no one component.
import { useLayoutEffect, useState } from "../vendor/hooks.js";

/** @template T */
export class Shared {
  #value;
  /** @type {Set<() => void>} */
  #listeners = new Set();

  /** @param {T} value */
  constructor(value) {
    this.#value = value;
  }

  get value() {
    return this.#value;
  }

  set value(value) {
    this.#value = value;
    for (const listener of this.#listeners) listener();
  }

  /**
   * Calls listener after each change, and returns the function that stops that.
   * @param {() => void} listener
   */
  listen(listener) {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }
}

/**
 * Returns a shared value, and draws the component again when it changes.
 * @template T
 * @param {Shared<T>} shared
 */
export function useShared(shared) {
  const [, setDrawn] = useState(shared.value);
  useLayoutEffect(() => {
    setDrawn(shared.value);
    return shared.listen(() => setDrawn(shared.value));
  }, [shared]);
  return shared.value;
}
