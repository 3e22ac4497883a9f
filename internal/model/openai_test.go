package model

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
)

const chat = config.OpenAICompletions

func delta(fields string) string { return `{"choices":[{"delta":{` + fields + `}}]}` }
func text(s string) string       { return delta(fmt.Sprintf(`"content":%q`, s)) }
func finish(why string) string   { return `{"choices":[{"delta":{},"finish_reason":"` + why + `"}]}` }

// piece is a delta of one tool call. identity is its index and id, if any.
func piece(identity, name, arguments string) string {
	return delta(fmt.Sprintf(`"tool_calls":[{%s"function":{"name":%q,"arguments":%q}}]`, identity, name, arguments))
}

var (
	called   = finish("tool_calls")
	stopped  = finish("stop")
	longText = strings.Repeat("x", 2<<20)
)

var chatStreams = []struct {
	name, raw string
	want      []string
	stop      Stop
}{
	{name: "calls with no index", want: []string{`a{"n":1}`, `a{"n":2}`},
		raw: sse(piece(`"id":"x",`, "a", `{"n":1}`), piece(`"id":"y",`, "a", `{"n":2}`), called)},
	{name: "calls all at index 0", want: []string{`a{"n":1}`, `a{"n":2}`},
		raw: sse(piece(`"index":0,"id":"x",`, "a", ""), piece(`"index":0,`, "", `{"n":1}`),
			piece(`"index":0,"id":"y",`, "a", ""), piece(`"index":0,`, "", `{"n":2}`), called)},
	{name: "calls with neither index nor id", want: []string{`a{"n":1}`, `a{"n":2}`, `b{}`},
		raw: sse(piece("", "a", `{"n":1}`), piece("", "a", `{"n":2}`), piece("", "b", `{}`), called)},
	{name: "calls interleaved by index", want: []string{`a{"n":1}`, `b{"n":2}`},
		raw: sse(piece(`"index":0,`, "a", `{"n"`), piece(`"index":1,`, "b", `{"n"`),
			piece(`"index":0,`, "", `:1}`), piece(`"index":1,`, "", `:2}`), called)},
	{name: "calls interleaved by id", want: []string{`a{"n":1}`, `b{"n":2}`},
		raw: sse(piece(`"id":"x",`, "a", `{"n"`), piece(`"id":"y",`, "b", `{"n"`),
			piece(`"id":"x",`, "", `:1}`), piece(`"id":"y",`, "", `:2}`), called)},
	{name: "calls that share an id", want: []string{`a{}`, `a{}`},
		raw: sse(piece(`"index":0,"id":"x",`, "a", `{}`), piece(`"index":1,"id":"x",`, "a", `{}`), called)},
	{name: "blank identity later", want: []string{`a{"n":1}`},
		raw: sse(piece(`"id":"x",`, "a", `{"n"`), piece(`"id":"",`, "", `:1}`),
			piece(`"index":1,"id":"",`, "", ""), called)},
	{name: "name repeated", want: []string{`a{"s":"}{"}`},
		raw: sse(piece(`"id":"x",`, "a", `{"s":"}`), piece(`"id":"x",`, "a", `{"}`), called)},
	{name: "name after the arguments", want: []string{`a{}`},
		raw: sse(piece(`"id":"x",`, "", `{}`), piece("", "a", ""), called)},
	{name: "whole call sent twice", want: []string{`a{"n":1}`},
		raw: sse(piece(`"id":"x",`, "a", `{"n":1}`), piece(`"id":"x",`, "a", `{"n":1}`), called)},
	{name: "empty arguments", want: []string{`a{}`}, raw: sse(piece("", "a", ""), called)},
	{name: "arguments as an object", want: []string{`a{"n":1}`},
		raw: sse(delta(`"tool_calls":[{"function":{"name":"a","arguments":{"n":1}}}]`), called)},
	{name: "arguments cut off", want: []string{`a{}!`}, raw: sse(piece("", "a", `{"n":`), called)},
	{name: "arguments that are a list", want: []string{`a{}!`}, raw: sse(piece("", "a", `[1]`), called)},
	{name: "unsafe names", want: []string{`x_y__{}!`, strings.Repeat("n", 64) + `{}!`, `unnamed{}!`},
		raw: sse(piece("", "x.y 好", `{}`), piece("", strings.Repeat("n", 99), `{}`),
			piece(`"index":2,`, "", `{}`), called)},
	{name: "padded names", want: slices.Repeat([]string{`read{}`}, 5), raw: sse(
		piece("", " read\n", `{}`), piece("", "functions.read", `{}`), piece("", "functions.read:2", `{}`),
		piece("", "read<|channel|>commentary", `{}`), piece("", "Read", `{}`), called)},
	{name: "another server's tool", want: []string{`github_read{}!`}, raw: sse(piece("", "github.read", `{}`), called)},
	{name: "arguments encoded twice", want: []string{`a{"n":1}`}, raw: sse(piece("", "a", `"{\"n\":1}"`), called)},
	{name: "arguments that are a string", want: []string{`a{}!`}, raw: sse(piece("", "a", `"notes.md"`), called)},
	{name: "stop with complete calls", want: []string{"so", `a{}`},
		raw: sse(text("so"), piece("", "a", `{}`), stopped)},
	{name: "length inside a call", want: []string{`a{}`, `b{}!`}, stop: StopLength,
		raw: sse(piece("", "a", `{}`), piece("", "b", ""), finish("length"))},
	{name: "length on text", want: []string{"so"}, stop: StopLength, raw: sse(text("so"), finish("length"))},
	{name: "filtered", want: []string{`a{}!`}, stop: StopFiltered,
		raw: sse(piece("", "a", `{}`), finish("content_filter"))},
	{name: "refusal", stop: StopFiltered, raw: sse(delta(`"refusal":"no"`), stopped)},
	{name: "empty reply", raw: sse(delta(`"content":null`), stopped, "[DONE]")},
	{name: "content as parts", want: []string{"so"},
		raw: sse(delta(`"content":[{"type":"thinking","thinking":[]},{"type":"text","text":"so"}]`), stopped)},
	{name: "framing", want: []string{"ab"},
		raw: "\uFEFFdata:" + text("a") + "\r\n\r\n: alive\n\nretry: 5\n\ndata:\n\n" +
			"id: 1\nevent: message\ndata: {\"choices\":\ndata: []}\n\n" +
			sse(delta(`"tool_calls":[],"content":"b"`)) + "data: " + stopped},
	{name: "a line of 2 MiB", want: []string{longText}, raw: sse(text(longText), stopped)},
	{name: "bytes that are not UTF-8", want: []string{"a\uFFFD\x00", "a{\"s\":\"\uFFFD\"}"},
		raw: sse(delta("\"content\":\"a\xff\\u0000\","+
			"\"tool_calls\":[{\"function\":{\"name\":\"a\",\"arguments\":{\"s\":\"\xff\"}}}]"), called)},
	{name: "text that speaks of overflow", want: []string{"prompt is too long"},
		raw: sse(text("prompt is too long"), stopped)},
}

func TestChatStreams(t *testing.T) {
	for _, tc := range chatStreams {
		t.Run(tc.name, func(t *testing.T) {
			r := streaming(t, chat, tc.raw)
			reply, shown := r.askAndWatch()
			assert.Equal(t, tc.want, outline(reply))
			assert.Equal(t, tc.stop, reply.Stop)
			assert.Equal(t, record.Text(reply.Message), shown)

			r.follow(reply) // the same ids come again, and the history must stay valid
			r.follow(r.ask())
			r.ask()
		})
	}
}

func TestChatUsage(t *testing.T) {
	usage := func(fields string) string { return `{"choices":[],"usage":{` + fields + `}}` }
	const plain = `"prompt_tokens":100,"completion_tokens":7`
	reply := text("12345678")
	for name, tc := range map[string]struct {
		raw  string
		want tokens
	}{
		"sent last": {sse(reply, stopped, usage(plain), "[DONE]"), tokens{100, 7, 0, 0}},
		"on every chunk": {
			sse(usage(`"prompt_tokens":100,"completion_tokens":1`), reply, usage(plain), stopped, usage(plain)),
			tokens{100, 7, 0, 0},
		},
		"absent": {sse(reply, stopped), tokens{14, 2, 0, 0}},
		"zero":   {sse(reply, stopped, usage(`"prompt_tokens":0,"completion_tokens":0`)), tokens{14, 2, 0, 0}},
		"cached": {
			sse(stopped, usage(plain+`,"prompt_tokens_details":{"cached_tokens":60,"cache_write_tokens":30}`)),
			tokens{10, 7, 60, 30},
		},
		"wholly cached": {
			sse(stopped, usage(plain+`,"prompt_tokens_details":{"cached_tokens":100}`)),
			tokens{0, 7, 100, 0},
		},
		"DeepSeek": {sse(stopped, usage(plain+`,"prompt_cache_hit_tokens":60`)), tokens{40, 7, 60, 0}},
		"Moonshot": {
			sse(`{"choices":[{"finish_reason":"stop","usage":{` + plain + `,"cached_tokens":60}}]}`),
			tokens{40, 7, 60, 0},
		},
		"Gemini thinking": {sse(stopped, usage(plain+`,"total_tokens":157`)), tokens{100, 57, 0, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, tc.want, tokensOf(streaming(t, chat, tc.raw).ask().Message.GetUsage()))
		})
	}
}

func TestChatReasoningGoesBackOnlyToItsModel(t *testing.T) {
	call := piece(`"id":"x",`, "read", "{}")
	detail := func(fields string) string { return delta(`"reasoning":"r","reasoning_details":[{` + fields + `}]`) }
	for name, tc := range map[string]struct{ raw, want string }{
		"reasoning_content": {
			sse(delta(`"reasoning_content":"a"`), delta(`"reasoning_content":"b","reasoning":"b"`), call),
			`"reasoning_content":"ab"`,
		},
		"empty":     {sse(delta(`"reasoning_content":""`), call), `"reasoning_content":" "`},
		"reasoning": {sse(delta(`"reasoning":"a"`), call), `"reasoning":"a"`},
		"thought signature": {
			sse(delta(`"tool_calls":[{"function":{"name":"read"},` +
				`"extra_content":{"google":{"thought_signature":"c2ln"}}}]`)),
			`"extra_content":{"google":{"thought_signature":"c2ln"}}`,
		},
		"reasoning_details": {
			sse(detail(`"type":"reasoning.text","text":"a"`), detail(`"type":"reasoning.text","text":"b"`),
				detail(`"type":"reasoning.text","signature":"s"`), call,
				detail(`"type":"reasoning.encrypted","id":"x","data":"d"`)),
			`"reasoning_details":[{"type":"reasoning.text","index":0,"text":"ab","signature":"s"},` +
				`{"type":"reasoning.encrypted","id":"000001000","index":0,"data":"d"}]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := streaming(t, chat, tc.raw+sse(called))
			r.OnText = func(s string) { t.Errorf("reasoning was shown: %q", s) }
			r.follow(r.ask())
			assert.Contains(t, string(r.sent().Body), tc.want)

			r.Model.ID = "other"
			assert.NotRegexp(t, "reasoning|signature", string(r.sent().Body))
		})
	}
}

func TestCallsFromAnotherModelGetWhatAVendorDemands(t *testing.T) {
	for provider, want := range map[string]string{
		"google":   `"extra_content":` + unsignedCall,
		"deepseek": `"reasoning_content":" "`,
		"moonshot": `"reasoning_content":" "`,
	} {
		r := streaming(t, chat, sse(stopped))
		r.Model.Provider = provider
		r.Messages = append(r.Messages, assistant("", "a", "b"), result("a", "1"), result("b", "2"))
		require.Equal(t, 1, strings.Count(string(r.sent().Body), want), provider)
	}
}
