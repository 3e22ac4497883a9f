//go:build external

package e2e

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
)

// pagePatience is far above what any step of a page needs, and below the patience of a whole test.
const pagePatience = 90 * time.Second

// A browser is one tab of Chromium. When its test ends, it must have asked
// only the cluster for anything, and have logged only the errors in expected.
type browser struct {
	*rig.Cluster
	tab      context.Context
	expected []string
	// otherOrigins start the URLs that it may also ask for.
	otherOrigins []string

	mu               sync.Mutex
	errors, requests []string
}

func openBrowser(c *rig.Cluster) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.WindowSize(1440, 900), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	allocator, release := chromedp.NewExecAllocator(c.Ctx, options...)
	tab, closeTab := chromedp.NewContext(allocator)
	b := &browser{Cluster: c, tab: tab}
	c.T.Cleanup(func() {
		closeTab()
		release()
		b.check()
	})
	require.NoError(c.T, chromedp.Listen(tab, b.note), "this test needs Chromium on the PATH")
	return b
}

func (b *browser) note(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		b.requests = append(b.requests, event.Request.URL)
	case *runtime.EventExceptionThrown:
		b.errors = append(b.errors, event.ExceptionDetails.Exception.Description)
	case *log.EventEntryAdded:
		if event.Entry.Level == "error" {
			b.errors = append(b.errors, event.Entry.Text+" "+event.Entry.URL)
		}
	}
}

func (b *browser) check() {
	b.mu.Lock()
	defer b.mu.Unlock()
	assert.NotEmpty(b.T, b.requests)
	for _, url := range b.requests {
		startsURL := func(prefix string) bool { return strings.HasPrefix(url, prefix) }
		isAllowed := startsURL(b.URL+"/") || slices.ContainsFunc(b.otherOrigins, startsURL)
		assert.True(b.T, isAllowed, "a request went to %s", url)
	}
	for _, text := range b.errors {
		expected := false
		for _, part := range b.expected {
			expected = expected || strings.Contains(text, part)
		}
		assert.True(b.T, expected, "the browser logged: %s", text)
	}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.T.Helper()
	require.NoError(b.T, chromedp.Do(b.tab, steps...))
}

func evaluate[T any](b *browser, format string, args ...any) T {
	b.T.Helper()
	value, err := chromedp.Run(b.tab, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
	require.NoError(b.T, err)
	return value
}

// await is evaluate for a script that gives a promise.
func await[T any](b *browser, format string, args ...any) T {
	b.T.Helper()
	value, err := chromedp.Run(b.tab, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
	require.NoError(b.T, err)
	return value
}

// signIn follows the link that `brood console` prints.
func (b *browser) signIn() {
	b.T.Helper()
	link := strings.TrimSpace(prints(b.Cluster, "console"))
	require.NotContains(b.T, link, rig.Token)
	b.do(chromedp.Navigate(link))
	b.see("h1", "Trees")
}

func (b *browser) visit(page string) { evaluate[string](b, "location.hash = %q", "#/"+page) }

// matching is a script for the elements on show that match a selector and hold a text.
func matching(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].filter((e) => e.checkVisibility() && "+
		"e.textContent.includes(%q))", selector, text)
}

// until waits for something on the page. If it gives up, the test's log has what the page said.
func (b *browser) until(what string, holds func() bool) {
	b.T.Helper()
	deadline := time.Now().Add(pagePatience)
	b.Eventually(what, func() bool {
		if time.Now().After(deadline) {
			require.FailNow(b.T, "gave up waiting until "+what, evaluate[string](b, "document.body.innerText"))
		}
		return holds()
	})
}

func (b *browser) see(selector, text string) {
	b.T.Helper()
	b.until(selector+" shows "+text, func() bool {
		return evaluate[int](b, "%s.length", matching(selector, text)) > 0
	})
}

func (b *browser) count(selector string, want int) {
	b.T.Helper()
	b.until(fmt.Sprint(want, " of ", selector), func() bool {
		return evaluate[int](b, "%s.length", matching(selector, "")) == want
	})
}

// fill types into the first field of a name, once there is one.
func (b *browser) fill(name, keys string) {
	b.T.Helper()
	b.see("[name="+name+"]", "")
	b.do(chromedp.SendKeys(chromedp.CSS("[name="+name+"]"), keys))
}

// replace types over what the first field of a name holds, in the dialog if one is open.
func (b *browser) replace(name, keys string) {
	b.T.Helper()
	b.see("[name="+name+"]", "")
	evaluate[bool](b, `{
		const field = (document.querySelector(":modal") ?? document).querySelector("[name=%s]");
		field.focus();
		field.select();
		true;
	}`, name)
	b.do(chromedp.KeyEvent(keys))
}

// texts returns the text of each element on show that matches a selector.
func (b *browser) texts(selector string) []string {
	b.T.Helper()
	return evaluate[[]string](b, "%s.map((e) => e.textContent)", matching(selector, ""))
}

// value returns what the first field of a name holds.
func (b *browser) value(name string) string {
	b.T.Helper()
	b.see("[name="+name+"]", "")
	return evaluate[string](b, "document.querySelector('[name=%s]').value", name)
}

// choose picks an option of a menu by its value.
func (b *browser) choose(name, value string) {
	b.T.Helper()
	b.until("the menu "+name+" offers "+value, func() bool {
		return evaluate[bool](b, `[...document.querySelectorAll("select[name=%s] option")]
			.some((option) => option.value === %q)`, name, value)
	})
	evaluate[bool](b, `{
		const menu = document.querySelector("select[name=%s]");
		menu.value = %q;
		menu.dispatchEvent(new Event("input", {bubbles: true}));
	}`, name, value)
}

// back is the browser's Back button.
func (b *browser) back() { evaluate[bool](b, "history.back(), true") }

func (b *browser) reload() { b.do(chromedp.Reload()) }
