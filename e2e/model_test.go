package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/scripted"
)

// inTurn gives these responses to the first calls, and echoes after that.
func inTurn(responses ...scripted.Response) func(*scripted.Call) scripted.Response {
	var calls atomic.Int32
	return func(call *scripted.Call) scripted.Response {
		if n := int(calls.Add(1)); n <= len(responses) {
			return responses[n-1]
		}
		return echo(call)
	}
}

func limited(header, value string) scripted.Response {
	return scripted.Response{
		Status: 429, Body: `{"error":{"message":"slow down"}}`, Header: http.Header{header: {value}},
	}
}

func modelsCalled(c *rig.Cluster) (models []string) {
	for _, call := range c.Model.Calls() {
		models = append(models, call.Model)
	}
	return models
}

const withFallback = `agents: {defaults: {model: {primary: "mock/m", fallbacks: ["claude/c"]}}}`

func TestFaultyStreamsAreRetriedAndLeaveNothing(t *testing.T) {
	t.Parallel()
	half := scripted.Response{
		Text: "half of a reply that never ends", Calls: []scripted.ToolCall{scripted.Spawn("never")}, Cut: true,
	}
	c := rig.Start(t, rig.Options{
		Config: `models: {providers: {mock: {timeoutSeconds: 1}}}`,
		Script: inTurn(half, scripted.Fail(503, "busy"), scripted.Response{Stall: true},
			scripted.Response{
				Raw: "data: {\"choices\":[],\"error\":{\"message\":\"upstream died\",\"code\":502}}\n\n",
			}),
	})
	run := c.Ask("go")
	assert.Equal(t, "go", run.GetReply())
	assert.Len(t, c.Tree(run), 1)
	calls := c.Model.Calls()
	assert.Equal(t, calls[0].Body, calls[4].Body)
}

func TestOnlyTheFailedCallIsRetried(t *testing.T) {
	t.Parallel()
	url, posts := webhook(t, func(http.ResponseWriter, *http.Request) {})
	script := fanOutAndIn(1, didPart)
	c := rig.Start(t, rig.Options{Config: withFallback, Script: func(call *scripted.Call) scripted.Response {
		if call.Model == "m" && (call.Replies() > 0 || call.Task() != "go") {
			return scripted.Fail(404, `{"error":{"message":"the model is gone"}}`)
		}
		return script(call)
	}})
	root := c.Submit(&broodv1.SendRequest{Text: "go", Wait: true, Webhook: &broodv1.Webhook{Url: url}})
	assert.Equal(t, []string{"did part 0", "claude/c"}, []string{root.GetReply(), root.GetModel()})
	assert.Equal(t, []string{"m", "m", "c", "m", "c"}, modelsCalled(c), "a child inherits the fallbacks")
	assert.Equal(t, "go", c.Model.Calls()[4].Task())
	receive(c, posts)
}

func TestBadCallsGetErrorsAndTheHistoryStaysValid(t *testing.T) {
	t.Parallel()
	same := func(name, arguments string) scripted.ToolCall {
		return scripted.ToolCall{ID: "call_0", Name: name, Arguments: arguments}
	}
	c := rig.Start(t, rig.Options{Script: inTurn(
		scripted.Use(same("subagents", ""), same("sessions_spawn", `{"task":"cut of`), same("no such tool!", `{}`),
			same("sessions_spawn", `{"task":[1,2]}`)),
		scripted.Response{
			Calls: []scripted.ToolCall{same("sessions_spawn", `{"task":"whole"}`)}, Finish: scripted.FinishLength,
		},
	)})
	run := c.Ask("go")
	assert.Len(t, c.Tree(run), 1)
	var results []string
	for _, m := range c.Model.Calls()[2].Messages {
		if m.Role == scripted.RoleTool {
			results = append(results, m.Text[:5])
		}
	}
	assert.ElementsMatch(t, []string{`{"act`, "Error", "Error", "Error", "Error"}, results)
	assert.Equal(t, "again", c.Reply(c.Post("again")))
}

func TestAWithheldReplyIsNotACleanAnswer(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: inTurn(scripted.Response{Text: "how to", Finish: scripted.FinishFiltered})})
	run := c.Ask("go")
	assert.Equal(t, broodv1.EndReason_END_REASON_CUT_SHORT, run.GetEndReason())
	assert.Equal(t, []string{"", "how to"}, []string{run.GetReply(), run.GetPartial()})
	assert.Contains(t, c.Reply(c.Post("again")), "again")
}

func TestReasoningGoesBackFromAnotherWorker(t *testing.T) {
	t.Parallel()
	for _, model := range []string{"mock/m", "claude/c"} {
		t.Run(model, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{
				Config: `agents: {defaults: {thinkingDefault: "low", model: "` + model + `"}}`,
				Script: inTurn(scripted.Response{
					Thinking: "private musings", Calls: []scripted.ToolCall{scripted.Tool("subagents", `{}`)},
				}, limited("Retry-After", "1")),
			})
			run := c.Post("go")
			c.AwaitReason(run, forProvider)
			c.Restart()
			c.Reply(run)
			assert.Contains(t, string(c.Model.Calls()[2].Body), "private musings")
			_, history := c.HTTP("GET", "/v1/history", "")
			assert.NotContains(t, history, "private musings")
		})
	}
}

func TestRetryAfterHoldsAllCallsAndNoSlot(t *testing.T) {
	t.Parallel()
	times := make(chan time.Time, 10)
	script := inTurn(limited("Retry-After", "2"))
	c := rig.Start(t, rig.Options{
		Config: `agents: {defaults: {maxConcurrent: 1}, list: [{id: "main"}, {id: "spare", model: "claude/c"}]}`,
		Script: func(call *scripted.Call) scripted.Response {
			if call.Model == "m" {
				times <- time.Now()
			}
			return script(call)
		},
	})
	first := c.Post("first")
	assert.Contains(t, c.AwaitReason(first, forProvider).GetActivity(), "slow down")
	second := c.Submit(&broodv1.SendRequest{Text: "second", SessionKey: "other"})
	assert.Equal(t, "spare", c.Reply(c.Submit(&broodv1.SendRequest{Text: "spare", AgentId: "spare"})))
	assert.Equal(t, []string{"first", "second"}, []string{c.Reply(first), c.Reply(second)})
	refused := <-times
	assert.GreaterOrEqual(t, (<-times).Sub(refused), 2*time.Second)
}

func TestHopelessWaitsAreNotWaited(t *testing.T) {
	t.Parallel()
	for name, refusal := range map[string]scripted.Response{
		"hours": limited("Retry-After", "30000"),
		"days":  limited("Retry-After-Ms", "400000000"),
		"spent quota": scripted.Fail(429,
			`{"error":{"code":"insufficient_quota","message":"You exceeded your current quota"}}`),
		"too large": scripted.Fail(413,
			`{"error":{"message":"Request too large on tokens per minute (TPM): Limit 6000, Requested 9000"}}`),
		"bad key": scripted.Fail(401, `{"error":{"message":"Incorrect API key provided: key-of-the-mock"}}`),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{Config: withFallback, Script: inTurn(refusal)})
			assert.Equal(t, "go", c.Reply(c.Post("go")))
			assert.Equal(t, []string{"m", "c"}, modelsCalled(c))

			alone := rig.Start(t, rig.Options{Script: inTurn(refusal)})
			run := alone.Ask("go")
			assert.Equal(t, broodv1.EndReason_END_REASON_MODEL, run.GetEndReason())
			assert.NotContains(t, run.GetError(), "key-of-the-mock")
			assert.Contains(t, alone.Reply(alone.Post("again")), "again")
		})
	}
}

func TestKeysRotateAndWorkersShareTheCooldown(t *testing.T) {
	t.Parallel()
	processes := rig.OneOfEach()
	processes[node.Worker] = 2
	together := rig.NewLatch()
	c := rig.Start(t, rig.Options{
		Config: `auth: {order: {mock: ["mock:a", "mock:b"]}, profiles: {
			"mock:a": {provider: "mock", mode: "api_key", key: "${KEY_A}"}, "mock:b": {provider: "mock",
			mode: "api_key", key: "${KEY_B}"}}}`,
		Env: []string{"KEY_A=the-first-key", "KEY_B=the-second-key"}, Processes: processes,
		Script: func(call *scripted.Call) scripted.Response {
			switch {
			case call.Key == "the-first-key":
				return scripted.Fail(429, `{"error":{"message":"Rate limit reached on tokens per day"}}`)
			case call.Task() == "together":
				return together.Then(call, scripted.Say(call.Key))
			default:
				return scripted.Say(call.Key)
			}
		},
	})
	assert.Equal(t, "the-second-key", c.Reply(c.Post("go")))
	c.Serve(node.Worker)
	c.AwaitWorkers(3)
	for i := range 3 { // one for each worker
		c.Submit(&broodv1.SendRequest{Text: "together", SessionKey: fmt.Sprint("s", i)})
	}
	c.AwaitOpen(3)
	assert.Len(t, c.Model.Calls(), 5, "the resting key was tried once")
}

func TestMissingKeySaysWhatToDo(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: `models: {providers: {mock: {apiKey: "${KEY_THAT_IS_NOT_SET}"}}}`})
	run := c.Ask("go")
	assert.Equal(t, broodv1.EndReason_END_REASON_CONFIG, run.GetEndReason())
	assert.Contains(t, run.GetError(), "models.providers.mock.apiKey")
}

func TestRetryAndFallbackRepeatNoEffect(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: withFallback, Script: inTurn(
		scripted.Use(scripted.Tool("exec", `{"command":"echo sent >> outbox"}`)), scripted.Fail(503,
			"busy"), scripted.Fail(404, `{"error":{"message":"gone"}}`),
	)})
	c.Reply(c.Post("send it"))
	assert.Equal(t, []string{"m", "m", "m", "c"}, modelsCalled(c))
	assert.Equal(t, "send it", c.Model.Calls()[3].Task())
	assert.Equal(t, "sent\n", workspaceFile(c, "outbox"))
}

func TestARejectedImageFailsNoLaterMessage(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		if strings.Contains(string(call.Body), "R0lGODlhAgAC") {
			return scripted.Fail(400, `{"error":{"message":"the image is damaged"}}`)
		}
		return scripted.Say("seen")
	}})
	show := func(gif string) string {
		_, answer := completeChat(c, `"user": "u", "messages": [{"role": "user", "content": [
			{"type": "text", "text": "look"}, {"type": "image_url", "image_url": {"url": "data:image/gif;base64,`+gif+
			`"}}]}]`, "X-Openclaw-Session-Key", "one")
		return answer
	}
	const good, bad = "R0lGODlhAQABAAAAACw=", "R0lGODlhAgACAAAAACw="
	assert.Contains(t, show(good), "seen")
	assert.Contains(t, show(bad), "damaged")
	assert.Contains(t, show(good), "seen")
	assert.Equal(t, 2, strings.Count(string(latestCall(c).Body), good), "other images stay")
	assert.Contains(t, latestCall(c).Text(), "An image is left out")
}
