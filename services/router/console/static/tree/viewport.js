// Follows the size and scrolling of a list whose rows are equally high, so that only those in view need be drawn.
import { required } from "../api.js";
import { useLayoutEffect, useRef, useState } from "../vendor/hooks.js";

/** Rows this far out of view are drawn too, since the browser scrolls before it tells the page. */
const SPARE_PX = 300;

/**
 * Give the returned ref to the element that scrolls.
 * @param {(width: number) => number} rowHeightAt
 */
export function useViewport(rowHeightAt) {
  const ref = useRef(/** @type {HTMLDivElement | null} */ (null));
  const [width, setWidth] = useState(0);
  const [top, setTop] = useState(0);
  const [height, setHeight] = useState(0);

  useLayoutEffect(() => {
    const element = required(ref.current);
    function measure() {
      setWidth(element.clientWidth);
      setHeight(element.clientHeight);
    }
    measure();
    const observer = new ResizeObserver(() => requestAnimationFrame(measure));
    observer.observe(element);
    element.addEventListener("scroll", () => setTop(element.scrollTop), { passive: true });
    return () => observer.disconnect();
  }, []);

  const rowHeight = rowHeightAt(width);

  /**
   * Scrolls no further than it takes to show a row.
   * @param {number} index
   */
  function reveal(index) {
    const element = required(ref.current);
    const least = (index + 1) * rowHeight - element.clientHeight;
    element.scrollTop = Math.min(Math.max(element.scrollTop, least), index * rowHeight);
  }

  const first = Math.max(0, Math.floor((top - SPARE_PX) / rowHeight));
  const end = Math.ceil((top + height + SPARE_PX) / rowHeight);
  return { ref, rowHeight, first, end, reveal };
}
