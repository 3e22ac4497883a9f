//go:build external

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
)

var noSuchLuck = scripted.Fail(400, `{"error": {"message": "no such luck"}}`)

// seeListed waits until the list of trees has just these titles.
func (b *browser) seeListed(titles ...string) {
	b.T.Helper()
	b.until(fmt.Sprint("the list is ", titles), func() bool { return slices.Equal(titles, b.texts("tbody .lines a")) })
}

func TestConsoleFindsOneTreeAmongManyAndKeepsItsFilters(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{
		Patience: 5 * time.Minute,
		Config:   `agents: {list: [{id: "main", default: true}, {id: "clerk", name: "The clerk"}]}`,
		Script: func(call *scripted.Call) scripted.Response {
			switch task := call.Task(); {
			case task == "split" && call.Replies() == 0:
				return rig.FanOut(2)
			case task == "part 0":
				return scripted.Say("发票已经寄出，请查收。")
			case task == "part 1", task == "doomed":
				return noSuchLuck
			case task == "costly":
				return scripted.Response{Text: "done", Usage: scripted.Usage{Input: 900_000, Output: 1}}
			default:
				return scripted.Say("done")
			}
		},
	}))
	b.otherOrigins = []string{"data:"} // Chromium's own icon in a field for a date
	b.signIn()
	b.see(".empty", "No trees yet")
	b.checkLooks("trees-empty")
	for _, request := range []*broodv1.SendRequest{
		{Text: "split"},
		{Text: "doomed"},
		{Text: "costly"},
		{Text: "for the clerk", AgentId: "clerk"},
		{Text: "for ann", User: "ann"},
		{Text: "on trial", Metadata: map[string]string{"plan": "trial", "team": "a, b"}},
	} {
		request.SessionKey = strings.ReplaceAll(request.GetText(), " ", "-")
		b.Wait(b.Submit(request))
	}
	b.seeListed("on trial", "for ann", "for the clerk", "costly", "doomed", "split")
	b.see("tbody .badge[data-tone=waiting]", "ok, 1 failed")
	b.count("tbody .badge[data-tone=ok]", 4)
	b.checkLooks("trees-mixed")
	for i := range 50 {
		b.Ask(fmt.Sprint("message ", i))
	}
	b.see("tbody a", "message 49") // the next page follows what this one shows
	b.click(".pager a", "Next")
	b.count("tbody tr", 6)

	b.fill("query", "查收")
	b.seeListed("part 0")
	b.click("tbody a", "part 0")
	b.see("h1", "split")
	b.see(".panel h2", "part 0")
	b.see(treeRows+"[aria-selected=true]", "part 0")
	b.back()
	b.seeListed("part 0")
	b.choose("of", "trees")
	b.see(".empty", "Nothing matches")

	for _, filter := range []struct {
		set         func(name, value string)
		name, value string
		want        string
	}{
		{b.choose, "state", "error", "doomed"},
		{b.choose, "agent", "clerk", "for the clerk"},
		{b.fill, "user", "ann", "for ann"},
		{b.fill, "cost", "0.5", "costly"},
		{b.fill, "metadata", "team=a, b, plan=trial", "on trial"},
	} {
		b.visit("trees")
		b.count("tbody tr", 50)
		filter.set(filter.name, filter.value)
		b.seeListed(filter.want)
		b.reload()
		b.seeListed(filter.want)
		assert.Equal(t, filter.value, b.value(filter.name))
	}
	b.choose("time", "hour")
	b.seeListed("on trial")
	b.visit("trees?cost=0.5&since=2020-01-01T00:00")
	b.seeListed("costly")
	b.checkLooks("trees-between")
	b.visit("trees?cost=0.5&until=2020-01-01T00:00")
	b.see(".empty", "Nothing matches")
	assert.Equal(t, "2020-01-01T00:00", b.value("until"))
	b.fill("metadata", "plan")
	b.see(".problem", "key=value")
}

func TestConsoleSaysThatASearchIsPartialAndGoesOn(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{}))
	b.Ask("the needle")
	awaitIndexed(b.Cluster)
	b.signIn()

	slow, err := b.DB.Begin(b.Ctx)
	require.NoError(t, err)
	defer func() { _ = slow.Rollback(b.Ctx) }()
	_, err = slow.Exec(b.Ctx, "LOCK TABLE search_index")
	require.NoError(t, err)
	b.visit("trees?query=needle")
	b.Eventually("the search has used up its time", func() bool {
		return countRows(b.Cluster, `pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'
			AND query LIKE 'SELECT slot%' AND now() - query_start > '1.2 s'`) > 0
	})
	require.NoError(t, slow.Rollback(b.Ctx))

	b.see(".warning", "This search is not complete")
	b.checkLooks("trees-partial")
	b.click(".warning a", "Search further back")
	b.count("main .warning", 0)
	b.seeListed("the needle")
	b.count("main .warning", 0)
}
