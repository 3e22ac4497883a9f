//go:build external

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

// twoRounds has a lead spawn two parts, and then a third unless it is told to sum up.
func twoRounds(call *scripted.Call) scripted.Response {
	switch {
	case strings.HasPrefix(call.Task(), "part "):
		return didPart(call)
	case call.Replies() == 0:
		return rig.FanOut(2)
	case call.Replies() == 1 && !strings.Contains(call.Last(), "sum up"):
		return scripted.Use(scripted.Spawn("part 2"), scripted.Yield())
	default:
		return scripted.Say("The report\nwritten by " + call.Model)
	}
}

func TestConsoleForksAtACallAndComparesAsTheCommandDoes(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{Script: twoRounds}))
	b.expected = []string{"400 (Bad Request) " + b.URL + "/v1/runs/"}
	old := b.Ask("go")
	callsBefore := len(b.Model.Calls())
	b.signIn()
	b.visit("trees/" + old.GetId())
	b.click(".title a", "Inspect")
	b.click(".calls a", "Call 2")
	b.see(".call h2", "Call 2")
	b.click("button", "Fork from here")
	b.fill("text", "sum up now")
	b.do(chromedp.KeyEvent(kb.Escape))
	b.count("dialog", 0)
	b.click("button", "Fork from here")
	assert.Equal(t, "sum up now", b.value("text"))
	b.fill("model", "nobody/knows")
	b.click("dialog button", "Fork")
	b.see("dialog .problem", "model")
	b.checkLooks("fork")
	b.replace("model", "mock/other")
	b.doubleClick("dialog button", "Fork")

	b.see(".reply", "written by other")
	assert.Len(t, b.Model.Calls(), callsBefore+1)
	b.see(".origin", "Forked before call 2")
	b.see(".origin", "not as they were at that call")
	b.click(".origin summary", "Kept runs")
	b.count(".kept a", 2)
	assert.Equal(t, []string{"part 0", "part 1"}, b.texts(".kept a"))
	b.checkLooks("forked")

	b.click("a", "Compare with the original")
	b.count(".pairs tbody tr", 4)
	assert.Equal(t, []string{"Kept, and not run again", "Kept, and not run again", "Not in this tree"},
		b.texts(".pairs td.muted"))
	assert.Equal(t, []string{"written by m", "written by other"}, b.texts(".answer .own"))
	b.checkLooks("compare")

	newest, err := b.ListRuns(b.Ctx, &broodv1.ListRunsRequest{Roots: true})
	require.NoError(t, err)
	require.Len(t, newest.GetRuns(), 2)
	printed := prints(b.Cluster, "diff", old.GetId(), newest.GetRuns()[0].GetId())
	rows := evaluate[[][]string](b, "%s.map((row) => [...row.cells].map((cell) => cell.textContent))",
		matching(".totals tbody tr", ""))
	require.Len(t, rows, 8)
	for _, row := range rows {
		want := `(?m)^` + row[0] + ` +` + regexp.QuoteMeta(row[1]) + ` +` + regexp.QuoteMeta(row[2]) + `$`
		if row[0] == "Time" || row[0] == "Tokens" { // the command rounds these further
			want = `(?m)^` + row[0]
		}
		assert.Regexp(t, want, printed)
	}
	assert.Equal(t, fmt.Sprint(record.Tokens(old.GetTreeUsage())), strings.ReplaceAll(rows[6][1], ",", ""))
}

func TestConsoleComparesTwoTreesChosenInTheList(t *testing.T) {
	t.Parallel()
	answer := rig.NewLatch()
	b := openBrowser(rig.Start(t, rig.Options{Script: fanOutAndIn(2, func(call *scripted.Call) scripted.Response {
		if call.Task() == "part 1" && call.Model == "other" {
			return answer.Then(call, noSuchLuck)
		}
		return didPart(call)
	})}))
	b.Ask("monday")
	b.Submit(&broodv1.SendRequest{Text: "tuesday", SessionKey: "other", Model: "mock/other"})
	b.signIn()
	b.click("[aria-label='Compare monday']", "")
	b.see(".chosen", "choose another")
	b.fill("query", "tuesday")
	b.seeListed("tuesday")
	b.click("[aria-label='Compare tuesday']", "")
	b.checkLooks("trees-chosen")
	b.click(".chosen a", "Compare")
	b.see(".answer", "no reply: it has not ended")
	answer.Open()
	b.see(".totals .badge", "ok, 1 failed")
	b.count(".pairs tbody tr", 3)
	b.choose("show", "different")
	b.count(".pairs tbody tr", 2)
	b.see(".pairs tr:last-child td:first-child", "did part 1")
	b.see(".pairs tr:last-child td:last-child", "no such luck")
	b.click("a", "Swap sides")
	b.see(".pairs tr:last-child td:first-child", "no such luck")
}
