package e2e

import (
	"cmp"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

func TestRunawaysEndWithAStatedReason(t *testing.T) {
	t.Parallel()
	var n atomic.Int32
	for name, tc := range map[string]struct {
		next func() scripted.Response
		says string
	}{
		"the same call": {
			func() scripted.Response { return scripted.Use(scripted.Tool("subagents", `{}`)) },
			"200 model calls (maxSteps)",
		},
		"varied calls": {func() scripted.Response {
			return scripted.Use(scripted.Tool(fmt.Sprint("t", n.Add(1)), `{}`))
		}, "200 model calls (maxSteps)"},
		"child after child": {func() scripted.Response { return rig.FanOut(2) }, "200 runs (maxRuns)"},
		"heavy calls": {func() scripted.Response {
			return scripted.Response{Calls: []scripted.ToolCall{scripted.Tool("subagents", `{}`)},
				Usage: scripted.Usage{Input: 150_000, Output: 10}}
		}, "10000000 tokens (maxTokens)"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{Config: `agents: {defaults: {compaction: {enabled: false}}}`,
				Script: func(call *scripted.Call) scripted.Response {
					if call.Task() != "go" {
						return didPart(call)
					}
					response := tc.next()
					response.Text = "working on it"
					response.Usage.Input = cmp.Or(response.Usage.Input, 1000)
					return response
				}})
			run := c.Ask("go")
			reason := broodv1.EndReason_END_REASON_BUDGET
			if strings.Contains(tc.says, "maxRuns") { // it is the spawns that are refused
				reason = broodv1.EndReason_END_REASON_REPEATED_FAILURE
			}
			assert.Equal(t, []any{record.Error, reason, "working on it"},
				[]any{run.GetState(), run.GetEndReason(), run.GetPartial()})
			assert.Contains(t, run.GetError(), tc.says)
			assert.LessOrEqual(t, len(c.Tree(run)), 200)
			assert.LessOrEqual(t, c.Model.Usage().Total(), int64(10_000_000))
		})
	}
}

func TestFiftyChildrenUnderOneDollar(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Config: `agents: {defaults: {budget: {maxCostUsd: 1}, subagents: {maxConcurrent: 50,
			maxChildrenPerAgent: 50}}}`,
		Script: fanOutAndIn(50, func(call *scripted.Call) scripted.Response {
			return scripted.Response{
				Text:  "a costly reply",
				Pace:  5 * time.Millisecond,
				Usage: scripted.Usage{Input: 500, CacheRead: 100, Output: int64(call.MaxTokens)},
			}
		}),
	})
	root := c.Ask("go")
	counted := c.Model.Usage()
	spent := (float64(counted.Input) + 2*float64(counted.Output)) / 1e6
	assert.LessOrEqual(t, root.GetTreeUsage().GetCostUsd(), 1.0)
	assert.InDelta(t, 0.875, spent, 0.125, "most of the budget is used, and no more than all")
	for _, child := range c.Tree(root)[1:] {
		assert.Equal(t, "a costly reply", child.GetReply(), "each has had a part of it")
	}

	for by := range broodv1.UsageGroup_name {
		report, err := c.GetUsage(c.Ctx, &broodv1.GetUsageRequest{By: broodv1.UsageGroup(by)})
		require.NoError(t, err)
		var sum *broodv1.Usage
		for _, row := range report.GetRows() {
			sum = record.AddUsage(sum, row.GetUsage())
		}
		for _, u := range []*broodv1.Usage{sum, report.GetTotal()} {
			assert.Equal(t, counted, scripted.Usage{
				Input: u.GetInputTokens(), Output: u.GetOutputTokens(), CacheRead: u.GetCacheReadTokens(),
			}, by)
			assert.InDelta(t, root.GetTreeUsage().GetCostUsd(), u.GetCostUsd(), 1e-9)
			assert.Len(t, c.Model.Calls(), int(u.GetModelCalls()))
		}
	}
}

func spendAll(call *scripted.Call) scripted.Response {
	return scripted.Response{
		Text:  "so far",
		Calls: []scripted.ToolCall{scripted.Yield()},
		Usage: scripted.Usage{Input: 500, Output: int64(call.MaxTokens)},
	}
}

func TestParentGivesAChildPartOfItsBudget(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: once(spendAll, spawnWith(`{"task":"t","budget":{"maxCostUsd":0.1}}`))})
	root := c.Ask("go")
	assert.Contains(t, root.GetReply(), "budget of $0.1 (maxCostUsd)")
	assert.Contains(t, root.GetReply(), "so far")
	assert.InDelta(t, 0.095, c.Tree(root)[1].GetUsage().GetCostUsd(), 0.005)
}

func TestDailyBudgetOutlivesARestart(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: `agents: {list: [{id: "main", budget: {dailyCostUsd: 0.05}},
		{id: "free"}]}`, Script: func(call *scripted.Call) scripted.Response {
		if call.Task() == "hi" {
			return echo(call)
		}
		return spendAll(call)
	}})
	first := c.Ask("spend")
	assert.Contains(t, first.GetError(), "dailyCostUsd")
	c.Restart()
	second := c.Submit(&broodv1.SendRequest{Text: "spend", SessionKey: "other", Wait: true})
	// A new day in UTC brings a new budget.
	sameDay := first.GetCreatedAt().AsTime().YearDay() == second.GetEndedAt().AsTime().YearDay()
	assert.True(t, !sameDay || first.GetUsage().GetCostUsd()+second.GetUsage().GetCostUsd() <= 0.05)
	assert.Equal(t, "hi", c.Reply(c.Submit(&broodv1.SendRequest{Text: "hi", AgentId: "free"})))
}

func TestBrokenStreamsCountAgainstABudgetAndRefusalsDoNot(t *testing.T) {
	t.Parallel()
	cut := scripted.Response{Text: strings.Repeat("word ", 40_000), Cut: true}
	refused := scripted.Fail(500, "broken")
	c := rig.Start(t, rig.Options{Script: inTurn(refused, refused, scripted.Say("whole"), cut, cut, cut, cut)})
	ask := func(session string) *broodv1.Run {
		// Each request has about 25,000 tokens, and reserves about 60,000.
		return c.Submit(&broodv1.SendRequest{
			Text:       strings.Repeat("word ", 20_000),
			SessionKey: session,
			Wait:       true,
			Budget:     &broodv1.Budget{MaxTokens: 100_000},
		})
	}
	assert.Equal(t, "whole", ask("refused").GetReply())
	run := ask("cut")
	assert.Equal(t, broodv1.EndReason_END_REASON_BUDGET, run.GetEndReason())
	assert.Positive(t, run.GetUsage().GetCostUsd())
	assert.Equal(t, run.GetUsage().GetCostUsd(), run.GetUsage().GetEstimatedCostUsd())
	assert.LessOrEqual(t, len(c.Model.Calls()), 3+2)
}

func TestAStoppedCallCostsWhatItProbablyCostAndShowsInEveryReport(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Config: `models: {providers: {mock: {models: [{id: "caching", cost: {input: 5, output: 25, cacheRead: 0.5}}]}}},
			agents: {defaults: {model: "mock/caching"}}`,
		Script: func(call *scripted.Call) scripted.Response {
			if strings.Contains(call.Last(), "slow") {
				return rig.Hang(call)
			}
			return scripted.Response{Text: "ok", Usage: scripted.Usage{Input: 100_000, Output: 10}}
		},
	})
	c.Ask(strings.Repeat("word ", 80_000))
	run := c.Post("slow")
	c.AwaitOpen(1)
	stopped := c.Stop(run).GetUsage()
	assert.InDelta(t, 0.05, stopped.GetCostUsd(), 0.01, "its prompt was in the provider's cache")
	assert.Equal(t, stopped.GetCostUsd(), stopped.GetEstimatedCostUsd())
	for by := broodv1.UsageGroup_USAGE_GROUP_AGENT; by <= broodv1.UsageGroup_USAGE_GROUP_SESSION; by++ {
		report, err := c.GetUsage(c.Ctx, &broodv1.GetUsageRequest{By: by})
		require.NoError(t, err)
		assert.Equal(t, stopped.GetCostUsd(), report.GetTotal().GetEstimatedCostUsd())
		assert.Equal(t, stopped.GetCostUsd(), report.GetRows()[0].GetUsage().GetEstimatedCostUsd(), by)
	}
}
