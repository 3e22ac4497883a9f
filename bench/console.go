package main

import (
	"context"
	_ "embed"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

const (
	// pixelsPerFrame is a fast fling: 12,000 pixels a second.
	pixelsPerFrame  = 200
	sessionMessages = 5000
	pagePatience    = 10 * time.Minute
)

// largeTree has 5,113 runs, and is the smallest of its shape with 5,000.
var largeTree = task{width: 71, depth: 2, replyBytes: usual.replyBytes}

//go:embed console.js
var measuringScript string

// A longPage is opened afresh, and scrolled from one end to the other. Its last four fields are selectors.
type longPage struct {
	name     string
	fill     func(*installation) (address string)
	pixels   int // each frame, downwards
	scroller string
	row      string
	ready    string // it may be scrolled
	farEnd   string
}

var longPages = []longPage{
	{
		name:     "A tree of 5,113 runs",
		fill:     func(b *installation) string { return "trees/" + b.tree(largeTree) },
		pixels:   pixelsPerFrame,
		scroller: "[role=tree]",
		row:      "[role=treeitem]",
		ready:    `.timeline[style*="--rows: 5113"]`,
		farEnd:   `[role=treeitem][style*="--index: 5112"]`,
	},
	{
		name: "A session of 5,000 messages",
		fill: func(b *installation) string {
			return "chat/default/agent:main:" + b.filledSession(sessionMessages)
		},
		pixels:   -pixelsPerFrame,
		scroller: ".chat-log",
		row:      "[data-seq]",
		ready:    fmt.Sprintf(`[data-seq="%d"]`, sessionMessages-1),
		farEnd:   `[data-seq="0"]`,
	},
}

// console needs Chromium on the PATH. That draws without a GPU, and 60 frames a second at most.
func console() {
	b := install("", nil)
	defer b.stop()
	header("In the console", "First rows painted", "Ready to scroll", "Frames", "Frame time, p50", "p99", "Longest")
	for _, long := range longPages {
		if strings.Contains(long.name, *only) {
			long.measure(b)
		}
	}
}

func (p longPage) measure(b *installation) {
	address := p.fill(b)
	tab, closeTab := b.signedInTab()
	defer closeTab()
	onLoad := fmt.Sprintf("%s; window.opening = Promise.all([timeOfPaint(%q), timeOfPaint(%q)])",
		measuringScript, p.row, p.ready)
	check(chromedp.Do(tab, runOnEachLoad(onLoad), chromedp.Navigate(b.url()+"/#/"+address)))
	opening := durationsOf(tab, "opening")
	frames := durationsOf(tab, fmt.Sprintf("framesOfScroll(%q, %d, %q)", p.scroller, p.pixels, p.farEnd))
	if len(frames) == 0 {
		log.Panicf("%s: there was nothing to scroll", p.name)
	}
	slices.Sort(frames)
	count := len(frames)
	row(p.name, opening[0], opening[1], count, frames[count/2], frames[count*99/100], frames[count-1])
}

// signedInTab returns an empty tab of a new browser that has a pass.
func (b *installation) signedInTab() (tab context.Context, closeTab func()) {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.WindowSize(1440, 900), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	bounded, cancel := context.WithTimeout(ctx, pagePatience)
	allocator, release := chromedp.NewExecAllocator(bounded, options...)
	tab, leave := chromedp.NewContext(allocator)
	check(chromedp.Do(tab, chromedp.Navigate(strings.TrimSpace(b.cli("console"))),
		chromedp.WaitVisible(chromedp.CSS(".account")), chromedp.Navigate("about:blank")))
	return tab, func() {
		leave()
		release()
		cancel()
	}
}

func runOnEachLoad(script string) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		params := page.AddScriptToEvaluateOnNewDocumentParams{Source: script}
		_, err := cdp.Call(ctx, target, page.AddScriptToEvaluateOnNewDocument, params)
		return err
	})
}

// durationsOf awaits a script's list of milliseconds.
func durationsOf(tab context.Context, script string) (durations []time.Duration) {
	for _, ms := range must(chromedp.Run(tab, chromedp.Evaluate[[]float64](script, chromedp.EvalAwaitPromise))) {
		durations = append(durations, time.Duration(ms*float64(time.Millisecond)))
	}
	return durations
}
