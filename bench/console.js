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

// The time from following a link until the page has had its answers, and has painted them.
async function timeOfVisit(address) {
  const plainFetch = fetch;
  let unanswered = 0;
  window.fetch = (...request) => {
    unanswered++;
    return plainFetch(...request).finally(() => unanswered--);
  };
  const start = await nextFrame();
  location.hash = address;
  // A page asks after its first paint, and may ask again after its second.
  const framesToSettle = 4;
  let painted = start;
  for (let quietFrames = 0; quietFrames < framesToSettle; ) {
    const time = await nextFrame();
    quietFrames = unanswered ? 0 : quietFrames + 1;
    if (quietFrames === 2) painted = time;
  }
  window.fetch = plainFetch;
  const problem = document.querySelector(".problem");
  if (problem) throw new Error(`${address}: ${problem.textContent}`);
  return [painted - start];
}
