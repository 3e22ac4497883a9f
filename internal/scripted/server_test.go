package scripted

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	chatPath      = "/v1/chat/completions"
	messagesPath  = "/v1/messages"
	responsesPath = "/v1/responses"
	ollamaPath    = "/api/chat"
	hello         = `{"role":"user","content":"hi"}`
)

func body(settings string, messages ...string) string {
	return `{"model":"m","stream":true,"max_tokens":2000,` + settings + `"messages":[` + strings.Join(messages,
		",") + `]}`
}

func input(settings string, items ...string) string {
	return `{"model":"m","stream":true,"store":false,` + settings + `"input":[` + strings.Join(items, ",") + `]}`
}

func post(ctx context.Context, s *Server, path, body string) *httptest.ResponseRecorder {
	r := httptest.NewRequestWithContext(ctx, http.MethodPost, path, strings.NewReader(body))
	r.Header.Set("Anthropic-Version", "2023-06-01")
	w := httptest.NewRecorder()
	s.ServeHTTP(w, r)
	return w
}

func always(r Response) *Server { return New(func(*Call) Response { return r }) }

func calling(name, arguments string) string {
	return `{"role":"assistant","tool_calls":[{"id":"a","type":"function","function":{"name":"` + name +
		`","arguments":` + quote(arguments) + `}}]}`
}

func offering(schema string) string {
	return `"tools":[{"function":{"name":"read","parameters":` + schema + `}}],`
}

func turn(role string, blocks ...string) string {
	return `{"role":"` + role + `","content":[` + strings.Join(blocks, ",") + `]}`
}

const (
	answer      = `{"role":"tool","tool_call_id":"a","content":"42"}`
	useBlock    = `{"type":"tool_use","id":"a","name":"read","input":{}}`
	resultItem  = `{"type":"tool_result","tool_use_id":"a","content":"42"}`
	filler      = `{"role":"assistant","content":"(Results received.)"}`
	more        = `{"role":"user","content":"more"}`
	callItem    = `{"type":"function_call","call_id":"a","name":"read","arguments":"{}"}`
	outputItem  = `{"type":"function_call_output","call_id":"a","output":"42"}`
	wholePrompt = `"truncate":false,"options":{"num_ctx":4096,"num_predict":2000},`
	cachedText  = `{"type":"text","text":"more","cache_control":{"type":"ephemeral"}}`
)

func TestRefusesWhatProvidersRefuse(t *testing.T) {
	const budget = `"thinking":{"type":"enabled","budget_tokens":1024},`
	call, use := calling("read", "{}"), turn("assistant", useBlock)
	for _, tc := range []struct{ path, body, reason string }{
		{chatPath, body(""), "must not be empty"},
		{chatPath, body("", hello, call), "not followed by its result"},
		{chatPath, body("", hello, call, hello, answer), "not followed by its result"},
		{chatPath, body("", hello, answer), "answers no open call"},
		{chatPath, body("", hello, call, answer, answer), "answers no open call"},
		{chatPath, body("", hello, call, answer, call, answer), "repeated"},
		{chatPath, body("", hello, calling("read", "[]"), answer), "not a JSON object"},
		{chatPath, body("", hello, calling("read", "{"), answer), "not a JSON object"},
		{chatPath, body("", hello, calling("a.b", "{}"), answer), "tool name"},
		{chatPath, body("", hello, `{"role":"assistant","content":""}`, hello), "must have content"},
		{chatPath, body("", hello, `{"role":"assistant","content":"a","tool_calls":[]}`, hello), "empty array"},
		{chatPath, body(`"tools":[],`, hello), "empty array"},
		{chatPath, body("", hello, call, answer, hello), "must alternate"},
		{chatPath, body(offering(`{"type":"object"}`), hello), "plain object"},
		{chatPath, body(offering(`{"type":"object","properties":{},"anyOf":[{}]}`), hello), "plain object"},
		{chatPath, body(offering(`{"type":"object","properties":{"a":{"type":"array"}}}`), hello), "needs items"},
		{chatPath, body(offering(`{"type":"object","properties":{"$a":{}}}`), hello), "invalid name"},
		{responsesPath, input(`"store":true,`, hello), "store must be false"},
		{responsesPath, input("", hello, callItem), "not followed by its result"},
		{responsesPath, input("", hello, `{"type":"reasoning","id":"r","summary":[]}`, filler), "not persisted"},
		{responsesPath, input("", hello, `{"type":"reasoning","summary":[],"encrypted_content":"x"}`), "verified"},
		{responsesPath, input(`"model":"gpt-6-sol","reasoning":{"effort":"none"},`, hello), "does not support"},
		{ollamaPath, body("", hello), "silently drops"},
		{ollamaPath, body(wholePrompt, hello, call, answer), "tool_name"},
		{messagesPath, body("", hello, use, hello), "not followed by its result"},
		{messagesPath, body("", hello, use, turn("user", cachedText, resultItem)), "cannot stand here"},
		{messagesPath, body("", hello, turn("assistant"), hello), "must not be empty"},
		{messagesPath, body("", hello, turn("assistant", cachedText)), "must be the user's"},
		{messagesPath, body("", `{"role":"system","content":"a"}`, hello), "unknown role"},
		{messagesPath, body("", `{"role":"user","content":" "}`), "whitespace"},
		{messagesPath, body("", turn("user", cachedText, cachedText, cachedText, cachedText, cachedText)), "at most 4"},
		{
			messagesPath, body("", hello, turn("assistant", `{"type":"thinking","thinking":"a","signature":"x"}`,
				cachedText), hello), "signature",
		},
		{messagesPath, body(budget, hello, use, turn("user", resultItem)), "start with a thinking block"},
		{messagesPath, body(budget+`"temperature":0,`, hello), "temperature"},
		{messagesPath, body(`"thinking":{"type":"enabled","budget_tokens":2000},`, hello), "less than max_tokens"},
	} {
		s := always(Say("ok"))
		assert.Equal(t, http.StatusBadRequest, post(t.Context(), s, tc.path, tc.body).Code, tc.body)
		assert.Contains(t, strings.Join(s.Rejected(), "\n"), tc.reason, tc.body)
		assert.Empty(t, s.Calls())
	}
}

func TestAllFormatsGiveTheSameCall(t *testing.T) {
	const (
		rules        = `{"role":"system","content":"rules"}`
		ollamaCall   = `{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"read","arguments":{}}}]}`
		ollamaAnswer = `{"role":"tool","tool_call_id":"a","tool_name":"read","content":"42"}`
	)
	s := always(Response{Usage: Usage{Input: 5, Output: 9000}})
	for path, request := range map[string]string{
		chatPath: body("", rules, hello, calling("read", "{}"), answer, filler, turn("user", cachedText)),
		messagesPath: body(`"system":"rules","model":"claude",`,
			hello, turn("assistant", useBlock), turn("user", resultItem, cachedText)),
		responsesPath: input(`"instructions":"rules","max_output_tokens":2000,`,
			hello, callItem, outputItem, filler, more),
		ollamaPath: body(wholePrompt, rules, hello, ollamaCall, ollamaAnswer, filler, more),
	} {
		post(t.Context(), s, path, request)
	}
	require.Len(t, s.Calls(), 4, s.Rejected())
	for _, call := range s.Calls() {
		assert.Equal(t, []any{"rules", "hi", "more", "hi\n\n42\nmore", 1}, []any{
			call.System, call.Task(), call.Last(), call.Text(), call.Replies(),
		})
		assert.Equal(t, []ToolCall{{"a", "read", "{}"}}, call.Messages[1].Calls)
	}
	assert.Equal(t, Usage{Input: 20, Output: 8000}, s.Usage(), "output is capped")
	assert.Equal(t, 1, s.Peak())
}

func TestFaultsUseNoTokens(t *testing.T) {
	for _, r := range []Response{Fail(503, "busy"), {Text: "a b", Cut: true}, {Raw: "data: x\n\n"}} {
		s := always(r)
		sent, err := io.ReadAll(post(t.Context(), s, chatPath, body("", hello)).Body)
		require.NoError(t, err)
		assert.NotEmpty(t, sent)
		assert.NotRegexp(t, `"stop"|DONE`, string(sent))
		assert.Zero(t, s.Usage())
		assert.Zero(t, s.Open())
	}
}

func TestCallStopsCountingWhenItsClientLeaves(t *testing.T) {
	s := New(func(*Call) Response {
		<-t.Context().Done()
		return Say("late")
	})
	open := func(n int) { require.NoError(t, s.Await(t.Context(), func() bool { return s.Open() == n })) }
	ctx, leave := context.WithCancel(t.Context())
	for range 3 {
		go post(ctx, s, chatPath, body("", hello))
	}
	open(3)
	leave()
	open(0)
	assert.Equal(t, 3, s.Peak())
	assert.ErrorIs(t, s.Await(ctx, func() bool { return false }), context.Canceled)
}

func TestChunksLoseNothing(t *testing.T) {
	for _, text := range []string{"", " ", "好 a  b", strings.Repeat("好好 ", 100_000)} {
		pieces := chunks(text)
		assert.Equal(t, text, strings.Join(pieces, ""))
		assert.LessOrEqual(t, len(pieces), maxChunks+1)
	}
}
