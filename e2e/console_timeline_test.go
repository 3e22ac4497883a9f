//go:build external

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
)

func rowOf(run *broodv1.Run) string { return fmt.Sprintf("[data-run=%q]", run.GetId()) }

// A bar is a phase in a row of the timeline, in milliseconds from the tree's start.
type bar struct {
	State    string
	From, To int64
}

func (b *browser) barsOf(run *broodv1.Run) []bar {
	b.T.Helper()
	b.see(rowOf(run), "")
	return evaluate[[]bar](b, `%s.map(({dataset, style}) =>
		({State: dataset.phase, From: +style.getPropertyValue("--from"), To: +style.getPropertyValue("--to")}))`,
		matching(rowOf(run)+" .track i", ""))
}

func TestConsoleDrawsWaitsThatItNeverSaw(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{Config: `tools: {exec: {ask: "always"}}`, Script: commandOrFailure}))
	run := askToRun(b.Cluster, "echo hello")
	decision := &broodv1.DecideRequest{Id: run.GetApproval().GetId(), Decision: broodv1.Decision_DECISION_ALLOW_ONCE}
	require.NoError(t, errorOf(b.Decide(b.Ctx, decision)))
	run = b.Tree(b.Wait(run))[0]
	require.Equal(t, []string{"running", "waiting approval", "running"}, wordsOfPhases(run.GetPhases()))

	b.signIn()
	b.visit("trees/" + run.GetId())
	start := run.GetCreatedAt().AsTime().UnixMilli()
	at := func(phase int) int64 { return run.GetPhases()[phase].GetSince().AsTime().UnixMilli() - start }
	end := run.GetEndedAt().AsTime().UnixMilli() - start
	recorded := []bar{{"running", at(0), at(1)}, {"approval", at(1), at(2)}, {"running", at(2), end}}
	assert.Equal(t, recorded, b.barsOf(run))
	b.count(".legend [data-phase=unknown]", 0)

	// This is how a run from before phases were recorded is stored.
	old, err := b.DB.Run(b.Ctx, run.GetId())
	require.NoError(t, err)
	old.Phases = nil
	stored, err := proto.Marshal(old)
	require.NoError(t, err)
	require.NoError(t, errorOf(b.DB.Exec(b.Ctx, "UPDATE runs SET record = $1", stored)))
	b.reload()
	assert.Equal(t, []bar{{"unknown", 0, end}}, b.barsOf(run))
	b.see(".legend", "none on record")
	b.click(treeRows, "")
	b.click(".panel button", "Phases")
	b.see(".panel", "No phases were recorded")
}

func TestConsoleListsTheEarlierPhasesOfALongRun(t *testing.T) {
	t.Parallel()
	const rounds = 20
	b := openBrowser(rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		if call.Task() == "go" && len(rig.Results(call)) < rounds {
			return rig.FanOut(1)
		}
		return scripted.Say("done")
	}}))
	root := b.Ask("go")
	require.Positive(t, root.GetEarlierPhases())
	b.signIn()
	b.visit("trees/" + root.GetId())
	assert.Equal(t, "unknown", b.barsOf(root)[0].State)
	b.see(".legend", "earlier phases")
	b.click(rowOf(root)+" .clip", "")
	b.click(".panel button", "Phases")
	b.count(".phases tbody tr", 2*rounds+1)
	b.count(".phases [data-tone=waiting]", rounds)
	b.checkLooks("phases")
}

func TestConsoleKeepsOnlyTheRowsInViewAndShowsWhyARunFailedAtAnyWidth(t *testing.T) {
	t.Parallel()
	const children = 300
	b := openBrowser(rig.Start(t, rig.Options{
		Config: `agents: {defaults: {budget: {maxRuns: 0}, subagents: {maxChildrenPerAgent: 1000}}}`,
		Script: fanOutAndIn(children, func(call *scripted.Call) scripted.Response {
			switch call.Task() {
			case "part 150":
				return noSuchLuck
			case "part 299":
				return rig.Hang(call)
			default:
				return didPart(call)
			}
		}),
	}))
	root := b.Post("go")
	b.signIn()
	b.visit("trees/" + root.GetId())
	b.see(".chip", "298 ok")
	assert.Less(t, len(b.texts(treeRows)), children/4)

	evaluate[int](b, `document.querySelector("[role=tree]").scrollTop = 28 * 145`)
	b.see(treeRows, "part 150")
	b.do(chromedp.Focus(chromedp.CSS("[role=tree]")), chromedp.KeyEvent(kb.End+kb.ArrowUp+kb.Enter))
	b.see(".panel h2", "part 298")
	b.see(treeRows, "part 290")
	b.do(chromedp.KeyEvent(kb.Escape))
	b.count(".panel", 0)
	b.do(chromedp.KeyEvent(kb.Home))
	b.see(treeRows, "did part 0")

	b.click(".chip", "1 error")
	b.count(treeRows, 2)
	b.reload()
	b.see(treeRows, "part 150")
	b.count(treeRows, 2)
	for _, width := range []int64{phoneWidth, laptopWidth} {
		b.resize(width)
		b.count(".timeline.two-lines", 1)
		b.see(treeRows+" .note", "waits for its children")
		b.see(treeRows+" .note", "no such luck")
		noteWidths := evaluate[[]int64](b, "%s.map((e) => e.clientWidth)", matching(treeRows+" .note", ""))
		assert.Greater(t, slices.Min(noteWidths), width/2)
	}
	b.back()
	b.see(treeRows, "did part 0")
	b.checkLooks("tree-wide")
	assert.NotContains(t, strings.Join(b.texts(treeRows), ""), "part 150")
	b.Stop(root)
}

func TestConsoleFoldsATreeAndUnfoldsItToShowALinkedRun(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{
		Config: `agents: {defaults: {subagents: {maxSpawnDepth: 2}}}`,
		Script: func(call *scripted.Call) scripted.Response {
			switch {
			case call.Replies() > 0, call.Task() == "leaf":
				return scripted.Response{Text: "done", Usage: scripted.Usage{Input: 90, Output: 10}}
			case call.Task() == "go":
				return rig.FanOut(2)
			default:
				spawn := scripted.Use(scripted.Spawn("leaf"), scripted.Yield())
				spawn.Usage = scripted.Usage{Input: 40, Output: 10}
				return spawn
			}
		},
	}))
	tree := b.Tree(b.Ask("go"))
	part, leaf := tree[1], tree[len(tree)-1]
	b.signIn()
	b.visit("trees/" + tree[0].GetId())
	b.count(treeRows, 5)
	tokensOfPart := func() string { return b.texts(rowOf(part) + " .num")[1] }
	assert.Equal(t, "150", tokensOfPart())
	b.click(rowOf(part)+" .fold", "")
	b.count(treeRows, 4)
	assert.Equal(t, "250", tokensOfPart())
	b.click("button", "Unfold all")
	b.count(treeRows, 5)
	b.click("button", "Fold all")
	b.count(treeRows, 3)

	b.visit("trees/" + leaf.GetId())
	b.see(rowOf(leaf)+"[aria-selected=true]", "leaf")
	b.count(treeRows, 4)
}
