//go:build external

package e2e

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

func TestConsoleLosesNothingWhenARunIsStoppedInMidAnswer(t *testing.T) {
	t.Parallel()
	story := "Once upon a time" + strings.Repeat(" and on", 20_000)
	endless := scripted.Response{Text: story, Pace: time.Second}
	b := openBrowser(rig.Start(t, rig.Options{Script: inTurn(endless)}))
	b.signIn()
	run := b.Post("tell a story")
	b.visit("trees/" + run.GetId())
	b.click(treeRows, "")
	b.see(".transcript .writing", strings.Repeat(" and on", 30))

	b.fill("steer", "make it")
	b.do(chromedp.KeyEvent(kb.Escape))
	b.count(".panel", 0)
	b.click(treeRows, "")
	assert.Equal(t, "make it", b.value("steer"))
	b.back()
	b.count(".panel", 0)
	b.click(treeRows, "")
	assert.Equal(t, "make it", b.value("steer"))
	b.replace("steer", "make it short"+kb.Enter)
	b.see(".unread", "make it short")
	b.until("the field is empty", func() bool { return b.value("steer") == "" })
	b.fill("steer", "and funny")

	b.doubleClick(".panel button", "Stop", func() { b.aim(".panel button", "Retry") })
	b.awaitActions()
	assert.Equal(t, 1, countRows(b.Cluster, "runs"), "the second click has retried it")

	spent := record.FormatCost(b.Wait(run).GetUsage())
	require.Regexp(t, `^~\$0\.0*[1-9]`, spent)
	seeAll := func() {
		b.see(".unfinished", "Once upon a time and on")
		b.see(".unfinished", spent)
		b.see(".unread", "ended without reading")
		b.see(".reply", "Once upon a time and on")
		b.see(".overview", spent)
		assert.Equal(t, "and funny", b.value("steer"))
	}
	seeAll()
	b.reload()
	seeAll()
	b.checkLooks("stopped")

	b.click(".panel a", "Inspect")
	b.see(".call", "Its usage is an estimate")
	b.see(".call .stat", "Cost"+spent)
}

func TestConsoleLinksARetriedChildToItsRetry(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	b := openBrowser(rig.Start(t, rig.Options{Script: fanOutAndIn(2, func(call *scripted.Call) scripted.Response {
		if !mended.Load() {
			return noSuchLuck
		}
		return didPart(call)
	})}))
	tree := b.Tree(b.Ask("go"))
	b.signIn()
	b.visit("trees/" + record.ShortID(tree[1].GetId()))
	b.see(".title .badge", "ok, 2 failed")
	b.see(".panel .problem", "no such luck")
	b.checkLooks("failed-child")
	mended.Store(true)
	b.click(".panel button", "Retry")
	b.see(".reply", "did part 0")

	b.back()
	b.see(rowOf(tree[1])+" .badge", "retried")
	b.count(treeRows+"[data-tone=error]", 1)
	assert.NotContains(t, b.texts(".panel button"), "Retry")

	b.click(rowOf(tree[2]), "")
	b.see(".panel h2", "part 1")
	require.NoError(t, errorOf(b.Retry(b.Ctx, &broodv1.RetryRequest{Id: tree[2].GetId()})))
	b.click(".panel a", "Open its retry")
	b.see(".reply", "did part 1")
}

func TestConsoleAsksInThePanelAndListsTheFilesOfATree(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{
		Config: `tools: {exec: {ask: "always"}}`,
		Script: inTurn(
			scripted.Use(scripted.Tool("ask_user", `{"question":"Which year?","options":["2025","2026"]}`)),
			scripted.Use(scripted.Tool("exec", `{"command":"mkdir out && echo all is well > out/report.txt"}`)),
			scripted.Say("written"),
		),
	}))
	run := b.Submit(&broodv1.SendRequest{Text: "write a report", AskUser: true})
	b.signIn()
	b.visit("trees/" + run.GetId() + "?view=transcript")
	b.see(".panel .approval", "Which year?")
	b.count(".approval", 1)
	b.click(".panel button", "2026")
	b.see(".panel .approval", "mkdir out")
	b.see(".transcript", "← ask_user2026")
	b.checkLooks("panel-approval")
	b.click(".panel button", "Allow once")
	b.see(".transcript", "written")

	b.click(".title a", "1 file")
	b.see(".panel tr", "out/report.txt12 B")
	b.checkLooks("panel-files")
	b.click(".panel a", "out/report.txt")
	b.see("dialog", "all is well")
}
