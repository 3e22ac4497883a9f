// A click acts only on what the person has seen.
//
// A guarded button takes no click for a moment after it has appeared, moved or changed its meaning, since that click
// was aimed at something else. Nor does it take the second half of a double click, or a key that is held down.
import { useLayoutEffect, useRef } from "../vendor/hooks.js";
import { toast } from "./toast.js";

/** Nobody notices a change and clicks on it in less time than this. */
const SETTLE_MS = 500;
/** A button that has moved by less is still the one that was aimed at. */
const SLACK_PX = 8;
/** For this long after a turn of the wheel or a swipe, it is the person who moves things. */
const OWN_SCROLL_MS = 300;

/**
 * @typedef {object} Sighting
 * @property {DOMRect} place
 * @property {number} changedAt when it appeared or took on its meaning
 * @property {number} movedAt
 * @property {number} timer
 */

/** @type {Map<Element, Sighting>} */
const guarded = new Map();
let scrolledAt = -Infinity;
let pressedAt = 0;
let pendingFrame = 0;

/**
 * Tells assistive software, and tests, that a button takes no click just now.
 * @param {Element} button
 * @param {Sighting} sighting
 */
function markUnsettled(button, sighting) {
  if (!button.ariaDisabled) button.ariaDisabled = "true";
  clearTimeout(sighting.timer);
  sighting.timer = setTimeout(() => button.removeAttribute("aria-disabled"), SETTLE_MS);
}

function noteMoves() {
  pendingFrame = 0;
  const time = performance.now();
  const measured = [...guarded].map(([button, sighting]) => ({ button, sighting, at: button.getBoundingClientRect() }));
  for (const { button, sighting, at } of measured) {
    if (Math.hypot(at.x - sighting.place.x, at.y - sighting.place.y) < SLACK_PX) continue;
    sighting.place = at;
    if (time - scrolledAt < OWN_SCROLL_MS) continue;
    sighting.movedAt = time;
    markUnsettled(button, sighting);
  }
}

function noteMovesSoon() {
  if (guarded.size > 0 && !pendingFrame) pendingFrame = requestAnimationFrame(noteMoves);
}

/**
 * @param {MouseEvent} click
 * @param {Element} button
 * @param {Sighting} sighting
 */
function isTooSoon(click, button, sighting) {
  const byPointer = click.detail > 0;
  if (byPointer) {
    noteMoves();
    return pressedAt - Math.max(sighting.changedAt, sighting.movedAt) < SETTLE_MS;
  }
  // Enter in a field also clicks its form's button, which then does not have the focus.
  return button === document.activeElement && performance.now() - sighting.changedAt < SETTLE_MS;
}

/** @param {MouseEvent} click */
function screenClick(click) {
  const button = click.target instanceof Element && click.target.closest("button");
  const sighting = button && guarded.get(button);
  if (!sighting) return;
  const isRepeat = click.detail > 1;
  if (!isRepeat && !isTooSoon(click, button, sighting)) return;
  click.preventDefault();
  click.stopPropagation();
  if (!isRepeat) toast("That had only just appeared or changed, so nothing was done. Check it, and click again.");
}

/** @param {KeyboardEvent} key */
function screenHeldEnter(key) {
  const typesLines = key.target instanceof HTMLTextAreaElement;
  if (key.repeat && key.key === "Enter" && !typesLines) key.preventDefault();
}

function notePress() {
  pressedAt = performance.now();
}

function noteOwnScroll() {
  scrolledAt = performance.now();
}

addEventListener("click", screenClick, { capture: true });
addEventListener("keydown", screenHeldEnter, { capture: true });
addEventListener("pointerdown", notePress, { capture: true });
for (const type of ["wheel", "touchmove"]) addEventListener(type, noteOwnScroll, { capture: true, passive: true });
for (const type of ["scroll", "load"]) document.addEventListener(type, noteMovesSoon, { capture: true });
addEventListener("resize", noteMovesSoon);
const anyChange = { subtree: true, childList: true, attributes: true, characterData: true };
new MutationObserver(noteMovesSoon).observe(document.body, anyChange);

/**
 * Guards the button that is given the returned ref.
 * @param {string} meaning what a click would do, and to what
 */
export function useSeenGuard(meaning) {
  const ref = useRef(/** @type {HTMLButtonElement | null} */ (null));
  useLayoutEffect(() => {
    const button = ref.current;
    if (!button) return;
    const time = performance.now();
    const sighting = { place: button.getBoundingClientRect(), changedAt: time, movedAt: time, timer: 0 };
    guarded.set(button, sighting);
    markUnsettled(button, sighting);
    return () => {
      clearTimeout(sighting.timer);
      guarded.delete(button);
    };
  }, [meaning]);
  return ref;
}

/**
 * Keeps items in the order in which they were first shown, so that a new one goes last and moves no other.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string} keyOf
 */
export function useSteadyOrder(items, keyOf) {
  const order = useRef(/** @type {string[]} */ ([]));
  const byKey = new Map(items.map((item) => [keyOf(item), item]));
  order.current = [...new Set([...order.current, ...byKey.keys()])].filter((key) => byKey.has(key));
  return order.current.map((key) => /** @type {T} */ (byKey.get(key)));
}
