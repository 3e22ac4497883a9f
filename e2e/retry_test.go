package e2e

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

var noCredit = scripted.Fail(402, `{"error":{"message":"Your credit balance is too low"}}`)

func retried(c *rig.Cluster, run *broodv1.Run, totalUSD float64) *broodv1.Run {
	c.T.Helper()
	resp, err := c.Retry(c.Ctx, &broodv1.RetryRequest{Id: run.GetId(), Wait: true, MaxCostUsd: totalUSD})
	require.NoError(c.T, err)
	return resp.GetRun()
}

// callsFor counts the calls of a task that came after this many replies.
func callsFor(c *rig.Cluster, task string, replies int) (count int) {
	for _, call := range c.Model.Calls() {
		if call.Task() == task && call.Replies() == replies {
			count++
		}
	}
	return count
}

// twoSteps is a child that runs a command and then answers. While broke is set, only part 0 can answer.
func twoSteps(broke *atomic.Bool) scriptFunc {
	return func(call *scripted.Call) scripted.Response {
		switch {
		case call.Replies() == 0:
			return scripted.Use(scripted.Tool("exec", `{"command":"echo ran >> effects"}`))
		case broke.Load() && call.Task() != "part 0":
			return noCredit
		default:
			return didPart(call)
		}
	}
}

func TestRetryResumesATreeAndPaysForNothingTwice(t *testing.T) {
	t.Parallel()
	var broke atomic.Bool
	broke.Store(true)
	tree := fanOutAndIn(3, twoSteps(&broke))
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		if broke.Load() && call.Task() == "go" && call.Replies() > 0 {
			return noCredit
		}
		return tree(call)
	}})
	root := c.Ask("go")
	require.Equal(t, record.Error, root.GetState())
	root = retried(c, root, 0)
	require.Equal(t, record.Error, root.GetState(), "the credit is still spent")

	broke.Store(false)
	again := retried(c, root, 0)
	for _, part := range []string{"did part 0", "did part 1", "did part 2"} {
		assert.Equal(t, 1, strings.Count(again.GetReply(), part))
	}
	assert.Len(t, c.Tree(again), 3, "the child that ended well stays")
	assert.Equal(t, []int{1, 1, 1}, []int{callsFor(c, "go", 0), callsFor(c, "part 0", 1), callsFor(c, "part 1", 0)})
	assert.Equal(t, "ran\nran\nran\n", workspaceFile(c, "effects"))
}

func TestRetryOfAStoppedTreeLeavesOutTheChildThatWasStoppedFirst(t *testing.T) {
	t.Parallel()
	held := rig.NewLatch()
	c := rig.Start(t, rig.Options{Script: fanOutAndIn(3, func(call *scripted.Call) scripted.Response {
		return held.Then(call, didPart(call))
	})})
	root := c.Post("go")
	c.AwaitOpen(3)
	c.Stop(c.Tree(root)[1])
	c.Stop(root)
	held.Open()
	assert.Equal(t, "(no output),did part 1,did part 2", retried(c, root, 0).GetReply())
}

func TestBulkRetryResumesFailedTreesAndSkipsStoppedOnes(t *testing.T) {
	t.Parallel()
	var broke atomic.Bool
	broke.Store(true)
	tree := fanOutAndIn(2, twoSteps(&broke))
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		switch task := call.Task(); {
		case task == "hang":
			return rig.Hang(call)
		case !strings.HasPrefix(task, "m"):
			return tree(call)
		case broke.Load():
			return noCredit
		default:
			return echo(call)
		}
	}})
	for _, run := range postMany(c, 3) {
		c.Wait(run)
	}
	holed := c.Ask("go")
	require.Equal(t, record.OK, holed.GetState(), "it answered without its failed child")
	c.Stop(c.Submit(&broodv1.SendRequest{Text: "hang", SessionKey: "stopped"}))

	broke.Store(false)
	listed := printsJSON(c, &broodv1.RetryFailedResponse{}, "retry", "--failed", "--since", "1h", "--dry-run")
	assert.Len(t, listed.GetFailedRuns(), 4)
	resumed := printsJSON(c, &broodv1.RetryFailedResponse{}, "retry", "--failed", "--since", "1h").GetRuns()
	require.Len(t, resumed, 4)
	assert.Contains(t, c.Reply(resumed[0]), "did part 1")
	for _, run := range resumed[1:] {
		c.Reply(run)
	}
	assert.Empty(t, prints(c, "retry", "--failed", "--since", "1h"), "none is left")
}

func TestRetryNarrowsRightsToTodaysConfig(t *testing.T) {
	t.Parallel()
	const agents = `agents: {list: [{id: "main", subagents: {allowAgents: [%s]}}, {id: "helper"}]}`
	c := rig.Start(t, rig.Options{
		Config: strings.Replace(agents, "%s", `"helper"`, 1),
		Script: inTurn(scripted.Use(scripted.Tool("sessions_spawn", `{"task":"t","agentId":"helper"}`),
			scripted.Yield()), noCredit, noCredit),
	})
	root := c.Ask("go")
	c.Configure(strings.Replace(agents, "%s", `"main"`, 1))
	c.Restart()
	assert.Len(t, c.Tree(retried(c, root, 0)), 1)
}

// spendthrift reads one file after another, at about a cent a call, until it has made this many calls.
func spendthrift(calls int) scriptFunc {
	return func(call *scripted.Call) scripted.Response {
		response := didPart(call)
		if call.Replies() < calls {
			response = scripted.Use(scripted.Tool("write",
				`{"path":"f`+strings.Repeat("x", call.Replies())+`","content":"x"}`))
		}
		response.Usage = scripted.Usage{Input: 2000, Output: int64(min(4000, call.MaxTokens))}
		return response
	}
}

func TestAParentAnswersAfterAChildSpendsTheBudgetAndRetryRaisesIt(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Config: `agents: {defaults: {budget: {maxCostUsd: 0.1}}}`,
		Script: fanOutAndIn(1, spendthrift(15)),
	})
	root := c.Ask("go")
	require.Equal(t, record.OK, root.GetState(), root.GetError())
	assert.LessOrEqual(t, root.GetTreeUsage().GetCostUsd(), 0.1)
	assert.Equal(t, broodv1.EndReason_END_REASON_BUDGET, c.Tree(root)[1].GetEndReason())

	_, err := c.Retry(c.Ctx, &broodv1.RetryRequest{Id: root.GetId(), MaxCostUsd: 0.05})
	assert.Equal(t, "BUDGET", reasonOf(err))
	second := retried(c, root, 0.15)
	assert.NotContains(t, second.GetReply(), "did part 0")
	assert.LessOrEqual(t, root.GetTreeUsage().GetCostUsd()+second.GetTreeUsage().GetCostUsd(), 0.15)
	assert.Contains(t, retried(c, second, 1).GetReply(), "did part 0")
	assert.Equal(t, 1, callsFor(c, "part 0", 3))
}

func TestRetryOfAWorkflowResumesItsAgent(t *testing.T) {
	t.Parallel()
	var broke atomic.Bool
	broke.Store(true)
	c := rig.Start(t, rig.Options{Script: twoSteps(&broke)})
	run := c.Wait(startWorkflow(c, "steps:\n  - id: a\n    agent: main\n    prompt: work\n", ""))
	require.Contains(t, run.GetError(), "credit")
	broke.Store(false)
	assert.Contains(t, retried(c, run, 0).GetReply(), "did work")
	assert.Equal(t, "ran\n", workspaceFile(c, "effects"))
}
