package model

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
)

func FuzzChatStream(f *testing.F) {
	for _, tc := range chatStreams {
		f.Add(record.Clip(tc.raw, 2000))
	}
	f.Add(sse(delta(`"reasoning_details":[{"type":"t","text":"a","id":"x"}],`+
		`"tool_calls":[{"id":"x","extra_content":{"a":1}}]`), called))
	f.Fuzz(survives(chat))
}

func FuzzMessagesStream(f *testing.F) {
	for _, tc := range messagesStreams {
		f.Add(sse(begun) + sse(append(tc.events, ended(tc.why))...))
	}
	f.Fuzz(survives(messages))
}

func FuzzResponsesStream(f *testing.F) {
	for _, tc := range responsesStreams {
		f.Add(sse(tc.events...))
	}
	f.Fuzz(survives(config.OpenAIResponses))
}

func FuzzOllamaStream(f *testing.F) {
	f.Add(`{"message":{"thinking":"a","content":"b","tool_calls":[{"function":{"name":"read","arguments":{}}}]}}` +
		"\n" + `{"done":true,"done_reason":"length","eval_count":3}`)
	f.Fuzz(survives(config.Ollama))
}

// survives checks that a stream either fails, or gives a reply that can be stored and sent back.
func survives(api config.API) func(*testing.T, string) {
	return func(t *testing.T, stream string) {
		req := requestTo("", api)
		req.OnText = func(s string) { require.True(t, utf8.ValidString(s)) }
		d, wire := newDraft(&req), protocolOf(req.Model)
		if d.read(strings.NewReader(stream), wire) != nil {
			return
		}
		message := d.reply().Message
		_, err := proto.Marshal(message)
		require.NoError(t, err)
		require.GreaterOrEqual(t, record.Tokens(message.GetUsage()), int64(0))
		for _, call := range record.Calls(message) {
			require.True(t, isObject([]byte(call.GetArguments())))
			require.Equal(t, safeName(call.GetName()), call.GetName())
		}
		req.Messages = append(req.Messages, message)
		require.True(t, json.Valid(encoded(t, &req)))
	}
}
