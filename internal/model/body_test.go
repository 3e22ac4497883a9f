package model

import (
	"bytes"
	"encoding/json"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
)

// randomText has every ASCII byte, and is as often short as long. One text in eight is not UTF-8.
func randomText(random *rand.Rand) string {
	words := []string{"word ", `"`, `\`, `\u0041`, "\n\t", "<a&b>", "[", "ü", "树", "😀", "\u2028", "\uFFFD"}
	if random.IntN(8) == 0 {
		words = append(words, "\xff", "树"[:2], "\xed\xa0\x80")
	}
	text := []byte("x")
	for size := random.IntN(2 * longString); len(text) < size; {
		text = append(text, words[random.IntN(len(words))]...)
		text = append(text, byte(random.IntN(utf8.RuneSelf)))
	}
	return string(text)
}

func decodedJSON(t *testing.T, text []byte) (value any) {
	t.Helper()
	require.True(t, utf8.Valid(text))
	require.NoError(t, json.Unmarshal(text, &value))
	return value
}

func TestBodyMeansWhatTheStandardEncodersWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	req := requestTo("", chat)
	for range 300 {
		first, second, third := randomText(random), randomText(random), randomText(random)
		messages := []chatMessage{
			{Role: roleUser, Content: randomText(random), ToolCallID: randomText(random)},
			{Role: roleUser, Content: []chatPart{{Type: "text", Text: randomText(random)}}},
			{Role: roleUser, Content: paragraphs{first, second, third}},
		}
		rest := &chatRequest{Messages: messages, Model: randomText(random)}
		bodies := make([]*requestBody, 2)
		for i := range bodies {
			var err error
			bodies[i], err = encodeBody(&req, describeForChat, rest)
			require.NoError(t, err)
		}
		sent, err := io.ReadAll(bodies[0])
		require.NoError(t, err)
		require.Len(t, sent, bodies[0].size)
		require.NoError(t, iotest.TestReader(bodies[1], sent), "reads of any size give the same bytes")

		messages[2].Content = first + "\n\n" + second + "\n\n" + third
		preamble := describeForChat(req.Preamble, preambleForm{}).(chatPreamble)
		rest.Messages = append(preamble.Messages, messages...)
		standard, err := json.Marshal(struct {
			Tools []chatTool `json:"tools"`
			*chatRequest
		}{preamble.Tools, rest})
		require.NoError(t, err)
		require.Equal(t, decodedJSON(t, standard), decodedJSON(t, sent))
	}
}

// Each protocol's request with random texts must be its request with short names in their places.
func TestEveryProtocolSendsLongTextsInTheirPlaces(t *testing.T) {
	names := []string{"@task", "@more", "@reply", "@result"}
	bodyWith := func(t *testing.T, api config.API, texts []string) []byte {
		req := requestTo("", api)
		task := user(texts[0])
		task.Parts = append(task.Parts, record.TextPart(texts[1]))
		req.Messages = []*broodv1.Message{task, assistant(texts[2], "c1"), result("c1", texts[3])}
		return encoded(t, &req)
	}
	eachAPI(t, func(t *testing.T, api config.API) {
		random := rand.New(rand.NewPCG(3, 4))
		for range 100 {
			want := bodyWith(t, api, names)
			texts := make([]string, len(names))
			for i, name := range names {
				texts[i] = randomText(random)
				quoted := mustMarshal(texts[i])
				require.Contains(t, string(want), name)
				want = bytes.Replace(want, []byte(name), quoted[1:len(quoted)-1], 1)
			}
			require.Equal(t, decodedJSON(t, want), decodedJSON(t, bodyWith(t, api, texts)))
		}
	})
}

func TestBodyHoldsNoCopyOfALongText(t *testing.T) {
	for _, api := range config.APIs {
		req := requestTo("", api)
		req.Messages = []*broodv1.Message{user(strings.Repeat("a line\n", 100_000))}
		body, err := protocolOf(req.Model).encode(&req)
		require.NoError(t, err)
		copied := 0
		for _, each := range body.segments {
			copied += len(each.json)
		}
		require.Less(t, copied, 1000, api)
	}
}
