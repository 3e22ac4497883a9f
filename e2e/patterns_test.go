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
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

// fanOutAndIn has the root spawn children, and reply with their results in order.
func fanOutAndIn(children int, child func(*scripted.Call) scripted.Response) func(*scripted.Call) scripted.Response {
	return func(call *scripted.Call) scripted.Response {
		switch {
		case strings.HasPrefix(call.Task(), "part "):
			return child(call)
		case call.Replies() == 0:
			return rig.FanOut(children)
		default:
			return scripted.Say(strings.Join(slices.Sorted(slices.Values(rig.Results(call))), ","))
		}
	}
}

func didPart(call *scripted.Call) scripted.Response { return scripted.Say("did " + call.Task()) }

// allParts is fanOutAndIn's reply if each child's didPart arrives once.
func allParts(children int) string {
	parts := make([]string, children)
	for i := range parts {
		parts[i] = fmt.Sprint("did part ", i)
	}
	slices.Sort(parts)
	return strings.Join(parts, ",")
}

func TestFanOutAndInTakesSevenModelCalls(t *testing.T) {
	t.Parallel()
	for _, model := range []string{"mock/m", "claude/c"} {
		t.Run(model, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{
				Config:    `agents: {defaults: {model: "` + model + `"}}`,
				Script:    fanOutAndIn(5, didPart),
				Processes: rig.OneOfEach(),
			})
			root := c.Ask("go")
			assert.Equal(t, allParts(5), root.GetReply())
			assert.Len(t, c.Model.Calls(), 7)
			assert.EqualValues(t, 7, root.GetTreeUsage().GetModelCalls())
			assert.Equal(t, c.Model.Usage().Total(), record.Tokens(root.GetTreeUsage()))
			for _, child := range c.Tree(root)[1:] {
				assert.Equal(t, []any{root.GetId(), root.GetTraceId(), int32(1)}, []any{
					child.GetParentRunId(), child.GetTraceId(), child.GetDepth(),
				})
			}
		})
	}
}

func TestChildrenInSequence(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Processes: rig.OneOfEach(), Script: func(call *scripted.Call) scripted.Response {
		results := append([]string{"start"}, rig.Results(call)...)
		switch last := results[len(results)-1]; {
		case call.Task() != "go":
			return scripted.Say(call.Task() + "+1")
		case len(results) <= 3:
			return scripted.Use(scripted.Spawn(last), scripted.Yield())
		default:
			return scripted.Say(last)
		}
	}})
	assert.Equal(t, "start+1+1+1", c.Reply(c.Post("go")))
	assert.Equal(t, 1, c.Model.Peak())
}

func TestBranchOnAChildsFailure(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Processes: rig.OneOfEach(), Script: func(call *scripted.Call) scripted.Response {
		switch {
		case call.Task() == "risky":
			return scripted.Fail(400, `{"error":{"message":"no such thing"}}`)
		case call.Task() == "safe":
			return scripted.Say("plan B")
		case call.Replies() == 0:
			return scripted.Use(scripted.Spawn("risky"), scripted.Yield())
		case strings.Contains(call.Last(), `status="error"`) && strings.Contains(call.Last(), "no such thing"):
			return scripted.Use(scripted.Spawn("safe"), scripted.Yield())
		default:
			return scripted.Say(strings.Join(rig.Results(call), ","))
		}
	}})
	root := c.Ask("go")
	assert.Equal(t, "(no output),plan B", root.GetReply())
	assert.Equal(t, broodv1.EndReason_END_REASON_MODEL, c.Tree(root)[1].GetEndReason())
}

func TestReactToEachResult(t *testing.T) {
	t.Parallel()
	for name, wait := range map[string]scripted.Response{
		"yield for any": scripted.Use(scripted.Tool("sessions_yield", `{"wait":"any"}`)),
		"stop talking":  scripted.Say("noted"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// Each child may answer only once the parent has reacted to the one before.
			gates := map[string]*rig.Latch{"part 0": rig.NewLatch(), "part 1": rig.NewLatch(), "part 2": rig.NewLatch()}
			c := rig.Start(t, rig.Options{Processes: rig.OneOfEach(),
				Script: func(call *scripted.Call) scripted.Response {
					results := rig.Results(call)
					switch {
					case call.Task() != "go":
						return gates[call.Task()].Then(call, didPart(call))
					case call.Replies() == 0:
						return scripted.Use(rig.FanOut(3).Calls[:3]...)
					case len(results) < 3:
						gates[fmt.Sprint("part ", len(results))].Open()
						return wait
					default:
						return scripted.Say(strings.Join(results, ","))
					}
				}})
			root := c.Ask("go")
			assert.Equal(t, allParts(3), root.GetReply())
			assert.EqualValues(t, 5, root.GetUsage().GetModelCalls())
		})
	}
}

func TestFiveLevelsOnALaneOfOne(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Config:    `agents: {defaults: {maxConcurrent: 1, subagents: {maxConcurrent: 1, maxSpawnDepth: 5}}}`,
		Processes: rig.OneOfEach(),
		Script: func(call *scripted.Call) scripted.Response {
			switch {
			case !slices.Contains(call.Tools, "sessions_spawn"):
				return scripted.Say("leaf " + call.Task())
			case call.Replies() == 0:
				return scripted.Use(scripted.Spawn(call.Task()+"v"), scripted.Yield())
			default:
				return scripted.Say(rig.Results(call)[0] + "^")
			}
		},
	})
	root := c.Ask("go")
	assert.Equal(t, "leaf govvvvv^^^^^", root.GetReply())
	tree := c.Tree(root)
	assert.Len(t, tree, 6)
	assert.Len(t, c.Tree(tree[3]), 3, "a subtree")
}

func TestLaneHoldsAcrossWorkersAndSchedulers(t *testing.T) {
	t.Parallel()
	processes := rig.OneOfEach()
	processes[node.Worker] = 2
	processes[node.Scheduler] = 2
	full := rig.NewLatch()
	c := rig.Start(t, rig.Options{
		Config:    `agents: {defaults: {subagents: {maxConcurrent: 3}}}`,
		Processes: processes,
		Script: func(call *scripted.Call) scripted.Response {
			return full.Then(call, scripted.Response{Text: "a reply that comes in pieces", Pace: time.Millisecond})
		},
	})
	var runs []*broodv1.Run
	for range 60 {
		resp, err := c.Spawn(c.Ctx, &broodv1.SpawnRequest{Task: "work"})
		require.NoError(t, err)
		runs = append(runs, resp.GetRun())
	}
	c.AwaitOpen(3)
	load, err := c.GetLanes(c.Ctx, &broodv1.GetLanesRequest{})
	require.NoError(t, err)
	assert.ElementsMatch(t, []int32{1, 2}, []int32{
		load.GetWorkers()[0].GetRunning(), load.GetWorkers()[1].GetRunning(),
	})
	assert.EqualValues(t, 57, load.GetLanes()[1].GetQueued())

	c.Leader().Kill()
	full.Open()
	for _, run := range runs {
		c.Reply(run)
	}
	assert.Equal(t, 3, c.Model.Peak())
	assert.Len(t, c.Model.Calls(), 60)
}
