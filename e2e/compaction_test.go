package e2e

import (
	"fmt"
	"math"
	"slices"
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

// smallWindow leaves about 12,000 tokens for a request.
const smallWindow = `models: {providers: {small: {baseUrl: "{{model}}/v1", apiKey: "none", models: [{id: "s", ` +
	`name: "s", contextWindow: 16000}]}}},
	agents: {defaults: {model: "small/s"}}, tools: {allow: ["sessions_spawn", "sessions_yield"]}`

func isSummary(call *scripted.Call) bool { return strings.Contains(call.System, "You compact") }

func summaries(c *rig.Cluster) int {
	return len(slices.DeleteFunc(c.Model.Calls(), func(call *scripted.Call) bool { return !isSummary(call) }))
}

func filler(i, bytes int) string {
	return fmt.Sprintf("note %d %s", i, strings.Repeat("word ", bytes/5))
}

var overflow = scripted.Fail(400, `{"error":{"code":"context_length_exceeded","message":"The prompt does not fit"}}`)

func TestCompactionComesBeforeTheWindowFills(t *testing.T) {
	t.Parallel()
	const id = "3f2a9c1e-77b0-4c55-9d1e-0a1b2c3d4e5f"
	c := rig.Start(t, rig.Options{Config: smallWindow, Script: func(call *scripted.Call) scripted.Response {
		assert.Less(t, len(call.Body)/4, 16000)
		if isSummary(call) {
			return scripted.Say("they took notes")
		}
		return scripted.Response{Text: "noted", Thinking: "a thought"}
	}})
	sent := 1
	c.Reply(c.Post("the order is " + id))
	for ; summaries(c) == 0; sent++ {
		require.Less(t, sent, 30)
		c.Reply(c.Post(filler(sent, 4000)))
	}
	c.Restart()
	c.Reply(c.Post("and now?"))
	assert.Equal(t, 1, summaries(c), "the next message does not compact again")
	last := c.Model.Calls()[len(c.Model.Calls())-1]
	assert.Contains(t, last.Task(), "they took notes")
	assert.Contains(t, last.Task(), id)
	assert.Contains(t, last.Text(), fmt.Sprint("note ", sent-1))
	assert.NotContains(t, last.Text(), "note 1 ")

	history, err := c.GetHistory(c.Ctx, &broodv1.GetHistoryRequest{})
	require.NoError(t, err)
	assert.Len(t, history.GetMessages(), 2*(sent+1)+1, "the whole transcript stays stored")
}

// The provider's real window is far below the configured one, for summaries too.
func TestOverflowCompactsAndDoesNotFallBack(t *testing.T) {
	t.Parallel()
	var window atomic.Int64
	window.Store(math.MaxInt64)
	c := rig.Start(t, rig.Options{Config: withFallback, Script: func(call *scripted.Call) scripted.Response {
		switch {
		case int64(len(call.Text())) > window.Load():
			return overflow
		case isSummary(call):
			return scripted.Say("they took notes")
		default:
			return scripted.Say("noted")
		}
	}})
	for i := range 10 {
		c.Reply(c.Post(filler(i, 10_000)))
	}
	window.Store(35_000)
	assert.Equal(t, "noted", c.Reply(c.Post("and now?")))
	assert.NotContains(t, modelsCalled(c), "c")
	assert.Equal(t, "and now?", c.Model.Calls()[len(c.Model.Calls())-1].Last())
}

func TestFailedSummaryLeavesTheHistoryAlone(t *testing.T) {
	t.Parallel()
	for name, summary := range map[string]scripted.Response{
		"empty": scripted.Say(""), "refused": scripted.Fail(400, `{"error":{"message":"no"}}`), "overflows": overflow,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var full atomic.Bool
			c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
				switch {
				case isSummary(call):
					return summary
				case full.Load():
					return overflow
				default:
					return scripted.Say(call.Task())
				}
			}})
			c.Reply(c.Post("the first message"))
			full.Store(true)
			assert.Equal(t, record.Error, c.Ask("the second").GetState())
			assert.LessOrEqual(t, len(c.Model.Calls()), 12)
			full.Store(false)
			assert.Equal(t, "the first message", c.Reply(c.Post("the third")))
		})
	}
}

func outputCaps(c *rig.Cluster) (caps []int) {
	for _, call := range c.Model.Calls() {
		caps = append(caps, call.MaxTokens)
	}
	return caps
}

func TestARequestThatCannotShrinkFailsOnceItsCapIsLow(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: func(*scripted.Call) scripted.Response { return overflow }})
	assert.Equal(t, broodv1.EndReason_END_REASON_CONTEXT, c.Ask("go").GetEndReason())
	assert.Equal(t, []int{16384, 4096, 1024}, outputCaps(c))
}

// numberedLines is a text of which every line can be told from all others.
func numberedLines(name string, count int) []string {
	lines := make([]string, count)
	for i := range lines {
		lines[i] = fmt.Sprintf("<%s line %d>", name, i)
	}
	return lines
}

func TestEveryLineOfEveryResultIsReadThoughTheyOverfillTheWindow(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ children, lines int }{"many": {20, 500}, "each too large": {2, 4500}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := strings.Replace(smallWindow, `model: "small/s"`,
				`model: "small/s", subagents: {maxChildrenPerAgent: 20}`, 1)
			c := rig.Start(t, rig.Options{Config: config, Script: func(call *scripted.Call) scripted.Response {
				assert.Less(t, len(call.Body)/4, 16000)
				switch {
				case isSummary(call):
					return scripted.Say("it has read some")
				case strings.HasPrefix(call.Task(), "part"):
					return scripted.Say(strings.Join(numberedLines(call.Task(), test.lines), "\n"))
				case call.Last() == "go":
					return rig.FanOut(test.children)
				default:
					return scripted.Say("merged")
				}
			}})
			assert.Equal(t, "merged", c.Reply(c.Post("go")))
			read := map[string]int{}
			for _, call := range c.Model.Calls() {
				for line := range strings.SplitSeq(call.Text(), "\n") {
					read[line]++
				}
			}
			for child := range test.children {
				for _, line := range numberedLines(fmt.Sprint("part ", child), test.lines) {
					require.Equal(t, 1, read[line], line)
				}
			}
		})
	}
}

func TestWithoutCompactionResultsAreTrimmedAndSayHowToReadThem(t *testing.T) {
	t.Parallel()
	config := strings.Replace(smallWindow, `model: "small/s"`, `model: "small/s", compaction: {enabled: false}`, 1)
	c := rig.Start(t, rig.Options{Config: config, Script: fanOutAndIn(3, func(call *scripted.Call) scripted.Response {
		return scripted.Say(call.Task() + filler(0, 90_000))
	})})
	assert.Equal(t, 3, strings.Count(c.Reply(c.Post("go")), "bytes left out"))
	assert.Equal(t, 3, strings.Count(lastCall(c).Text(), "To read it all"))
	assert.Less(t, len(lastCall(c).Body)/4, 16000)
}

func TestACutSummaryReplacesNothingAndGuidanceArrivesWhole(t *testing.T) {
	t.Parallel()
	guidance := "Keep " + filler(0, 1000) + "and the key."
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		if isSummary(call) {
			assert.True(t, strings.HasSuffix(call.Last(), guidance))
			return scripted.Response{Text: "Kim asked for thr", Finish: scripted.FinishLength}
		}
		return scripted.Say(call.Task())
	}})
	c.Reply(c.Post("The key is under the blue pot."))
	started, err := broodv1.NewChatServiceClient(c.Conn).RunCommand(c.Ctx,
		&broodv1.RunCommandRequest{Text: "/compact " + guidance})
	require.NoError(t, err)
	assert.Contains(t, c.Wait(started.GetRun()).GetError(), "replaces nothing")
	assert.Equal(t, 3, summaries(c))
	assert.Equal(t, "The key is under the blue pot.", c.Reply(c.Post("Where is it?")))
}

func TestARunGoesOnWithoutASummaryThatItCanDoWithout(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: smallWindow, Script: func(call *scripted.Call) scripted.Response {
		if isSummary(call) {
			return scripted.Response{Text: "they took no", Finish: scripted.FinishLength}
		}
		return scripted.Say("noted")
	}})
	for i := 0; summaries(c) == 0; i++ {
		require.Equal(t, "noted", c.Reply(c.Post(filler(i, 4000))))
	}
	assert.Contains(t, lastCall(c).Task(), "note 0 ")
}

func TestAResultThatArrivesDuringASummaryIsSeenOnce(t *testing.T) {
	t.Parallel()
	child, summary := rig.NewLatch(), rig.NewLatch()
	task := filler(0, 80_000)
	var overflowed atomic.Bool
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		switch {
		case isSummary(call):
			child.Open()
			return summary.Then(call, scripted.Say("it spawned one"))
		case call.Task() == "part 0":
			return child.Then(call, didPart(call))
		case call.Last() == task:
			return scripted.Use(scripted.Spawn("part 0"))
		case !overflowed.Swap(true):
			return overflow
		default:
			return scripted.Say(strings.Join(rig.Results(call), ","))
		}
	}})
	root := c.Post(task)
	c.AwaitTree(root, func(runs []*broodv1.Run) bool { return len(runs) == 2 && record.Ended(runs[1]) })
	summary.Open()
	assert.Equal(t, "did part 0", c.Reply(root))
}
