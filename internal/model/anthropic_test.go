package model

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/scripted"
)

const (
	messages = config.AnthropicMessages
	begun    = `{"type":"message_start","message":{"usage":{"input_tokens":10,` +
		`"cache_read_input_tokens":20,"cache_creation_input_tokens":30,"output_tokens":1}}}`
	textOpen = `"type":"text","text":""`
	toolOpen = `"type":"tool_use","id":"t","name":"read","input":{}`
)

func opened(index int, block string) string {
	return fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":{%s}}`, index, block)
}

func extended(index int, field, value string) string {
	return fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":{%q:%q}}`, index, field, value)
}

func ended(why string) string {
	return `{"type":"message_delta","delta":{"stop_reason":"` + why + `"},` +
		`"usage":{"input_tokens":null,"output_tokens":7}}`
}

var messagesStreams = []struct {
	name   string
	events []string
	why    string
	want   []string
	stop   Stop
}{
	{name: "text and calls", why: "tool_use", want: []string{"ab", `read{"n":1}`, "read{}"}, events: []string{
		opened(0, textOpen), extended(0, "text", "a"), `{"type":"ping"}`, extended(0, "text", "b"),
		opened(1, toolOpen), extended(1, "partial_json", `{"n"`), extended(1, "partial_json", `:1}`),
		opened(2, toolOpen)}},
	{name: "arguments in the start", why: "tool_use", want: []string{`read{"n":1}`, `read{"n":3}`}, events: []string{
		opened(0, `"type":"tool_use","name":"read","input":{"n":1}`),
		opened(1, `"type":"tool_use","name":"read","input":{"n":2}`), extended(1, "partial_json", `{"n":3}`)}},
	{name: "unknown events and blocks", why: "end_turn", want: []string{"a"}, events: []string{
		`{"type":"new"}`, opened(0, `"type":"server_tool_use"`), extended(0, "text", "x"),
		opened(1, textOpen), extended(1, "text", "a")}},
	{name: "length inside a call", why: "max_tokens", stop: StopLength, want: []string{"read{}!"},
		events: []string{opened(0, toolOpen), extended(0, "partial_json", `{"n`)}},
	{name: "length inside thinking", why: "max_tokens", stop: StopLength, want: []string{"a"},
		events: []string{
			opened(0, `"type":"text","text":"a"`), opened(1, `"type":"thinking"`), extended(1, "thinking", "hm"),
		}},
	{name: "window full", why: "model_context_window_exceeded", stop: StopLength},
	{name: "paused", why: "pause_turn", stop: StopLength},
	{name: "refusal", why: "refusal", stop: StopFiltered},
	{name: "only whitespace", why: "end_turn", want: []string{"\n"},
		events: []string{opened(0, textOpen), extended(0, "text", "\n")}},
}

func TestMessagesStreams(t *testing.T) {
	for _, tc := range messagesStreams {
		t.Run(tc.name, func(t *testing.T) {
			r := streaming(t, messages, sse(append(append([]string{begun}, tc.events...), ended(tc.why))...))
			reply := r.ask()
			assert.Equal(t, tc.want, outline(reply))
			assert.Equal(t, tc.stop, reply.Stop)
			assert.Equal(t, tokens{10, 7, 20, 30}, tokensOf(reply.Message.GetUsage()))

			r.follow(reply) // the history must stay valid
			r.follow(r.ask())
			r.ask()
		})
	}
}

func TestSignedThinkingIsReplayedInOrder(t *testing.T) {
	r := streaming(t, messages, sse(begun,
		opened(0, `"type":"thinking"`), extended(0, "thinking", "a <b>\n"), extended(0, "signature", "s1"),
		opened(1, textOpen), extended(1, "text", "so"),
		opened(2, `"type":"redacted_thinking","data":"xyz"`),
		opened(3, `"type":"thinking","thinking":""`), extended(3, "signature", "s2"),
		opened(4, toolOpen), ended("tool_use")))
	r.follow(r.ask())

	body := encoded(t, &r.Request)
	var sent struct {
		Messages []struct{ Content json.RawMessage }
	}
	require.NoError(t, json.Unmarshal(body, &sent))
	assert.JSONEq(t, `[{"type":"thinking","thinking":"a <b>\n","signature":"s1"},{"type":"text","text":"so"},
		{"type":"redacted_thinking","data":"xyz"},{"type":"thinking","thinking":"","signature":"s2"},
		{"type":"tool_use","id":"000001000","name":"read","input":{}}]`, string(sent.Messages[1].Content))
}

func TestChangeOfModelMidTurnDropsThinkingAndBudget(t *testing.T) {
	r := answering(t, messages, scripted.Response{Thinking: "let me see", Calls: []scripted.ToolCall{scripted.Yield()}})
	r.Thinking = config.ThinkingLow
	r.follow(r.ask())
	assert.Regexp(t, "let me see.*budget_tokens", string(r.sent().Body))

	r.Model.ID = "other"
	assert.NotContains(t, string(r.sent().Body), "thinking")

	r.Messages = append(r.Messages, assistant("done"), user("next"))
	assert.Contains(t, string(r.sent().Body), "budget_tokens")
}

func TestCacheBreakpointsAndPrice(t *testing.T) {
	r := answering(t, messages, scripted.Response{Usage: scripted.Usage{Output: 1, CacheWrite: 1e6}})
	r.Model.ID, r.Model.Price = "claude-haiku-4-5", config.Price{Input: 1, CacheWrite: 1.25}
	r.Messages = append(r.Messages, assistant("a"), user("b"), assistant("", "c"), result("c", "d"))
	for retention, tc := range map[config.CacheRetention]struct {
		mark  string
		count int
		cost  float64
	}{
		"":               {`"cache_control":{"type":"ephemeral"}`, 4, 1.25},
		config.CacheLong: {`"cache_control":{"type":"ephemeral","ttl":"1h"}`, 4, 2},
		config.CacheNone: {"cache_control", 0, 1.25},
	} {
		r.Model.Cache = retention
		assert.Equal(t, tc.count, strings.Count(string(r.sent().Body), tc.mark), retention)
		assert.InDelta(t, tc.cost, r.ask().Message.GetUsage().GetCostUsd(), 1e-9, retention)
	}
}

func TestAnthropicHeaders(t *testing.T) {
	r := answering(t, messages, scripted.Say("ok"))
	header := r.sent().Header
	assert.Equal(t, testKey, header.Get("X-Api-Key"))
	assert.Empty(t, header.Get("Authorization")+header.Get("Anthropic-Beta"))

	r.Model.ID, r.Model.BearerAuth = "claude-opus-5-5", true
	r.Model.Headers = map[string]config.Secret{"anthropic-beta": "mine", "X-Team": "blue"}
	header = r.sent().Header
	assert.Empty(t, header.Get("X-Api-Key"))
	assert.Equal(t, "Bearer "+testKey, header.Get("Authorization"))
	assert.Equal(t, bindingBeta+",mine", header.Get("Anthropic-Beta"))
	assert.Equal(t, "blue", header.Get("X-Team"))
}
