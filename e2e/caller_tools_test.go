package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

const orderSchema = `{"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]}`

func lookUpTool(t *testing.T) *broodv1.CallerTool {
	parameters := &structpb.Struct{}
	require.NoError(t, protojson.Unmarshal([]byte(orderSchema), parameters))
	return &broodv1.CallerTool{Name: "look_up", Description: "Finds an order", Parameters: parameters}
}

func resultsOfCalls(call *scripted.Call) (results []string) {
	for _, message := range call.Messages {
		if message.Role == scripted.RoleTool {
			results = append(results, message.Text)
		}
	}
	return results
}

// callFromBelow plays a task of "spawn N TASK", or else of calls, a line each: a tool's name and its arguments.
// Each run ends by listing what it got.
func callFromBelow(call *scripted.Call) scripted.Response {
	verb, rest, _ := strings.Cut(call.Task(), " ")
	var calls []scripted.ToolCall
	switch {
	case verb == "spawn" && call.Replies() > 0:
		return scripted.Say(strings.Join(slices.Sorted(slices.Values(rig.Results(call))), ","))
	case verb == "spawn":
		var count int
		_, _ = fmt.Sscan(rest, &count)
		_, task, _ := strings.Cut(rest, " ")
		spawns := slices.Repeat([]scripted.ToolCall{scripted.Spawn(task)}, count)
		return scripted.Use(append(spawns, scripted.Yield())...)
	case call.Replies() > 0:
		return scripted.Say(strings.Join(resultsOfCalls(call), "|"))
	}
	for line := range strings.Lines(call.Task()) {
		name, arguments, _ := strings.Cut(line, " ")
		calls = append(calls, scripted.Tool(name, arguments))
	}
	return scripted.Use(calls...)
}

func sendWithTool(c *rig.Cluster, text string, tool *broodv1.CallerTool) *broodv1.Run {
	c.T.Helper()
	return c.Submit(&broodv1.SendRequest{Text: text, Tools: []*broodv1.CallerTool{tool}, Wait: true})
}

func giveResult(c *rig.Cluster, call *broodv1.PendingCall, output string) *broodv1.Run {
	c.T.Helper()
	result := &broodv1.AnswerCallRequest_Output{Output: output}
	answered, err := c.AnswerCall(c.Ctx, &broodv1.AnswerCallRequest{Id: call.GetId(), Result: result, Wait: true})
	require.NoError(c.T, err)
	return answered.GetRun()
}

func TestAGrandchildCallsTheCallersToolThroughACrash(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Config: `agents: {defaults: {subagents: {maxSpawnDepth: 2}}}`,
		Script: callFromBelow, Processes: rig.OneOfEach(),
	})
	root := sendWithTool(c, `spawn 1 spawn 1 look_up {"order": "7"}`, lookUpTool(t))
	require.Len(t, root.GetPendingCalls(), 1)
	call, grandchild := root.GetPendingCalls()[0], c.Tree(root)[2]
	assert.Equal(t, []string{grandchild.GetId(), "look_up"}, []string{call.GetRunId(), call.GetName()})
	assert.JSONEq(t, `{"order": 7}`, call.GetArguments())
	assert.Equal(t, broodv1.WaitReason_WAIT_REASON_CALLER, grandchild.GetWaitReason())
	assert.Equal(t, record.Waiting, grandchild.GetState())
	assert.Contains(t, string(lastCall(c).Body), "Finds an order")

	for _, service := range []node.Service{node.Router, node.Scheduler, node.Worker} {
		c.Live(service)[0].Kill()
		c.Serve(service)
	}
	ended := giveResult(c, call, "shipped")
	assert.Equal(t, "shipped", ended.GetReply())
	assert.Empty(t, ended.GetPendingCalls())
	assert.Len(t, c.Model.Calls(), 6)

	assert.Equal(t, ended.GetId(), giveResult(c, call, "shipped").GetId())
	status, answer := c.HTTP(http.MethodPost, "/v1/tool-calls/"+call.GetId()+"/result", `{"output": "lost"}`)
	assert.Equal(t, http.StatusBadRequest, status)
	assert.Contains(t, answer, "already has another result")
}

func TestTheCallsOfOneReplyArePendingTogether(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: callFromBelow, Config: `tools: {allow: ["read"]}`})
	tool := lookUpTool(t)
	tool.Name = "read" // which takes the place of brood's own
	root := sendWithTool(c, "read {\"order\": 1}\nread {\"order\": []}\nread {\"order\": 3}", tool)
	calls := root.GetPendingCalls()
	require.Len(t, calls, 2)

	path := "/v1/tool-calls/" + calls[1].GetId() + "/result"
	status, answer := c.HTTP(http.MethodPost, path, `{"error": "no such order"}`)
	require.Equal(t, http.StatusOK, status, answer)
	_, err := c.Decide(c.Ctx, &broodv1.DecideRequest{Id: calls[0].GetId(), Decision: broodv1.Decision_DECISION_DENY})
	require.Error(t, err)
	assert.Len(t, c.Wait(root).GetPendingCalls(), 1)
	assert.Regexp(t, `^packed\|Error: not called, as the arguments do not fit.*\|Error: no such order$`,
		giveResult(c, calls[0], "packed").GetReply())
}

func TestACallThatGetsNoResultEnds(t *testing.T) {
	t.Parallel()
	url, posts := webhook(t, func(http.ResponseWriter, *http.Request) {})
	c := rig.Start(t, rig.Options{Script: callFromBelow})
	tool := lookUpTool(t)
	tool.TimeoutSeconds = 1
	root := c.Submit(&broodv1.SendRequest{
		Text: `spawn 1 look_up {"order": 1}`, Tools: []*broodv1.CallerTool{tool}, Webhook: &broodv1.Webhook{Url: url},
	})
	var event struct {
		Type string
		Run  struct {
			RootRunID    string
			PendingCalls []struct{ ID, Name string }
		}
	}
	require.NoError(t, json.Unmarshal(receive(c, posts).body, &event))
	assert.Equal(t, []string{"call_pending", root.GetId()}, []string{event.Type, event.Run.RootRunID})
	require.Len(t, event.Run.PendingCalls, 1)

	assert.Contains(t, string(receive(c, posts).body), "no result came within 1s")
	path := "/v1/tool-calls/" + event.Run.PendingCalls[0].ID + "/result"
	status, answer := c.HTTP(http.MethodPost, path, `{"output": ""}`)
	assert.Equal(t, http.StatusBadRequest, status)
	assert.Contains(t, answer, "no longer waits")

	stopped := c.Stop(sendWithTool(c, `spawn 2 look_up {"order": 1}`, lookUpTool(t)))
	assert.Empty(t, stopped.GetPendingCalls())
	assert.Zero(t, countRows(c, "waits WHERE ended_at IS NULL"))
}

func TestMoreCallsThanARootListsAllGetTheirTurn(t *testing.T) {
	t.Parallel()
	const children = 160
	c := rig.Start(t, rig.Options{Script: callFromBelow, Config: fmt.Sprintf(
		`agents: {defaults: {budget: {maxRuns: 0}, subagents: {maxChildrenPerAgent: %d}}}`, children)})
	root := sendWithTool(c, fmt.Sprintf(`spawn %d look_up {"order": 1}`, children), lookUpTool(t))
	c.Eventually("all wait", func() bool { return countRows(c, "waits") == children })
	root = c.Wait(root)
	assert.Len(t, root.GetPendingCalls(), 100)
	assert.True(t, root.GetMorePendingCalls())
	first, err := c.ListPendingCalls(c.Ctx, &broodv1.ListPendingCallsRequest{})
	require.NoError(t, err)
	rest, err := c.ListPendingCalls(c.Ctx, &broodv1.ListPendingCallsRequest{PageToken: first.GetNextPageToken()})
	require.NoError(t, err)
	assert.Len(t, slices.Concat(first.GetCalls(), rest.GetCalls()), children)

	answers := 0
	for ; !record.Ended(root); answers++ {
		root = giveResult(c, root.GetPendingCalls()[len(root.GetPendingCalls())-1], "x")
	}
	assert.Equal(t, children, answers)
	assert.Equal(t, children, strings.Count(root.GetReply(), "x"))
}

func TestASpawnsListOfToolsHoldsForTheCallers(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		if call.Task() == "child" || call.Replies() > 0 {
			return scripted.Say(fmt.Sprint(strings.Contains(string(call.Body), "look_up"), rig.Results(call)))
		}
		return scripted.Use(scripted.Tool("sessions_spawn", `{"task": "child", "tools": ["read"]}`), scripted.Yield())
	}})
	assert.Equal(t, "true [false []]", sendWithTool(c, "root", lookUpTool(t)).GetReply())
	assert.Contains(t, c.Reply(postIn(c, "later", "child")), "false")
}

func TestAMessagesOwnFields(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	run := c.Submit(&broodv1.SendRequest{
		Text: "hi", Model: "mock/other", Metadata: map[string]string{"ticket": "T-1"}, Wait: true,
	})
	assert.Equal(t, "mock/other", run.GetModel())
	assert.Equal(t, map[string]string{"ticket": "T-1"}, run.GetMetadata())
	assert.NotContains(t, string(lastCall(c).Body), "T-1")

	for fields, complaint := range map[string]string{
		`"tools": [{"name": "look up"}]`:                           "tools[0].name",
		`"tools": [{"name": "a"}, {"name": "a"}]`:                  "two tools are named a",
		`"tools": [{"name": "a", "parameters": {"$ref": "#/no"}}]`: "tools[0].parameters",
		`"tools": [{"name": "a", "timeoutSeconds": -1}]`:           "tools[0].timeoutSeconds",
		`"metadata": {"key": "` + strings.Repeat("长", 513) + `"}`:  "a value at most 512",
		`"priority": 9`:      "priority",
		`"model": "no/such"`: "model: the provider",
	} {
		status, answer := c.HTTP(http.MethodPost, "/v1/messages", `{"text": "hi", `+fields+`}`)
		assert.Equal(t, http.StatusBadRequest, status, fields)
		assert.Contains(t, answer, complaint)
	}
}

func TestABackgroundMessageLetsOthersGoFirst(t *testing.T) {
	t.Parallel()
	latch := rig.NewLatch()
	c := rig.Start(t, rig.Options{
		Config: `agents: {defaults: {maxConcurrent: 1}}`,
		Script: func(call *scripted.Call) scripted.Response { return latch.Then(call, scripted.Say("done")) },
	})
	postIn(c, "a", "first")
	c.AwaitOpen(1)
	batch := c.Submit(&broodv1.SendRequest{
		Text: "batch", SessionKey: "b", Priority: broodv1.Priority_PRIORITY_BACKGROUND,
	})
	postIn(c, "c", "person")
	latch.Open()
	c.Reply(batch)
	assert.Equal(t, "person", c.Model.Calls()[1].Task())
}
