package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

const (
	mapTask    = "Name the last word."
	wordSchema = `{"type":"object","properties":{"word":{"type":"string"}},"required":["word"]}`
)

func isItem(call *scripted.Call) bool { return strings.Contains(call.System, mapTask) }

func lastWord(call *scripted.Call) scripted.Response {
	words := strings.Fields(call.Task())
	return scripted.Say(fmt.Sprintf(`{"word": %q}`, words[len(words)-1]))
}

// mapping plays a parent that maps with the arguments in its user's message, or spawns if that
// starts with "spawn ". It replies with the last thing that it was told.
func mapping(item func(*scripted.Call) scripted.Response) func(*scripted.Call) scripted.Response {
	return func(call *scripted.Call) scripted.Response {
		switch last := call.Last(); {
		case isItem(call):
			return item(call)
		case strings.HasPrefix(last, "spawn "):
			return scripted.Use(scripted.Spawn(strings.TrimPrefix(last, "spawn ")), scripted.Yield())
		case call.Messages[len(call.Messages)-1].Role == scripted.RoleUser && strings.HasPrefix(last, "{"):
			return scripted.Use(scripted.Tool("sessions_map", last), scripted.Yield())
		case strings.Contains(last, "nothing to wait for"):
			return scripted.Say(call.Messages[len(call.Messages)-2].Text)
		default:
			return scripted.Say(last)
		}
	}
}

func mapOver(source string) string {
	return fmt.Sprintf(`{"task": %q, "outputSchema": %s, %s}`, mapTask, wordSchema, source)
}

// wordLines returns the lines w1, w2 and so on.
func wordLines(count int) (lines string) {
	for i := range count {
		lines += fmt.Sprintf("w%d\n", i+1)
	}
	return lines
}

type mapRow struct {
	Item                       int
	File, Status, RunID, Error string
	Input                      json.RawMessage
	Output                     struct{ Word string }
}

// mapRows fetches, through the API, the file that a summary names.
func mapRows(c *rig.Cluster, summary string) (rows []mapRow) {
	c.T.Helper()
	path := regexp.MustCompile(`maps/\w+\.jsonl`).FindString(summary)
	require.NotEmpty(c.T, path, summary)
	printed, err := c.Command("files", "get", path, "-").Output()
	require.NoError(c.T, err)
	for line := range strings.Lines(string(printed)) {
		var row mapRow
		require.NoError(c.T, json.Unmarshal([]byte(line), &row))
		rows = append(rows, row)
	}
	return rows
}

func wordsOf(rows []mapRow) (lines string) {
	for _, row := range rows {
		lines += row.Output.Word + "\n"
	}
	return lines
}

func itemCalls(c *rig.Cluster) []*scripted.Call {
	return slices.DeleteFunc(c.Model.Calls(), func(call *scripted.Call) bool { return !isItem(call) })
}

func TestThreeHundredDocumentsAreMappedWithTheDefaults(t *testing.T) {
	t.Parallel()
	const count = 300
	files := map[string]string{"workspace/docs/.DS_Store": "x", "workspace/docs/~$draft.docx": "x"}
	for i := 1; i <= count; i++ {
		files[fmt.Sprintf("workspace/docs/%03d.txt", i)] = fmt.Sprintf("%s w%d", strings.Repeat("some text ", 400), i)
	}
	c := rig.Start(t, rig.Options{Files: files, Script: mapping(lastWord)})
	root := c.Ask(mapOver(`"from": "docs"`))
	assert.Contains(t, root.GetReply(), "300 of 300 items are done")
	rows := mapRows(c, root.GetReply())
	assert.Equal(t, wordLines(count), wordsOf(rows))
	assert.Equal(t, []any{7, "docs/007.txt", "ok"}, []any{rows[6].Item, rows[6].File, rows[6].Status})
	require.Len(t, root.GetFiles(), 1)

	assert.Len(t, c.Model.Calls(), count+2)
	assert.LessOrEqual(t, c.Model.Peak(), 8, "the lane")
	assert.Less(t, root.GetUsage().GetCostUsd()/root.GetTreeUsage().GetCostUsd(), 0.02)
	calls := itemCalls(c)
	for _, call := range calls {
		assert.Equal(t, calls[0].System, call.System)
		assert.Empty(t, call.Tools)
	}
}

func TestAFailedItemIsNamedAndRetriedAlone(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	c := rig.Start(t, rig.Options{
		Files: map[string]string{"workspace/words.txt": wordLines(150)},
		Script: mapping(func(call *scripted.Call) scripted.Response {
			switch {
			case mended.Load():
			case call.Task() == "w7":
				return scripted.Say("no JSON from me")
			case call.Task() == "w120" || call.Task() == "w130":
				return scripted.Fail(http.StatusNotFound, `{"error":{"message":"not today"}}`)
			}
			return lastWord(call)
		}),
	})
	root := c.Ask(mapOver(`"from": "words.txt"`))
	summary := root.GetReply()
	assert.Regexp(t, `status="error".*147 of 150.*item 7: w7 .*does not fit.*item 120: w120 .*not today`, summary)
	rows := mapRows(c, summary)
	require.Len(t, rows, 150)
	assert.Equal(t, []string{"error", `"w120"`}, []string{rows[119].Status, string(rows[119].Input)})

	mended.Store(true)
	before := len(itemCalls(c))
	retried, err := c.Retry(c.Ctx, &broodv1.RetryRequest{Id: rows[6].RunID, Wait: true})
	require.NoError(t, err)
	assert.Regexp(t, `^148 of 150`, retried.GetRun().GetError())
	assert.Equal(t, "w7", mapRows(c, summary)[6].Output.Word)
	assert.Len(t, itemCalls(c), before+1)

	mapID := record.ShortID(c.Tree(root)[1].GetId())
	assert.Contains(t, c.Reply(postIn(c, "other", fmt.Sprintf(`{"retry": %q}`, mapID))), "has started no map")
	assert.Contains(t, c.Ask(fmt.Sprintf(`{"retry": %q, "items": [130]}`, mapID)).GetReply(), "149 of 150")
	assert.Contains(t, c.Ask(fmt.Sprintf(`{"retry": %q}`, mapID)).GetReply(), "150 of 150")
	assert.Equal(t, wordLines(150), wordsOf(mapRows(c, summary)))
	assert.Len(t, itemCalls(c), before+3)
}

func TestAMapIsCheckedAgainstItsBudgetBeforeItStarts(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Files: map[string]string{"workspace/words.txt": wordLines(300)},
		Script: mapping(func(call *scripted.Call) scripted.Response {
			response := lastWord(call)
			response.Usage = scripted.Usage{Input: 100, Output: int64(min(call.MaxTokens, 2000))}
			return response
		}),
	})
	within := func(budget *broodv1.Budget) *broodv1.Run {
		return c.Submit(&broodv1.SendRequest{Text: mapOver(`"from": "words.txt"`), Budget: budget, Wait: true})
	}
	assert.Contains(t, within(&broodv1.Budget{MaxRuns: 100}).GetReply(), "Raise budget.maxRuns to 302 or more")
	assert.Contains(t, within(&broodv1.Budget{MaxCostUsd: 0.1}).GetReply(), "Raise budget.maxCostUsd")
	assert.Contains(t, within(&broodv1.Budget{MaxTokens: 50_000}).GetReply(), "Raise budget.maxTokens")
	assert.Empty(t, itemCalls(c))

	// These items cost far more than was estimated.
	root := within(&broodv1.Budget{MaxCostUsd: 1})
	assert.Regexp(t, `stopped early: the tree's budget of \$1.*Not started: items \d+-300`, root.GetReply())
	assert.Equal(t, "not_started", mapRows(c, root.GetReply())[299].Status)
	retried, err := c.Retry(c.Ctx, &broodv1.RetryRequest{Id: root.GetId(), MaxCostUsd: 5, Wait: true})
	require.NoError(t, err)
	assert.Contains(t, retried.GetRun().GetReply(), "300 of 300")
	assert.Len(t, itemCalls(c), 300)

	c.Configure(`agents: {defaults: {budget: {dailyCostUsd: 1.4}}}`)
	c.Restart()
	c.Write("workspace/words.txt", wordLines(3000))
	assert.Contains(t, c.Reply(postIn(c, "new", mapOver(`"from": "words.txt"`))), "agent main's daily budget")
}

func TestAMapBelowAChildStopsWithItsParentAndIsResumed(t *testing.T) {
	t.Parallel()
	slow := rig.NewLatch()
	c := rig.Start(t, rig.Options{
		Config: `agents: {defaults: {subagents: {maxSpawnDepth: 2, maxConcurrent: 1}}}`,
		Script: mapping(func(call *scripted.Call) scripted.Response {
			if call.Task() == "w3" {
				return slow.Then(call, lastWord(call))
			}
			return lastWord(call)
		}),
	})
	root := c.Post("spawn " + mapOver(`"items": ["w1", "w2", "w3", "w4", "w5", "w6"]`))
	require.NoError(t, c.Model.Await(c.Ctx, func() bool { return len(itemCalls(c)) == 3 }))
	c.Stop(root)
	c.AwaitOpen(0)
	for _, run := range c.Tree(root) {
		assert.True(t, record.Ended(run))
	}
	slow.Open()
	retried, err := c.Retry(c.Ctx, &broodv1.RetryRequest{Id: root.GetId(), Wait: true})
	require.NoError(t, err)
	assert.Equal(t, wordLines(6), wordsOf(mapRows(c, retried.GetRun().GetReply())))
	assert.Len(t, itemCalls(c), 7)
}

func TestAMapOfLargeFilesAndOneThatIsHopeless(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Files: map[string]string{
			"workspace/a/big.md": strings.Repeat("line\n", 20_000), "workspace/a/b/small.md": "small key-of-the-mock",
			"workspace/a/other.txt": "x", "workspace/words.txt": wordLines(200),
		},
		Script: mapping(func(call *scripted.Call) scripted.Response {
			switch {
			case strings.HasPrefix(call.Task(), "w"):
				return scripted.Fail(http.StatusNotFound, `{"error":{"message":"no such model"}}`)
			case strings.Contains(call.Task(), "Read it first") && call.Replies() == 0:
				return scripted.Use(scripted.Tool("read", `{"path": "a/big.md", "limit": 1}`))
			case call.Replies() > 0:
				return scripted.Say(fmt.Sprintf(`{"word": %q}`, call.Last()[:4]))
			}
			return lastWord(call)
		}),
	})
	assert.Equal(t, "[secret]\nline\n", wordsOf(mapRows(c, c.Ask(mapOver(`"from": "a/**/*.md"`)).GetReply())))
	assert.Equal(t, []string{"read"}, itemCalls(c)[0].Tools)
	assert.Contains(t, c.Ask(mapOver(`"from": "a/*.pdf"`)).GetReply(), "has no items")

	hopeless := c.Ask(mapOver(`"from": "words.txt"`))
	assert.Regexp(t, `0 of 200.*all failed.*Not started`, hopeless.GetReply())
	assert.Less(t, len(c.Tree(hopeless)), 40, "20 failures, and those that were under way")
}

func TestAMapOnStoredFoldersSurvivesAKillOfEverything(t *testing.T) {
	t.Parallel()
	const count = 240
	var heldFrom atomic.Int32
	var started atomic.Int32
	c := rig.Start(t, rig.Options{
		Config: inPostgres, Processes: rig.OneOfEach(),
		Files: map[string]string{"workspace/words.txt": wordLines(count)},
		Script: mapping(func(call *scripted.Call) scripted.Response {
			if from := heldFrom.Load(); started.Add(1) > from && from > 0 {
				return rig.Hang(call)
			}
			return lastWord(call)
		}),
	})
	heldFrom.Store(110)
	root := c.Post(mapOver(`"from": "words.txt"`))
	c.Eventually("the lane is full of held calls", func() bool { return started.Load() == 110+8 })
	for _, service := range []node.Service{node.Router, node.Scheduler, node.Worker} {
		c.Live(service)[0].Kill()
	}
	heldFrom.Store(0)
	for _, service := range []node.Service{node.Router, node.Scheduler, node.Worker} {
		c.Serve(service)
	}
	assert.Equal(t, wordLines(count), wordsOf(mapRows(c, c.Reply(root))))
	assert.Len(t, itemCalls(c), count+8, "only the calls in flight are made again")
	assert.Len(t, c.Tree(root), count+2)
}

func TestAMapIsHeldToItsMakersRules(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Config: `agents: {list: [{id: "main", sandbox: {mode: "non-main"}, tools: {approve: ["sessions_spawn"]}},
			{id: "blind", tools: {deny: ["read"]}}]}`,
		Script: mapping(lastWord),
	})
	root := c.Post(mapOver(`"items": ["w1", "w2"]`))
	approval := c.AwaitReason(root, broodv1.WaitReason_WAIT_REASON_APPROVAL).GetApproval()
	assert.Empty(t, itemCalls(c))
	allow := &broodv1.DecideRequest{Id: approval.GetId(), Decision: broodv1.Decision_DECISION_ALLOW_ONCE}
	_, err := c.Decide(c.Ctx, allow)
	require.NoError(t, err)
	assert.Equal(t, wordLines(2), wordsOf(mapRows(c, c.Reply(root))), "in its maker's folder")

	blind := c.Submit(&broodv1.SendRequest{Text: mapOver(`"from": "words.txt"`), AgentId: "blind"})
	assert.Contains(t, c.Reply(blind), "policy does not allow read")
}

func TestAnItemIsRetriedWhileItsMapRuns(t *testing.T) {
	t.Parallel()
	slow := rig.NewLatch()
	var mended atomic.Bool
	c := rig.Start(t, rig.Options{Script: mapping(func(call *scripted.Call) scripted.Response {
		switch {
		case call.Task() == "w2":
			return slow.Then(call, lastWord(call))
		case mended.Load():
			return lastWord(call)
		}
		return scripted.Say("no JSON")
	})})
	root := c.Post(mapOver(`"items": ["w1", "w2"]`))
	failed := c.AwaitTree(root, func(runs []*broodv1.Run) bool { return len(runs) == 4 && record.Ended(runs[2]) })[2]
	mended.Store(true)
	retried, err := c.Retry(c.Ctx, &broodv1.RetryRequest{Id: failed.GetId(), Wait: true})
	require.NoError(t, err)
	assert.Equal(t, failed.GetParentRunId(), retried.GetRun().GetParentRunId())
	slow.Open()
	assert.Contains(t, c.Reply(root), `status="ok"`)
	assert.Equal(t, wordLines(2), wordsOf(mapRows(c, c.Reply(root))))
}

func TestAnOutsideAgentIsGivenTheTaskWithItsItem(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: mapping(lastWord), Config: outsiders(t, "") + `agents: {list: [
		{id: "main", subagents: {allowAgents: ["coder"]}},
		{id: "coder", runtime: {type: "acp", acp: {agent: "able"}}}]}`})
	root := c.Ask(`{"task": "Count", "items": ["w1"], "agentId": "coder"}`)
	require.Contains(t, root.GetReply(), "1 of 1")
	assert.Equal(t, "heard Count,The,item:,w1", c.Tree(root)[2].GetReply())
}
