package model

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/scripted"
)

const (
	responses = config.OpenAIResponses
	completed = `{"type":"response.completed","response":{"status":"completed"}}`
)

func itemAdded(fields string) string {
	return `{"type":"response.output_item.added","item":{` + fields + `}}`
}

func itemDone(fields string) string {
	return `{"type":"response.output_item.done","item":{` + fields + `}}`
}

func itemDelta(name, id, text string) string {
	return fmt.Sprintf(`{"type":"response.%s.delta","item_id":%q,"delta":%q}`, name, id, text)
}

func textDelta(text string) string { return itemDelta("output_text", "m", text) }

func messageItem(id, text string) string {
	return fmt.Sprintf(`"type":"message","id":%q,"content":[{"type":"output_text","text":%q}]`, id, text)
}

func callItem(identity, arguments string) string {
	return fmt.Sprintf(`"type":"function_call",%s,"name":"read","arguments":%q`, identity, arguments)
}

var responsesStreams = []struct {
	name   string
	events []string
	want   []string
	stop   Stop
}{
	{name: "calls with no id but call_id, done late", want: []string{`read{"n":1}`, `read{"n":2}`}, events: []string{
		itemAdded(callItem(`"call_id":"a"`, "")), itemDelta("function_call_arguments", "a", `{"n":1}`),
		itemAdded(callItem(`"call_id":"b"`, "")), itemDelta("function_call_arguments", "b", `{"n":`),
		itemDone(callItem(`"call_id":"a"`, "")), itemDone(callItem(`"call_id":"b"`, `{"n":2}`)), completed}},
	{name: "a new id in every event", want: []string{"ab", `read{}`}, events: []string{
		itemAdded(messageItem("1", "")), itemDelta("output_text", "2", "a"), itemDelta("output_text", "3", "b"),
		itemDone(messageItem("4", "ab")), itemAdded(callItem(`"id":"5"`, "")), itemDone(callItem(`"id":"6"`, "{}")),
		`{"type":"response.completed","response":{"output":[{` + callItem(`"id":"7"`, "{}") + `}]}}`}},
	{name: "no deltas", want: []string{"a"}, events: []string{itemDone(messageItem("m", "a")), completed}},
	{name: "only deltas", want: []string{"ab"}, events: []string{textDelta("a"), textDelta("b"), completed}},
	{name: "only the end", want: []string{"a", `read{}`}, events: []string{`{"type":"response.completed","response":` +
		`{"output":[{` + messageItem("m", "a") + `},{` + callItem(`"id":"c"`, "{}") + `}]}}`}},
	{name: "unknown events and items", want: []string{"a"}, events: []string{
		`{"type":"keepalive","delta":{}}`, itemAdded(`"type":"web_search_call"`), itemDone(`"type":"web_search_call"`),
		textDelta("a"), completed}},
	{name: "cut inside a call", want: []string{"read{}!"}, stop: StopLength, events: []string{
		itemAdded(callItem(`"id":"c"`, "")), itemDelta("function_call_arguments", "c", `{"n`),
		`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"max_output_tokens"}}}`}},
	{name: "cut at the cap and called complete", want: []string{"a"}, stop: StopLength, events: []string{
		textDelta("a"), `{"type":"response.completed","response":{"usage":{"input_tokens":9,"output_tokens":8000}}}`}},
	{name: "reasoning with nothing after it", want: []string{"a"}, events: []string{
		textDelta("a"), itemDone(`"type":"reasoning","id":"r","encrypted_content":"x"`), completed}},
	{name: "reasoning that was not encrypted", want: []string{`read{}`}, events: []string{
		itemDone(`"type":"reasoning","id":"r"`), itemDone(callItem(`"id":"c"`, "{}")), completed}},
}

func TestResponsesStreams(t *testing.T) {
	for _, tc := range responsesStreams {
		t.Run(tc.name, func(t *testing.T) {
			r := streaming(t, responses, sse(tc.events...))
			reply := r.ask()
			assert.Equal(t, tc.want, outline(reply))
			assert.Equal(t, tc.stop, reply.Stop)

			r.follow(reply) // the history must stay valid
			assert.NotContains(t, string(r.sent().Body), `"id":`)
		})
	}
}

func TestReplyThatFillsLlamaServersWindowIsCut(t *testing.T) {
	for server, want := range map[string]Stop{"llama.cpp": StopLength, "cloudflare": StopDone} {
		usage := scripted.Usage{Input: 8110, Output: 82}
		r := answering(t, responses, scripted.Response{Text: "a", Usage: usage, Header: headers("Server", server)})
		assert.Equal(t, want, r.ask().Stop, server)
	}
}

func inputOf(body []byte) []json.RawMessage { return as[struct{ Input []json.RawMessage }](body).Input }

func TestReplyGoesBackAsItsItemsOnlyToItsModel(t *testing.T) {
	r := answering(t, responses, scripted.Response{
		Thinking: "hidden", Text: "so", Calls: []scripted.ToolCall{scripted.Tool("read", "{}")},
		Usage: scripted.Usage{Input: 1, Output: 2, CacheRead: 3, CacheWrite: 4},
	})
	reply := r.ask()
	assert.Equal(t, tokens{1, 2, 3, 4}, tokensOf(reply.Message.GetUsage()))
	r.follow(reply)
	input := inputOf(r.sent().Body)
	assert.Regexp(t, `^{"type":"reasoning","id":"rs_1","summary":\[\],"encrypted_content":".+"}$`, string(input[1]))
	assert.JSONEq(t, `[
		{"type":"message","id":"msg_1","role":"assistant","status":"completed","phase":"commentary",
			"content":[{"type":"output_text","text":"so","annotations":[]}]},
		{"type":"function_call","id":"fc_1_0","call_id":"000001000","name":"read","arguments":"{}"},
		{"type":"function_call_output","call_id":"000001000","output":"ok"}]`, string(mustMarshal(input[2:])))

	for _, r.Model.API = range []config.API{chat, messages, config.Ollama} {
		assert.NotRegexp(t, "encrypted|fc_1|commentary", string(r.sent().Body), "the provider's api was changed")
	}
	r.Model.API = responses
	r.Model.ID = "other"
	assert.NotRegexp(t, `"id":|phase`, string(r.sent().Body))
}

func TestPlainReasoningGoesBackInPlain(t *testing.T) {
	r := streaming(t, responses, sse(itemDelta("reasoning_text", "r", "hm"),
		itemDone(`"type":"reasoning","id":"r","encrypted_content":""`), textDelta("so"), completed))
	reply, shown := r.askAndWatch()
	assert.Equal(t, "so", shown)
	r.follow(reply)
	body := encoded(t, &r.Request)
	const want = `{"type":"reasoning","id":"r","summary":[],"content":[{"type":"reasoning_text","text":"hm"}]}`
	assert.JSONEq(t, want, string(inputOf(body)[1]))
}

func TestReasoningOfAnotherAccountIsLeftOut(t *testing.T) {
	r := answering(t, responses, scripted.Response{Thinking: "hidden", Calls: []scripted.ToolCall{scripted.Yield()}})
	r.follow(r.ask())
	r.Key = "sk-of-another-account"
	assert.NotContains(t, string(r.sent().Body), `"type":"reasoning"`)
	assert.Len(t, r.server.Rejected(), 1)
}

func TestEffortOfEachGeneration(t *testing.T) {
	levels := []config.Thinking{"", "off", "minimal", "high", "xhigh", "max", "adaptive"}
	for id, want := range map[string][]effort{
		"o3":               {"", "", "low", "high", "high", "high", ""},
		"gpt-5":            {"", "", "low", "high", "high", "high", ""},
		"gpt-5.1":          {"medium", "none", "low", "high", "high", "high", "medium"},
		"gpt-5.3-codex":    {"medium", "low", "low", "high", "xhigh", "xhigh", "medium"},
		"gpt-5.5-pro":      {"", "", "", "high", "xhigh", "xhigh", ""},
		"openai.gpt-5.5":   {"medium", "none", "low", "high", "xhigh", "xhigh", "medium"},
		"gpt-5.6-sol":      {"medium", "none", "low", "high", "xhigh", "max", "medium"},
		"gpt-6.3-astra":    {"medium", "low", "low", "high", "xhigh", "max", "medium"},
		"gpt-5.2-chat-new": {"", "", "low", "high", "high", "high", ""},
	} {
		var got []effort
		for _, level := range levels {
			got = append(got, responsesEffort(id, level))
		}
		assert.Equal(t, want, got, id)
	}
}

func TestResponsesSettings(t *testing.T) {
	r := answering(t, responses, scripted.Say("ok"))
	r.Model.ID = "gpt-6-sol"
	r.Model.Temperature = new(0.5)
	assert.JSONEq(t, `{"store":false,"include":["reasoning.encrypted_content"],
		"max_output_tokens":8000,"reasoning":{"effort":"medium"}}`, r.settings())
	assert.Contains(t, string(r.sent().Body), `"strict":false`)

	r.Model.ID = "gpt-4.1"
	r.Model.Reasoning = false
	r.MaxTokens = 1
	assert.JSONEq(t, `{"store":false,"max_output_tokens":16,"temperature":0.5}`, r.settings())
}

func TestAzureGetsItsQueryLastAndItsOwnKeyHeader(t *testing.T) {
	for _, api := range []config.API{chat, responses} {
		r := answering(t, api, scripted.Say("ok"))
		r.Model.BaseURL += "/openai?api-version=2025-04-01-preview"
		sent := r.sent()
		assert.Equal(t, "/openai"+api.Path()+"?api-version=2025-04-01-preview", sent.URL.String())
		assert.Equal(t, []string{testKey, ""}, []string{sent.Header.Get("api-key"), sent.Header.Get("Authorization")})

		r.Model.BearerAuth = true
		assert.Equal(t, "Bearer "+testKey, r.sent().Header.Get("Authorization"))
	}
}
