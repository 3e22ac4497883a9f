//go:build external

package e2e

import "github.com/chromedp/chromedp"

// A point is a place in the browser's window.
type point struct{ X, Y float64 }

// aim finds the first match as a person would: once it is in view, has come to rest and takes clicks.
func (b *browser) aim(selector, text string) point {
	b.T.Helper()
	var found []point
	b.until(selector+" with "+text+" takes clicks", func() bool {
		found = await[[]point](b, `(async () => {
			const [element] = %s.filter((e) => !document.querySelector(":modal") || e.closest(":modal"));
			if (!element) return [];
			element.scrollIntoViewIfNeeded();
			for (let frame = 0; frame < 2; frame++) await new Promise(requestAnimationFrame);
			const [box] = element.getClientRects();
			if (!box || element.matches(":disabled, [aria-disabled=true], [aria-busy=true]")) return [];
			return [{X: box.x + box.width / 2, Y: box.y + box.height / 2}];
		})()`, matching(selector, text))
		return len(found) > 0
	})
	return found[0]
}

// clickAt presses and releases the mouse's button, whatever is there.
func (b *browser) clickAt(at point) {
	b.T.Helper()
	b.do(chromedp.MouseClickXY(at.X, at.Y))
}

// click aims and clicks, and does so again if the page moved in between. It returns where it clicked.
func (b *browser) click(selector, text string) point {
	b.T.Helper()
	var at point
	b.until(selector+" with "+text+" has taken a click", func() bool {
		at = b.aim(selector, text)
		// The console stops a click that it refuses before the document hears of it.
		evaluate[bool](b, `{
			window.stopHearing?.();
			const hear = (click) => { window.missed = !%s.some((e) => e.contains(click.target)) };
			document.addEventListener("click", hear, {capture: true, once: true});
			window.stopHearing = () => document.removeEventListener("click", hear, {capture: true});
			window.missed = true;
		}`, matching(selector, text))
		b.clickAt(at)
		return !evaluate[bool](b, "window.missed === true")
	})
	return at
}

// doubleClick sends both clicks of a double click. The second waits for between, if that is given,
// so that a test can have it land on what the first has brought about.
func (b *browser) doubleClick(selector, text string, between ...func()) {
	b.T.Helper()
	at := b.click(selector, text)
	for _, wait := range between {
		wait()
	}
	b.do(chromedp.MouseClickXY(at.X, at.Y, chromedp.ClickCount(2)))
}

// awaitActions returns once no button's call is under way, so that a test can tell that a click did nothing.
func (b *browser) awaitActions() {
	b.T.Helper()
	await[bool](b, "new Promise((resolve) => requestAnimationFrame(() => resolve(true)))")
	b.count("[aria-busy=true]", 0)
}
