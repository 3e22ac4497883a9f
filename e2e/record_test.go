package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/client"
	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

func recordOf(c *rig.Cluster) broodv1.RecordServiceClient {
	return broodv1.NewRecordServiceClient(c.Conn)
}

func callsOf(c *rig.Cluster, run *broodv1.Run) (calls []*broodv1.ModelCall) {
	c.T.Helper()
	request := &broodv1.ListCallsRequest{Id: run.GetId(), PageSize: 2}
	for call, err := range client.Items(c.Ctx, recordOf(c).ListCalls, request, (*broodv1.ListCallsResponse).GetCalls) {
		require.NoError(c.T, err)
		calls = append(calls, call)
	}
	return calls
}

func requestOf(c *rig.Cluster, run *broodv1.Run, number int32) (string, error) {
	answer, err := recordOf(c).GetCallRequest(c.Ctx, &broodv1.GetCallRequestRequest{Id: run.GetId(), Number: number})
	return answer.GetBody(), err
}

// storedRequests returns those of all calls in some trees.
func storedRequests(c *rig.Cluster, roots ...*broodv1.Run) (bodies []string) {
	c.T.Helper()
	for _, root := range roots {
		for _, run := range c.Tree(root) {
			for _, call := range callsOf(c, run) {
				body, err := requestOf(c, run, call.GetNumber())
				require.NoError(c.T, err)
				bodies = append(bodies, body)
			}
		}
	}
	return bodies
}

func receivedRequests(c *rig.Cluster) (bodies []string) {
	for _, call := range c.Model.Calls() {
		bodies = append(bodies, string(call.Body))
	}
	return bodies
}

func TestStoredRequestsAreThoseThatTheServerReceived(t *testing.T) {
	eachProtocol(t, func(t *testing.T, api config.API) {
		const format = `models: {providers: {own: {api: %q, baseUrl: "{{model}}/v1", apiKey: "the-secret-key", models: [
				{id: "first", contextWindow: 16000, reasoning: true}, {id: "second", contextWindow: 16000}]}}},
			agents: {defaults: {model: {primary: "own/first", fallbacks: ["own/second"]}, userTimezone: %q,
				params: {temperature: %v}}},
			tools: {allow: [%s]}`
		var firstIsGone atomic.Bool
		c := rig.Start(t, rig.Options{
			Config: fmt.Sprintf(format, api, "Asia/Kolkata", 0.2, `"sessions_spawn", "sessions_yield"`),
			Files:  map[string]string{"workspace/AGENTS.md": "Be <brief> & \"exact\"."},
			Script: func(call *scripted.Call) scripted.Response {
				switch {
				case firstIsGone.Load() && call.Model == "first":
					return scripted.Fail(404, `{"error":{"code":"model_not_found","message":"no such model"}}`)
				case isSummary(call):
					return scripted.Say("they took notes")
				case strings.HasSuffix(call.Last(), "split 树"):
					return rig.FanOut(2)
				default:
					return scripted.Response{Text: "noted\t\u2028", Thinking: "a thought"}
				}
			},
		})
		roots := []*broodv1.Run{c.Ask("split 树")}
		for summaries(c) == 0 {
			require.Less(t, len(roots), 30)
			roots = append(roots, c.Ask(filler(len(roots), 6000)))
		}

		c.Write("workspace/AGENTS.md", "Be thorough.")
		c.Configure(fmt.Sprintf(format, api, "America/Lima", 0.9, `"read"`))
		c.Restart()
		roots = append(roots, c.Ask("and now?"))
		require.Contains(t, c.Model.Calls()[len(c.Model.Calls())-1].System, "Be thorough.")

		firstIsGone.Store(true)
		failedOver := c.Ask("once more")
		calls := callsOf(c, failedOver)
		require.Len(t, calls, 2)
		assert.Equal(t, []string{"own/first", "own/second"}, []string{calls[0].GetModel(), calls[1].GetModel()})
		assert.Contains(t, calls[0].GetError(), "no such model")
		assert.NotEqual(t, broodv1.CallOutcome_CALL_OUTCOME_OK, calls[0].GetOutcome())

		stored := storedRequests(c, append(roots, failedOver)...)
		assert.ElementsMatch(t, receivedRequests(c), stored)
		assert.NotContains(t, strings.Join(stored, ""), "the-secret-key")
	})
}

func TestTheRecordHoldsNoTextTwice(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Files: map[string]string{"workspace/AGENTS.md": "the house rules"}})
	for i := range 6 {
		user := fmt.Sprint("user", i%3)
		c.Wait(c.Submit(&broodv1.SendRequest{Text: filler(i, 20_000), User: user}))
	}
	assert.Equal(t, 1, countRows(c, "prompts WHERE position('the house rules' IN data) > 0"))
	assert.Equal(t, 6, countRows(c, "model_calls WHERE octet_length(request) < 200"))
}

func TestACallHasItsTimesAndUsage(t *testing.T) {
	t.Parallel()
	usage := scripted.Usage{Input: 10, Output: 20, CacheRead: 3000, CacheWrite: 400}
	c := rig.Start(t, rig.Options{
		Config: `agents: {defaults: {model: "claude/c"}}`,
		Script: inTurn(scripted.Fail(500, `{"error":{"message":"oops"}}`), scripted.Response{Text: "hi", Usage: usage}),
	})
	run := c.Ask("go")
	calls := callsOf(c, run)
	require.Len(t, calls, 2)
	assert.Equal(t, broodv1.CallOutcome_CALL_OUTCOME_FAILED, calls[0].GetOutcome())
	assert.Nil(t, calls[0].GetFirstTokenAt())
	call, used := calls[1], calls[1].GetUsage()
	assert.Equal(t, broodv1.CallPurpose_CALL_PURPOSE_REPLY, call.GetPurpose())
	assert.Equal(t, usage, scripted.Usage{
		Input: used.GetInputTokens(), Output: used.GetOutputTokens(),
		CacheRead: used.GetCacheReadTokens(), CacheWrite: used.GetCacheWriteTokens(),
	})
	assert.InDelta(t, run.GetUsage().GetCostUsd(), used.GetCostUsd(), 1e-12)
	times := []time.Time{
		calls[0].GetEndedAt().AsTime(), call.GetStartedAt().AsTime(), call.GetFirstTokenAt().AsTime(),
		call.GetEndedAt().AsTime(),
	}
	assert.True(t, slices.IsSortedFunc(times, time.Time.Compare), times)

	assert.Regexp(t, `(?s)1 +claude/c +failed .*oops.*2 +claude/c +ok `, prints(c, "inspect", run.GetId()))
	assert.Equal(t, receivedRequests(c)[1], prints(c, "inspect", record.ShortID(run.GetId()), "--call", "2"))
	status, answer := c.HTTP(http.MethodGet, "/v1/runs/"+run.GetId()+"/calls/3/request", "")
	assert.Equal(t, http.StatusNotFound, status)
	assert.Contains(t, answer, "its calls are 1 to 2")
}

func TestARequestWhoseMessagesAreGoneIsNotMadeUp(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	old := c.Ask("the first")
	_, err := c.DeleteSession(c.Ctx, &broodv1.DeleteSessionRequest{SessionKey: old.GetSessionKey()})
	require.NoError(t, err)
	c.Ask("the other") // it has the same session key and seq
	_, err = requestOf(c, old, 1)
	assert.ErrorContains(t, err, "the request is gone")
	_, err = recordOf(c).Fork(c.Ctx, &broodv1.ForkRequest{Id: old.GetId()})
	assert.ErrorContains(t, err, "its transcript is gone")
}

func TestAStoppedCallKeepsItsTextItsCostAndItsRequest(t *testing.T) {
	t.Parallel()
	story := "Once upon a time" + strings.Repeat(" and on", 20_000)
	endless := scripted.Response{Text: story, Pace: 500 * time.Millisecond}
	c := rig.Start(t, rig.Options{Script: inTurn(endless)})
	run := c.Post("tell a story")
	stream, err := c.Watch(c.Ctx, &broodv1.WatchRequest{Id: run.GetId()})
	require.NoError(t, err)
	seen := ""
	for deltas := 0; deltas < 15; { // by then the worker has told the scheduler of the call
		event, err := stream.Recv()
		require.NoError(t, err)
		if event.GetDelta() != nil {
			seen = event.GetDelta().GetText()
			deltas++
		}
	}
	_, err = c.Steer(c.Ctx, &broodv1.SteerRequest{Id: run.GetId(), Text: "make it short"})
	require.NoError(t, err)
	unread := func() string {
		history, err := c.GetHistory(c.Ctx, &broodv1.GetHistoryRequest{RunId: run.GetId()})
		require.NoError(t, err)
		require.Len(t, history.GetUnread(), 1)
		return record.Text(history.GetUnread()[0])
	}
	assert.Equal(t, "make it short", unread())

	c.Stop(run)
	c.Eventually("the run has its text", func() bool { return c.Wait(run).GetPartial() != "" })
	stopped := c.Wait(run)
	assert.True(t, strings.HasPrefix(endless.Text, stopped.GetPartial()))
	assert.Contains(t, stopped.GetPartial(), seen)
	assert.Equal(t, record.Cancelled, stopped.GetState())
	assert.Equal(t, "make it short", unread())
	calls := callsOf(c, run)
	require.Len(t, calls, 1)
	assert.Equal(t, broodv1.CallOutcome_CALL_OUTCOME_UNFINISHED, calls[0].GetOutcome())
	assert.Positive(t, calls[0].GetUsage().GetEstimatedCostUsd())
	assert.Equal(t, receivedRequests(c), storedRequests(c, run))
}

func wordsOfPhases(phases []*broodv1.Phase) (words []string) {
	for _, phase := range phases {
		words = append(words, strings.TrimSpace(record.Word(phase.GetState())+" "+record.Word(phase.GetWaitReason())))
	}
	return words
}

func TestEveryWaitIsOnRecord(t *testing.T) {
	t.Parallel()
	const rounds = 40
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		switch {
		case call.Task() == "part 0":
			return didPart(call)
		case len(rig.Results(call)) < rounds:
			return rig.FanOut(1)
		default:
			return scripted.Say("done")
		}
	}})
	root := c.Ask("go")
	var phases []*broodv1.Phase
	request := &broodv1.ListPhasesRequest{Id: root.GetId(), PageSize: 7}
	listed := client.Items(c.Ctx, recordOf(c).ListPhases, request, (*broodv1.ListPhasesResponse).GetPhases)
	for phase, err := range listed {
		require.NoError(t, err)
		phases = append(phases, phase)
	}
	want := append(slices.Repeat([]string{"running", "waiting children"}, rounds), "running")
	require.Equal(t, want, wordsOfPhases(phases))

	tree := c.Tree(root)
	for i, child := range tree[1:] {
		assert.WithinDuration(t, child.GetCreatedAt().AsTime(), phases[2*i+1].GetSince().AsTime(), time.Microsecond)
		assert.WithinDuration(t, child.GetEndedAt().AsTime(), phases[2*i+2].GetSince().AsTime(), time.Microsecond)
		assert.Equal(t, []string{"running"}, wordsOfPhases(child.GetPhases()))
	}
	assert.Equal(t, want[tree[0].GetEarlierPhases():], wordsOfPhases(tree[0].GetPhases()))
}

func TestARunShowsItsFailedChildrenAndItsRetry(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: fanOutAndIn(3, func(call *scripted.Call) scripted.Response {
		if call.Task() == "part 1" {
			return scripted.Response{Finish: scripted.FinishFiltered}
		}
		return didPart(call)
	})})
	root := c.Ask("go")
	assert.Equal(t, record.OK, root.GetState())
	assert.EqualValues(t, 1, root.GetFailedBelow())
	assert.Contains(t, prints(c, "ps", "--all", "--roots"), "1 run below failed")

	failed := c.Tree(root)[2]
	again, err := c.Retry(c.Ctx, &broodv1.RetryRequest{Id: failed.GetId(), Wait: true})
	require.NoError(t, err)
	assert.Equal(t, again.GetRun().GetId(), c.Tree(root)[2].GetRetriedBy())
	assert.Equal(t, again.GetRun().GetId(), c.Wait(failed).GetRetriedBy())
}

func TestAHistoryCanBeReadBackwards(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	c.Ask("one")
	c.Ask("two")
	var texts []string
	request := &broodv1.GetHistoryRequest{NewestFirst: true, PageSize: 3}
	for m, err := range client.Items(c.Ctx, c.GetHistory, request, (*broodv1.GetHistoryResponse).GetMessages) {
		require.NoError(t, err)
		texts = append(texts, record.Text(m))
	}
	assert.Equal(t, []string{"hello", "two", "hello", "one"}, texts)
}
