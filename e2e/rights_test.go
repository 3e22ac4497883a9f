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

// callOrListTools is a model that makes the call which a message spells out as "use TOOL ARGUMENTS",
// and then replies with the result. To any other message it replies with the tools that it is offered.
func callOrListTools(call *scripted.Call) scripted.Response {
	last := call.Messages[len(call.Messages)-1]
	_, asked, found := strings.Cut(last.Text, "use ")
	switch {
	case last.Role == scripted.RoleTool:
		return scripted.Say(last.Text)
	case found && !strings.Contains(last.Text, "tools: "):
		tool, arguments, _ := strings.Cut(asked, " ")
		return scripted.Use(scripted.Tool(tool, arguments))
	default:
		return scripted.Say("tools: " + strings.Join(call.Tools, " "))
	}
}

// childOf waits for a run that starts one other, and returns that.
func childOf(c *rig.Cluster, parent *broodv1.Run) *broodv1.Run {
	c.T.Helper()
	tree := c.Tree(c.Wait(parent))
	require.Len(c.T, tree, 2, c.Wait(parent).GetReply())
	return c.Wait(tree[1])
}

// awaitJobRun returns the run of the only job that has come due, once it has ended.
func awaitJobRun(c *rig.Cluster) *broodv1.Run {
	c.T.Helper()
	var runs []*broodv1.Run
	isJob := func(run *broodv1.Run) bool { return run.GetLane() == broodv1.Lane_LANE_CRON }
	c.Eventually("the job has started", func() bool {
		list, err := c.ListRuns(c.Ctx, &broodv1.ListRunsRequest{})
		require.NoError(c.T, err)
		runs = list.GetRuns()
		return slices.ContainsFunc(runs, isJob)
	})
	return c.Wait(runs[slices.IndexFunc(runs, isJob)])
}

func addDueJob(model string) string {
	const call = `use cron {"action":"add","job":{"sessionTarget":"isolated",` +
		`"schedule":{"at":%q},"payload":{"message":"go","model":%q}}}`
	return fmt.Sprintf(call, time.Now().Format(time.RFC3339), model)
}

func TestNamingAModelGainsNoTool(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: callOrListTools, Config: `
		models: {providers: {weak: {baseUrl: "{{model}}/v1"}, strong: {baseUrl: "{{model}}/v1"}}},
		tools: {byProvider: {weak: {deny: ["exec"]}}},
		agents: {entries: {
			main: {model: "weak/m", subagents: {allowAgents: ["*"]}},
			clerk: {model: "weak/m"},
			coder: {model: "strong/m"},
		}}`})
	for arguments, hasExec := range map[string]bool{
		`"model":"strong/m"`:                   false,
		`"model":"strong/m","agentId":"clerk"`: false,
		`"agentId":"coder"`:                    true, // the operator has let main hand work to it
	} {
		tools := strings.Fields(childOf(c, c.Post(`use sessions_spawn {"task":"go",`+arguments+`}`)).GetReply())
		assert.Contains(t, tools, "read", arguments)
		assert.Equal(t, hasExec, slices.Contains(tools, "exec"), arguments)
	}

	c.Ask(addDueJob("strong/m"))
	job := awaitJobRun(c)
	assert.Equal(t, "strong/m", job.GetModel())
	assert.Contains(t, job.GetReply(), "read")
	assert.NotContains(t, job.GetReply(), "exec")
}

func TestAChildsSessionKeepsItsChatsLimitsWhenAnotherChatWrites(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: callOrListTools, Config: `session: {groupScope: "main"},
		channels: {irc: {groups: {public: {tools: {deny: ["exec"]}}, staff: {tools: {deny: ["write"]}}}}}`})
	room := func(id string) *broodv1.Origin {
		return &broodv1.Origin{Channel: "irc", Peer: &broodv1.Peer{Kind: "group", Id: id}}
	}
	parent := c.Submit(&broodv1.SendRequest{Text: `use sessions_spawn {"task":"go"}`, Origin: room("public")})
	child := childOf(c, parent)
	assert.Contains(t, child.GetReply(), "write")

	later := c.Submit(&broodv1.SendRequest{Text: "go", SessionKey: child.GetSessionKey(), Origin: room("staff")})
	tools := c.Reply(later)
	assert.Contains(t, tools, "read")
	assert.NotContains(t, tools, "exec")
	assert.NotContains(t, tools, "write")
}

func TestNoJobIsMadeUnderACallersBudget(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: callOrListTools})
	for _, budget := range []*broodv1.Budget{{MaxCostUsd: 5}, {MaxRuns: 1}, {MaxTokens: 1_000_000}} {
		run := c.Submit(&broodv1.SendRequest{Text: addDueJob(""), Budget: budget})
		assert.Contains(t, c.Reply(run), "a job would spend outside it")
	}
	jobs, err := broodv1.NewJobServiceClient(c.Conn).ListJobs(c.Ctx, &broodv1.ListJobsRequest{})
	require.NoError(t, err)
	assert.Empty(t, jobs.GetJobs())
}

func TestAJobThatAnotherAgentAskedForStaysWithinThatAgentsBudgets(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Config: `tools: {sessions: {visibility: "all"}, agentToAgent: {enabled: true}},
			agents: {defaults: {params: {maxTokens: 100}},
				entries: {main: {budget: {maxRuns: 7, dailyCostUsd: 1}}, rich: {}}}`,
		Script: func(call *scripted.Call) scripted.Response {
			switch {
			case strings.Contains(call.Last(), "scheduled job"):
				return scripted.Response{Text: "dear", Usage: scripted.Usage{Input: 5_000_000}}
			case call.Last() == "delegate":
				return scripted.Use(scripted.Tool("sessions_send",
					fmt.Sprintf(`{"agentId":"rich","message":%q}`, addDueJob(""))))
			default:
				return callOrListTools(call)
			}
		},
	})
	first := c.Ask("delegate")
	job := awaitJobRun(c)
	assert.Equal(t, "rich", job.GetAgentId())
	assert.EqualValues(t, 7, job.GetBudget().GetMaxRuns())
	require.Greater(t, job.GetUsage().GetCostUsd(), 1.0)

	next := c.Ask("go")
	if first.GetCreatedAt().AsTime().YearDay() == next.GetEndedAt().AsTime().YearDay() {
		assert.Contains(t, next.GetError(), "agent main's daily budget")
	}
}

func TestARequestsBudgetIsHonouredOrRefusedAndAModelsRaisesNothing(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Config: `agents: {defaults: {budget: {maxRuns: 2}, subagents: {maxSpawnDepth: 2}}}`,
		Script: func(call *scripted.Call) scripted.Response {
			switch {
			case call.Task() == "fail":
				return scripted.Fail(400, "no")
			case call.Task() == "lead" && call.Replies() == 0:
				spawn := scripted.Tool("sessions_spawn", `{"task":"middle","budget":{"maxRuns":400}}`)
				return scripted.Use(spawn, scripted.Yield())
			case call.Task() == "middle" && call.Replies() == 0:
				return scripted.Use(scripted.Spawn("leaf"))
			default:
				return scripted.Say("done")
			}
		},
	})
	send := func(text, session string, budget *broodv1.Budget) *broodv1.Run {
		return c.Submit(&broodv1.SendRequest{Text: text, SessionKey: session, Budget: budget, Wait: true})
	}
	assert.Len(t, c.Tree(send("lead", "usual", nil)), 2)
	_, err := c.Send(c.Ctx, &broodv1.SendRequest{Text: "lead", Budget: &broodv1.Budget{MaxRuns: 400}})
	assert.ErrorContains(t, err, "budget.maxRuns is 400, and the config allows agent main at most 2")
	assert.Len(t, c.Tree(send("lead", "held", &broodv1.Budget{MaxRuns: 400, NarrowOnly: true})), 2)

	raised := &broodv1.Budget{MaxRuns: 2, MaxTokens: 50_000_000, MaxCostUsd: 50}
	failed := send("fail", "failed", raised)
	assert.Equal(t, raised.String(), failed.GetBudget().String())
	retried, err := c.Retry(c.Ctx, &broodv1.RetryRequest{Id: failed.GetId(), Wait: true})
	require.NoError(t, err)
	assert.Equal(t, raised.String(), retried.GetRun().GetBudget().String())
}
