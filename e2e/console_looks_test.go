//go:build external

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The widths of window that the console is made for.
const (
	desktopWidth = 1280
	laptopWidth  = 1024
	phoneWidth   = 390
)

func (b *browser) resize(width int64) {
	b.T.Helper()
	b.do(chromedp.EmulateViewport(width, 844))
}

// colorScheme sets the system's choice: "light" or "dark".
func (b *browser) colorScheme(scheme string) {
	b.T.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	b.do(chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		params := emulation.SetEmulatedMediaParams{Features: features}
		_, err := cdp.Call(ctx, target, emulation.SetEmulatedMedia, params)
		return err
	}))
}

// accessibilityFaults returns what axe-core finds serious or critical on the page as it is.
func (b *browser) accessibilityFaults() []string {
	b.T.Helper()
	if !evaluate[bool](b, `"axe" in window`) {
		source, err := os.ReadFile("external/node_modules/axe-core/axe.min.js")
		require.NoError(b.T, err, "run npm install in e2e/external")
		evaluate[bool](b, "%s; true", source)
	}
	return await[[]string](b, `axe.run({resultTypes: ["violations"], preload: false}).then(({violations}) => violations
		.filter(({impact}) => impact === "serious" || impact === "critical")
		.flatMap(({id, nodes}) => nodes.map((node) => id + ": " + node.html + " " + node.failureSummary)))`)
}

// checkLooks checks the page as it is: axe-core must find nothing serious, in light on a desktop and in dark on a
// phone, and nothing may need scrolling sideways at any width. It leaves the window light, and as wide as a desktop.
//
// If BROOD_TEST_SCREENSHOTS names a folder, it also saves a picture of each width and colour scheme there.
func (b *browser) checkLooks(name string) {
	b.T.Helper()
	checkedScheme := map[int64]string{phoneWidth: "dark", desktopWidth: "light"}
	for _, width := range []int64{phoneWidth, laptopWidth, desktopWidth} {
		b.resize(width)
		for _, scheme := range []string{"dark", "light"} {
			view := fmt.Sprintf("%s-%d-%s", name, width, scheme)
			b.colorScheme(scheme)
			b.saveScreenshot(view)
			if scheme == checkedScheme[width] {
				assert.Empty(b.T, b.accessibilityFaults(), view)
			}
		}
		tooWide := evaluate[[]string](b, `[...document.querySelectorAll("html, dialog, .table")]
			.filter((e) => e.scrollWidth > e.clientWidth + 1).map((e) => e.tagName + " " + e.className)`)
		assert.Empty(b.T, tooWide, "%s scrolls sideways at %d px", name, width)
	}
}

func (b *browser) saveScreenshot(name string) {
	b.T.Helper()
	folder := os.Getenv("BROOD_TEST_SCREENSHOTS")
	if folder == "" {
		return
	}
	picture, err := chromedp.Run(b.tab, chromedp.CaptureScreenshot())
	require.NoError(b.T, err)
	require.NoError(b.T, os.WriteFile(filepath.Join(folder, name+".png"), picture, 0o644))
}
