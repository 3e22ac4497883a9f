package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/brood-agents/brood/client"
	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
	"github.com/brood-agents/brood/internal/uid"
)

// labelsFound searches as a browser does, a small page at a time.
func labelsFound(c *rig.Cluster, query string) string {
	c.T.Helper()
	var labels []string
	for token := ""; ; {
		status, body := c.HTTP(http.MethodGet, "/v1/runs?pageSize=2&pageToken="+token+"&"+query, "")
		require.Equal(c.T, http.StatusOK, status, body)
		page := &broodv1.ListRunsResponse{}
		require.NoError(c.T, protojson.Unmarshal([]byte(body), page))
		for _, run := range page.GetRuns() {
			labels = append(labels, run.GetLabel())
		}
		if token = page.GetNextPageToken(); token == "" {
			return strings.Join(labels, " ")
		}
	}
}

func awaitIndexed(c *rig.Cluster) {
	c.Eventually("all runs are in the index", func() bool { return countRows(c, "search_backlog") == 0 })
}

// putIndexFarBehind empties the index and fills its backlog. A lock keeps the scheduler from catching up.
func putIndexFarBehind(c *rig.Cluster) (resume func()) {
	_, err := c.DB.Exec(c.Ctx, "DELETE FROM search_index")
	require.NoError(c.T, err)
	lock, err := c.DB.Begin(c.Ctx)
	require.NoError(c.T, err)
	_, err = lock.Exec(c.Ctx, "LOCK TABLE search_index IN EXCLUSIVE MODE")
	require.NoError(c.T, err)
	_, err = c.DB.Exec(c.Ctx, "INSERT INTO search_backlog SELECT -n, '{}' FROM generate_series(1, 1000) n")
	require.NoError(c.T, err)
	return func() { assert.NoError(c.T, lock.Rollback(c.Ctx)) }
}

func TestSearchFindsRunsWhereverTheyAreKept(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Config: `agents: {defaults: {maxConcurrent: 8}, list: [{id: "main", default: true}, {id: "clerk"}]}`,
		Script: func(call *scripted.Call) scripted.Response {
			switch task := call.Task(); {
			case strings.Contains(task, "forever"):
				return rig.Hang(call)
			case strings.Contains(task, "forbidden"):
				return scripted.Response{Finish: scripted.FinishFiltered}
			case strings.Contains(task, "发票"):
				return scripted.Response{Text: "已经寄出，请查收。", Usage: scripted.Usage{Input: 900_000, Output: 1}}
			default:
				return scripted.Say("The Café is closed.")
			}
		},
	})
	var runs []*broodv1.Run
	for _, request := range []*broodv1.SendRequest{
		{Label: "a", Text: "Where is INVOICE-2291?", Metadata: map[string]string{"plan": "trial", "team": "x"}},
		{Label: "b", Text: "请把这张发票寄给客户", User: "ann", AgentId: "clerk"},
		{Label: "c", Text: strings.Repeat("padding ", 500) + "invoices 2291 and a zebra", User: "bob"},
		{Label: "d", Text: "a forbidden invoice", Metadata: map[string]string{"plan": "paid"}},
	} {
		request.SessionKey = request.GetLabel()
		c.Eventually("the clock has moved on", func() bool {
			return len(runs) == 0 || time.Since(uid.Time(runs[len(runs)-1].GetId())) > 2*time.Millisecond
		})
		runs = append(runs, c.Wait(c.Submit(request)))
	}
	live := c.Submit(&broodv1.SendRequest{Label: "e", SessionKey: "e", Text: "an invoice that takes forever"})
	c.AwaitOpen(1)
	madeAt := func(i int) string { return url.QueryEscape(uid.Time(runs[i].GetId()).UTC().Format(time.RFC3339Nano)) }

	searches := map[string]string{
		"query=invoice":                              "e d c a",
		"query=invoice-2291":                         "a",
		"query=2291+invoice":                         "c a",
		"query=%22a+zebra%22":                        "c",
		"query=voice":                                "",
		"query=CAFE%CC%81":                           "c a",
		"query=" + url.QueryEscape("发票"):             "b",
		"query=" + url.QueryEscape("查收"):             "b",
		"query=" + url.QueryEscape("票发"):             "",
		"query=b":                                    "b",
		"query=%25_invoice":                          "e d c a",
		"query=invoice&live=true":                    "e",
		"query=invoice&user=bob":                     "c",
		"query=invoice&sessionKey=agent:main:d":      "d",
		"query=invoice&state=RUN_STATE_ERROR":        "d",
		"query=invoice&since=" + madeAt(2):           "e d c",
		"query=invoice&until=" + madeAt(2):           "a",
		"since=" + madeAt(1) + "&until=" + madeAt(3): "c b",
		"agentId=clerk":                              "b",
		"agentId=main&roots=true":                    "e d c a",
		"minCostUsd=0.5":                             "b",
		"metadata[plan]=trial":                       "a",
		"metadata[plan]=trial&metadata[team]=other":  "",
	}
	searchAll := func(where string) {
		for query, want := range searches {
			assert.Equal(t, want, labelsFound(c, query), "%s, %s", query, where)
		}
	}
	searchAll("just ended")
	awaitIndexed(c)
	searchAll("in the index")
	resume := putIndexFarBehind(c)
	defer resume()
	searchAll("with the index far behind")

	assert.Regexp(t, `(?s)^ID .*\n\w{8} +clerk +b +ok .*\n$`, prints(c, "ps", "-q", "发票", "--since", "1h"))
	status, body := c.HTTP(http.MethodGet, "/v1/runs?query=%3F%3F", "")
	assert.Equal(t, http.StatusBadRequest, status)
	assert.Contains(t, body, "no letter or digit")
	c.Stop(live)
}

func TestSearchPagesThroughMoreThanOneRoundOfTheIndex(t *testing.T) {
	t.Parallel()
	const count = 450
	c := rig.Start(t, rig.Options{})
	var want []string
	for i := range count {
		request := &broodv1.SendRequest{Text: fmt.Sprint("common tenth", i%10), User: fmt.Sprint("user", i)}
		want = append([]string{c.Submit(request).GetId()}, want...)
	}
	c.Eventually("all runs have ended", func() bool { return countRows(c, "runs WHERE ended_at IS NULL") == 0 })
	awaitIndexed(c)
	found := func(query string, pageSize int32) (ids []string) {
		request := &broodv1.ListRunsRequest{Query: query, PageSize: pageSize}
		for run, err := range client.Items(c.Ctx, c.ListRuns, request, (*broodv1.ListRunsResponse).GetRuns) {
			require.NoError(t, err)
			ids = append(ids, run.GetId())
		}
		return ids
	}
	assert.Equal(t, want, found("common", 1000))
	assert.Equal(t, want, found("common", 37))
	assert.Len(t, found("tenth3", 7), count/10)
}

func TestErasureLeavesNoPromptOrSearchTermOfTheUsers(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Files: map[string]string{"workspace/AGENTS.md": "the house rules"}})
	send := func(user string) *broodv1.Run {
		tools := []*broodv1.CallerTool{{Name: "lookup", Description: "the secret of " + user}}
		return c.Wait(c.Submit(&broodv1.SendRequest{Text: "hello", User: user, Tools: tools}))
	}
	send("ann")
	bobs := send("bob")
	awaitIndexed(c)
	prints(c, "users", "erase", "ann")
	assert.Equal(t, 0, countRows(c, "prompts WHERE position('secret of ann' IN data) > 0"))
	assert.Equal(t, 1, countRows(c, "search_index"))
	assert.Equal(t, receivedRequests(c)[1:], storedRequests(c, bobs), "what they had in common stays")

	prints(c, "users", "erase", "bob")
	assert.Equal(t, 0, countRows(c, "prompts"))
	assert.Len(t, storedRequests(c, send("cy")), 1, "the worker believed that the prompt was stored")
}
