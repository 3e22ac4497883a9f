//go:build external

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
	"github.com/brood-agents/brood/services/router/auth"
)

func TestConsoleInspectsCallsWithAnthropicsUsage(t *testing.T) {
	t.Parallel()
	const markup = `<img src="/x" onerror="window.ran = true"> 树`
	cached := scripted.Usage{Input: 100, Output: 200, CacheRead: 30_000, CacheWrite: 4000}
	b := openBrowser(rig.Start(t, rig.Options{
		Config: `models: {providers: {claude: {models: [
				{id: "caching", cost: {input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75}}]}}},
			agents: {defaults: {model: "claude/caching"}}`,
		Script: inTurn(
			scripted.Fail(500, `{"error":{"message":"oops"}}`),
			scripted.Response{Text: "hi", Usage: cached},
			scripted.Response{Text: "hi again", Usage: scripted.Usage{Input: 100, Output: 200, CacheWrite: 34_000}},
		),
	}))
	run := b.Ask(markup)
	b.signIn()
	b.visit("trees/" + run.GetId() + "?view=transcript")
	b.click(".transcript a", "tokens")
	b.see(".call h2", "Call 2 claude/caching")
	figures := b.texts(".call .stat")
	assert.Regexp(t, `^First token[\d.]+m?s$`, figures[0])
	used := []string{"Input100", "Cache read30,000", "Cache write4,000", "Output200", "Cost$0.0273"}
	assert.Equal(t, used, figures[2:])
	b.see(".call", "saved $0.0780")
	b.see(".request .prose", markup)
	b.see(".request", "Cache breakpoint")
	assert.False(t, evaluate[bool](b, `"ran" in window`))
	b.checkLooks("inspector-readable")

	b.click(".calls a", "Call 1")
	b.click(".request button", "Raw")
	b.reload()
	b.see(".call .problem", "oops")
	b.see(".raw", "")
	sent := receivedRequests(b.Cluster)[0]
	assert.Equal(t, []string{sent}, b.texts(".raw"))
	b.checkLooks("inspector-raw")
	downloads := b.saveDownloads()
	b.click(".request button", "Download")
	b.until("the request is saved", func() bool {
		saved, _ := os.ReadFile(filepath.Join(downloads, record.ShortID(run.GetId())+"-call-1.json"))
		return string(saved) == sent
	})
	b.back()
	b.see(".call h2", "Call 2")
	b.visit("inspect/" + run.GetId() + "?call=9")
	b.see(".empty", "no such call")

	b.Write("workspace/AGENTS.md", "new rules")
	b.visit("inspect/" + b.Ask("again").GetId())
	b.see(".call", "instructions or notes had changed")
}

func TestConsoleLaysOutARequestInEachProtocol(t *testing.T) {
	eachProtocol(t, func(t *testing.T, api config.API) {
		b := openBrowser(rig.Start(t, rig.Options{
			Config: fmt.Sprintf(`models: {providers: {own: {api: %q, baseUrl: "{{model}}/v1", apiKey: "k",
				models: [{id: "first", contextWindow: 100000}]}}}, agents: {defaults: {model: "own/first"}}`, api),
			Files:  map[string]string{"workspace/AGENTS.md": "the house rules", "workspace/a.txt": "its content"},
			Script: inTurn(scripted.Use(scripted.Tool("read", `{"path":"a.txt"}`))),
		}))
		run := b.Ask("look it up")
		b.signIn()
		b.visit("inspect/" + run.GetId())
		b.see(".request .facts", `model"first"`)
		b.see(".request summary", "look it up")
		b.see(".request pre", "a.txt")
		b.see(".request .prose", "its content")
		b.click(".request summary strong", "system")
		b.see(".request .prose", "the house rules")
		b.click(".request summary strong", " tools")
		b.click(".request details details summary", "sessions_spawn")
		b.see(".request pre", `"required"`)
	})
}

// The browser fails this test if a page makes a call that the key may not.
func TestConsoleOffersOnATreeOnlyWhatAKeyMayDo(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{Script: fanOutAndIn(1, rig.Hang)}))
	app := appOf(b.Cluster, "shop")
	run := app.send(&broodv1.SendRequest{Text: "go", User: "ann"})
	admin := holderOf(b.Cluster, rig.Token)
	viewer := admin.makeKey(&broodv1.CreateKeyRequest{Name: "k", Role: auth.Viewer, Project: "shop"})
	offered := func() string {
		acts := []string{"Stop", "Steer", "Fork from here", "Download"}
		isHarmless := func(label string) bool { return !slices.Contains(acts, label) }
		return strings.Join(slices.DeleteFunc(b.texts("main button"), isHarmless), ", ")
	}
	b.do(chromedp.Navigate(b.URL))

	b.signInWith(viewer.secret)
	b.visit("trees/" + run.GetId() + "?view=transcript")
	b.see(".transcript", "waits for its children")
	assert.Empty(t, offered())
	b.click(".panel a", "Inspect")
	b.see(".request", "system")
	assert.Equal(t, "Download", offered())
	b.expected = []string{"401 (Unauthorized)"} // a call can be under way during a sign-out
	b.click("button", "Sign out")

	b.signInWith(app.keyForUser("ann").secret)
	b.visit("trees/" + run.GetId() + "?view=transcript")
	b.see(".transcript", "waits for its children")
	assert.Equal(t, "Stop, Stop, Steer", offered())
	b.click(".panel a", "Inspect")
	b.see("main", "may not read requests")
	assert.Equal(t, "Fork from here", offered())
	b.click("button", "Fork from here")
	b.count("dialog:has(datalist option)", 1)
	b.Stop(run)
}
