package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

// pricedProviders has two providers that are known by name to charge, and one of which nothing is known.
const pricedProviders = `models: {providers: {
	anthropic: {baseUrl: "{{model}}", apiKey: "key-of-claude"},
	openrouter: {baseUrl: "{{model}}/v1", apiKey: "key-of-the-mock"},
	own: {baseUrl: "{{model}}/v1"}}},`

func usesTenThousandTokens(call *scripted.Call) scripted.Response {
	response := obey(call)
	response.Usage = scripted.Usage{Input: 9000, Output: 1000}
	return response
}

func TestEstimatedAndUnknownCostsSaySo(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: usesTenThousandTokens, Config: pricedProviders + `agents: {entries: {
		listed: {model: "anthropic/claude-opus-5-6"}, unlisted: {model: "anthropic/claude-opus-9"},
		unpriced: {model: "own/m"}, routed: {model: "openrouter/house-model"}}}`})
	for agent, want := range map[string]string{"listed": " $0.0560", "unlisted": " ~$0.0700", "unpriced": " unknown"} {
		run := c.Submit(&broodv1.SendRequest{AgentId: agent, Text: "hi", Wait: true})
		require.Equal(t, record.OK, run.GetState(), run.GetError())
		assert.Contains(t, prints(c, "tree", run.GetId()), want)
		assert.Contains(t, prints(c, "history", run.GetId()), want)
	}
	assert.Contains(t, tell(c, "agent:unpriced:main", order("session_status")), `"unpricedCalls":1,"cost":"unknown"`)
	assert.Contains(t, tell(c, "agent:unlisted:main", order("session_status")), `"cost":"~$0.0700"`)

	tell(c, "agent:routed:main", "hi")
	assert.Equal(t, "openrouter/house-model", lastCall(c).Model)
}

func TestADollarLimitThatCannotBeCountedIsRefused(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: obey, Config: pricedProviders + `
		tools: {sessions: {visibility: "all"}, agentToAgent: {enabled: true}},
		agents: {entries: {main: {default: true}, unpriced: {model: "own/m"},
			terse: {compaction: {model: "own/m"}},
			hedged: {model: {primary: "mock/m", fallbacks: ["own/m"]}}, routed: {model: "openrouter/auto"}}}`})
	const why = "own/m has no known price"
	dollar := &broodv1.Budget{MaxCostUsd: 1}
	refused := func(_ any, err error) {
		t.Helper()
		assert.Equal(t, codes.InvalidArgument, status.Code(err))
		assert.ErrorContains(t, err, why)
	}
	refused(c.Send(c.Ctx, &broodv1.SendRequest{AgentId: "unpriced", Text: "hi", Budget: dollar}))
	refused(c.Send(c.Ctx, &broodv1.SendRequest{AgentId: "hedged", Text: "hi", Budget: dollar}))
	refused(c.Send(c.Ctx, &broodv1.SendRequest{AgentId: "terse", Text: "hi", Budget: dollar}))
	refused(c.Spawn(c.Ctx, &broodv1.SpawnRequest{Task: "hi", Model: "own/m", Budget: dollar}))
	workflows := broodv1.NewWorkflowServiceClient(c.Conn)
	const steps = "steps: [{id: a, agent: main, prompt: hi}, {id: b, agent: main, model: own/m, prompt: hi}]"
	refused(workflows.RunWorkflow(c.Ctx, &broodv1.RunWorkflowRequest{Text: steps, Budget: dollar}))
	refused(workflows.RunWorkflow(c.Ctx, &broodv1.RunWorkflowRequest{Text: "cost_limit: {max_usd: 1}\n" + steps}))
	_, stderr := exits(t, 2, c.Command("send", "--agent", "unpriced", "--max-cost", "1", "hi"))
	assert.Contains(t, stderr, why)

	setModel := func(agent, model string) {
		request := fmt.Sprintf(`{"sessionKey": "agent:%s:own", "text": "/model %s"}`, agent, model)
		code, answer := c.HTTP("POST", "/v1/commands", request)
		require.Equal(t, http.StatusOK, code, answer)
	}
	setModel("main", "own/m")
	refused(c.Send(c.Ctx, &broodv1.SendRequest{SessionKey: "agent:main:own", Text: "hi", Budget: dollar}))
	assert.Empty(t, c.Model.Calls())

	limited := func(session, text string) string {
		return c.Reply(c.Submit(&broodv1.SendRequest{SessionKey: session, Text: text, Budget: dollar}))
	}
	setModel("unpriced", "mock/m")
	assert.NotEmpty(t, limited("agent:unpriced:own", "hi"), "the session's own model has a price")
	assert.NotEmpty(t, limited("agent:routed:main", "hi"), "an assumed price can be counted")
	assert.NotEmpty(t, tell(c, "agent:unpriced:main", "hi"), "the config's own budget refuses nothing")

	assert.Contains(t, limited("a", order("sessions_spawn", "task", "hi", "model", "own/m")), why)
	assert.Contains(t, limited("b", order("sessions_send", "sessionKey", "agent:unpriced:main", "message", "hi")), why)
	budget := map[string]float64{"maxCostUsd": 1}
	assert.Contains(t, tell(c, "c", order("sessions_spawn", "task", "hi", "model", "own/m", "budget", budget)), why)
}

func TestARunUnderADollarLimitEndsWhenItsModelLosesItsPrice(t *testing.T) {
	t.Parallel()
	latch := rig.NewLatch()
	config := func(cost string) string {
		return `models: {providers: {own: {baseUrl: "{{model}}/v1", models: [{id: "m", cost: ` + cost + `}]}}},
			agents: {defaults: {model: "own/m"}}`
	}
	c := rig.Start(t, rig.Options{Config: config("{input: 1}"), Script: func(call *scripted.Call) scripted.Response {
		return latch.Then(call, obey(call))
	}})
	run := c.Submit(&broodv1.SendRequest{Text: order("session_status"), Budget: &broodv1.Budget{MaxCostUsd: 1}})
	c.AwaitOpen(1)
	c.Configure(config("null"))
	require.NoError(t, c.Log().Await(c.Ctx, "reloaded the config"))
	latch.Open()
	assert.Contains(t, c.Wait(run).GetError(), "own/m has no known price")
	assert.Len(t, c.Model.Calls(), 1)
}

func TestABareCostLimitStopsAWorkflow(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	const steps = "\nsteps: [{id: a, agent: main, prompt: hi}]"
	assert.Contains(t, c.Wait(startWorkflow(c, "cost_limit: {max_usd: 0.0001}"+steps, "")).GetError(), "$0.0001")
	warned := c.Wait(startWorkflow(c, "cost_limit: {max_usd: 0.0001, action: warn}"+steps, ""))
	assert.Equal(t, record.OK, warned.GetState())
}

func TestARefreshReachesEveryProcessAndOutlivesThem(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Script: usesTenThousandTokens, Processes: rig.OneOfEach(),
		Config: pricedProviders + `agents: {defaults: {model: "anthropic/claude-opus-9"}}`,
	})
	row := func() string {
		_, rest, _ := strings.Cut(prints(c, "models"), "anthropic/claude-opus-9")
		line, _, _ := strings.Cut(rest, "\n")
		return strings.Join(strings.Fields(line), " ")
	}
	assert.Regexp(t, `^1.0M like claude-opus-5-6 ~\$5.00 ~\$25.00 like claude-opus-5 open$`, row())

	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"anthropic": {"api": "https://elsewhere.invalid", "models": {
			"claude-opus-9": {"limit": {"context": 500000, "output": 9000}, "cost": {"input": 1, "output": 11}},
			"claude-bad": {"limit": {"context": 1}, "cost": {"input": -1, "output": 1}}}}}`)
	}))
	defer source.Close()
	stdout, stderr := exits(t, 0, c.Command("models", "refresh", source.URL))
	assert.Equal(t, "Refreshed 1 model of 1 provider.\n", stdout)
	assert.Contains(t, stderr, `Left out anthropic "claude-bad"`)
	const refreshed = `^500.0k catalogue \S+ \$1.00 \$11.00 catalogue \S+ open$`
	assert.Regexp(t, refreshed, row())
	worker := c.Live(node.Worker)[0]
	require.NoError(t, worker.Log.Await(c.Ctx, "took up the refreshed catalogue"))
	assert.Equal(t, "$0.0200", record.FormatCost(c.Ask("hi").GetUsage()))

	c.Write("broken.json", `{"anthropic": {"models": `)
	_, stderr = exits(t, 1, c.Command("models", "refresh", filepath.Join(c.Dir, "broken.json")))
	assert.Contains(t, stderr, "the catalogue stays as it was")
	code, _ := c.HTTP("PUT", "/v1/catalog", `{"listing": "{}"}`)
	assert.Equal(t, http.StatusBadRequest, code)
	assert.Regexp(t, refreshed, row())

	worker.Kill()
	c.Serve(node.Worker)
	assert.Equal(t, "$0.0200", record.FormatCost(c.Ask("hi").GetUsage()))
}

func TestModelsListsAProviderInPagesAndWorksWithNoServer(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: pricedProviders})
	whole := printsJSON(c, &broodv1.ListModelsResponse{}, "models", "--provider", "openrouter").GetModels()
	require.Greater(t, len(whole), 101)
	models := broodv1.NewModelServiceClient(c.Conn)
	first, err := models.ListModels(c.Ctx, &broodv1.ListModelsRequest{Provider: "openrouter"})
	require.NoError(t, err)
	assert.Len(t, first.GetModels(), 100)
	next := &broodv1.ListModelsRequest{Provider: "openrouter", PageToken: first.GetNextPageToken()}
	second, err := models.ListModels(c.Ctx, next)
	require.NoError(t, err)
	assert.Equal(t, whole[100].GetName(), second.GetModels()[0].GetName())
	_, stderr := exits(t, 2, c.Command("models", "--provider", "antropic"))
	assert.Contains(t, stderr, "anthropic")

	idle := rig.Start(t, rig.Options{Idle: true, Config: `
		agents: {defaults: {model: {primary: "ollama/a", fallbacks: ["nowhere/b"]}}}`})
	stdout, stderr := exits(t, 0, idle.Command("models", "--config", idle.ConfigPath()))
	assert.Contains(t, stderr, "No server answers")
	assert.Regexp(t, `mock/m +200.0k +default +\$1.00 +\$2.00 +config +set`, stdout)
	assert.Contains(t, stdout, `nowhere/b: the provider "nowhere" is not known`)
}

func TestModelsSaysWhichKeyIsRefused(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: inTurn(scripted.Fail(401, `{"error": {"message": "the key is revoked"}}`))})
	require.Equal(t, record.Error, c.Ask("hi").GetState())
	listed := prints(c, "models")
	assert.Regexp(t, `mock/m .* refused\n`, listed)
	assert.Regexp(t, `claude/c .* open\n`, listed)
	assert.Regexp(t, `mock/m with the key mock:\w+ is refused.*the key is revoked`, listed)
}
