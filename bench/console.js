// What the suite "console" runs in the page. All times are in milliseconds.

async function nextFrame() {
  await new Promise(requestAnimationFrame);
  return performance.now();
}

// The time from the start of the page's load until a frame with a match of the selector has been painted.
async function timeOfPaint(selector) {
  do await nextFrame();
  while (!document.querySelector(selector));
  await new Promise((resolve) => setTimeout(resolve));
  return performance.now();
}

// Scrolls by some pixels each frame until farEnd is there and it goes no further, and returns each frame's time.
async function framesOfScroll(selector, pixels, farEnd) {
  const scroller = document.querySelector(selector);
  const frames = [];
  let last = await nextFrame();
  for (;;) {
    const before = scroller.scrollTop;
    scroller.scrollTop += pixels;
    if (scroller.scrollTop === before && document.querySelector(farEnd)) return frames;
    const time = await nextFrame();
    frames.push(time - last);
    last = time;
  }
}
