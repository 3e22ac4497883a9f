package acp

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/telemetry"
	"github.com/brood-agents/brood/services/worker/runtime"
	"github.com/brood-agents/brood/services/worker/tools"
)

const apiToken = "the-token-of-the-api"

// quietTurn serves steps that need nothing of their turn but a place for spans.
type quietTurn struct{ runtime.Turn }

func (quietTurn) Span(telemetry.FinishedSpan) {}

// inPrompt returns a step in the middle of a prompt.
func inPrompt(t *testing.T) *stepMaker {
	r := New(quietTurn{})
	r.session = &storev1.AcpSession{Id: "s"}
	r.prompt = &prompt{calls: map[sdk.ToolCallId]*call{}, sentAt: time.Now()}
	env := &tools.Env{
		Box:    tools.NewBox(tools.Host{Token: apiToken}),
		Config: configtest.Parse(t, "{}"),
		Record: &storev1.RunRecord{Spec: &storev1.Spec{Acp: &storev1.AcpAgent{Name: "coder"}}},
	}
	return &stepMaker{Runtime: r, ctx: t.Context(), env: env, step: &busv1.Step{}}
}

// hear gives a step an update as it is on the wire, and reports whether the step should be committed.
func hear(t *testing.T, m *stepMaker, update string) bool {
	var parsed sdk.SessionUpdate
	require.NoError(t, json.Unmarshal([]byte(update), &parsed))
	return m.takeUpdate(parsed, func(string) {})
}

func saying(text string) string {
	return `{"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "` + text + `"}}`
}

const callBegins = `{"sessionUpdate": "tool_call", "toolCallId": "1", "title": "Run\n tests", "kind": "execute",
	"rawInput": {"command": "make"}}`

func endTurn(t *testing.T, m *stepMaker) {
	require.NoError(t, m.conclude(answer[sdk.PromptResponse]{value: sdk.PromptResponse{StopReason: "end_turn"}}))
	m.writeMessage()
}

func TestTheReplyIsTheTextAfterTheLastCall(t *testing.T) {
	m := inPrompt(t)
	assert.False(t, hear(t, m, saying("Let me look. ")))
	assert.True(t, hear(t, m, callBegins))
	assert.Equal(t, "Run tests", m.prompt.activity)
	assert.True(t, hear(t, m, `{"sessionUpdate": "tool_call_update", "toolCallId": "1", "status": "completed",
		"content": [{"type": "content", "content": {"type": "text", "text": "saw `+apiToken+`"}}]}`))
	hear(t, m, saying("All "))
	hear(t, m, saying("pass."))
	endTurn(t, m)

	assert.Equal(t, "All pass.", m.step.GetFinish().GetReply())
	assert.Equal(t, "Let me look. All pass.", record.Text(m.step.GetMessage()))
	calls := record.Calls(m.step.GetMessage())
	require.Len(t, calls, 1)
	assert.Equal(t, "execute", calls[0].GetName())
	assert.JSONEq(t, `{"title": "Run tests", "input": {"command": "make"}}`, calls[0].GetArguments())
	result := m.step.GetResults()[0]
	assert.Equal(t, calls[0].GetId(), result.GetCallId())
	assert.False(t, result.GetIsError())
	assert.Contains(t, result.GetText(), "saw ")
	assert.NotContains(t, result.GetText(), apiToken)

	report := m.step.GetModelReport()
	assert.WithinRange(t, report.GetFirstTokenAt().AsTime(), report.GetStartedAt().AsTime(), time.Now())
}

func TestACallThatNeverEndsIsClosedWithThePrompt(t *testing.T) {
	m := inPrompt(t)
	hear(t, m, callBegins)
	endTurn(t, m)
	require.Len(t, m.step.GetResults(), 1)
	assert.True(t, m.step.GetResults()[0].GetIsError())
	assert.Equal(t, broodv1.EndReason_END_REASON_EMPTY_REPLY, m.step.GetFail().GetReason())
}

func TestShortenedInputIsStillJSON(t *testing.T) {
	c := &call{title: "t", input: `{"cut": "of`}
	assert.JSONEq(t, `{"title": "t", "input": "{\"cut\": \"of"}`, c.arguments())
}

func TestARunningTotalIsChargedByItsChanges(t *testing.T) {
	m := inPrompt(t)
	assert.True(t, m.countCost(&sdk.Cost{Amount: 1, Currency: "USD"}))
	assert.False(t, m.countCost(&sdk.Cost{Amount: 1, Currency: "USD"}))
	assert.False(t, m.countCost(&sdk.Cost{Amount: 9, Currency: "EUR"}))
	assert.True(t, m.countCost(&sdk.Cost{Amount: 3, Currency: "usd"}))
	assert.True(t, m.countCost(&sdk.Cost{Amount: 0.5, Currency: "USD"}), "it has started again")
	assert.InDelta(t, 3.5, m.step.GetUsage().GetCostUsd(), 1e-9)
	assert.InDelta(t, 0.5, m.step.GetRuntimeState().GetAcp().GetCostUsd(), 1e-9)
}

func TestTheConfigAnswersWhatNeedsNoPerson(t *testing.T) {
	const options = `[{"optionId": "yes", "name": "", "kind": "allow_once"},
		{"optionId": "no", "name": "", "kind": "reject_once"}]`
	answerTo := func(kind string, change func(*config.Config)) string {
		m := inPrompt(t)
		change(m.env.Config)
		q := &question{answer: make(chan sdk.RequestPermissionOutcome, 1)}
		params := `{"sessionId": "s", "toolCall": {"toolCallId": "1", "kind": "` + kind + `"},
			"options": ` + options + `}`
		require.NoError(t, json.Unmarshal([]byte(params), &q.RequestPermissionRequest))
		require.False(t, m.consider(q))
		return string((<-q.answer).Selected.OptionId)
	}
	assert.Equal(t, "yes", answerTo("read", func(*config.Config) {}))
	assert.Equal(t, "no", answerTo("read", func(cfg *config.Config) { cfg.ACP.Mode = config.DenyAll }))
	assert.Equal(t, "yes", answerTo("delete", func(cfg *config.Config) { cfg.ACP.Mode = config.ApproveAll }))
}

func TestWhichStoredSessionIsResumed(t *testing.T) {
	stored := &storev1.AcpSession{Agent: "coder", Cwd: "/a"}
	run := func(want *storev1.AcpAgent) *storev1.RunRecord {
		return &storev1.RunRecord{Spec: &storev1.Spec{Acp: want}}
	}
	assert.NotNil(t, resumable(run(&storev1.AcpAgent{Name: "coder"}), stored))
	assert.Nil(t, resumable(run(&storev1.AcpAgent{Name: "other"}), stored))
	assert.Nil(t, resumable(run(&storev1.AcpAgent{Name: "coder", Cwd: "/b"}), stored))
	oneshot := run(&storev1.AcpAgent{Name: "coder", Oneshot: true})
	assert.Nil(t, resumable(oneshot, stored))
	oneshot.Checkpoint = &storev1.Checkpoint{Prompted: true}
	assert.NotNil(t, resumable(oneshot, stored), "it has lost its worker")
}

func TestARetryHearsTheTaskFromWhereItWasFirstGiven(t *testing.T) {
	m := inPrompt(t)
	m.transcript = []*broodv1.Message{
		{Seq: 0, RunId: "older", Role: record.User},
		{Seq: 1, RunId: "first try", Role: record.User},
		{Seq: 2, RunId: "first try", Role: record.Assistant},
		{Seq: 3, RunId: "second try", Role: record.Assistant},
	}
	m.env.Record.FirstSeq = 4
	assert.EqualValues(t, 4, m.firstUnanswered())
	m.env.Record.Run = &broodv1.Run{RetryOf: "second try"}
	assert.EqualValues(t, 1, m.firstUnanswered())
}

func TestUpdatesAreTakenOutOfTheOutputAndStrayLinesDropped(t *testing.T) {
	p := &process{updates: make(chan sdk.SessionUpdate, 1)}
	const response = `{"jsonrpc": "2.0", "id": 1, "result": {}}`
	update := `{"method": "session/update", "params": {"sessionId": "s", "update": ` + saying("hi") + `}}`
	var rest strings.Builder
	require.NoError(t, p.read(strings.NewReader("Welcome!\n"+update+"\n"+response), &rest))
	assert.Equal(t, "hi", (<-p.updates).AgentMessageChunk.Content.Text.Text)
	assert.Equal(t, response+"\n", rest.String())
}
