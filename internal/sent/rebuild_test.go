package sent_test

import (
	"bytes"
	"flag"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/model"
	"github.com/brood-agents/brood/internal/sent"
	"github.com/brood-agents/brood/internal/window"
)

const earlierFile = "testdata/earlier.jsonl"

var addCount = flag.Int("add", 0, "add this many requests, as they are made today, to "+earlierFile)

// The earlier requests were made from these and from testdata/transcript.jsonl, so none of them may change.
var (
	spec = &storev1.Spec{
		SummaryGuidance: "Keep the dates.",
		OutputSchema:    `{"type":"object","properties":{"n":{"type":"integer","minimum":1}},"required":["n"]}`,
	}
	preamble = model.NewPreamble("Be <brief>.", []model.Tool{
		{Name: "read", Description: "Read a file.", Schema: []byte(`{"type":"object","additionalProperties":false,` +
			`"properties":{"path":{"type":"string"}},"required":["path"]}`)},
		{Name: "sessions_spawn", Description: "Start a sub-agent.", Schema: []byte(`{"type":"object"}`)},
	}).WithNotes("Today is a Sunday.")
)

func readLines[T any, M interface {
	*T
	proto.Message
}](t *testing.T, path string) (messages []M) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	for line := range bytes.Lines(data) {
		m := M(new(T))
		require.NoError(t, protojson.Unmarshal(line, m))
		messages = append(messages, m)
	}
	return messages
}

// A sender makes requests of every shape, to a server that notes each and refuses it.
type sender struct {
	*rand.Rand
	t          *testing.T
	transcript []*broodv1.Message
	client     *model.Client
	url        string
	received   chan string
}

func newSender(t *testing.T, seed uint64) *sender {
	s := &sender{
		Rand: rand.New(rand.NewPCG(seed, 0)), t: t, client: model.NewClient(), received: make(chan string, 1),
		transcript: readLines[broodv1.Message](t, "testdata/transcript.jsonl"),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.received <- string(body)
		w.WriteHeader(http.StatusInternalServerError)
	}))
	t.Cleanup(server.Close)
	t.Cleanup(s.client.Close)
	s.url = server.URL
	return s
}

func oneOf[T any](s *sender, choices ...T) T { return choices[s.IntN(len(choices))] }

func (s *sender) maybe() bool { return s.IntN(2) == 0 }

func (s *sender) someModel() *config.Model {
	return &config.Model{
		Provider: oneOf(s, "own", "own", "own", "anthropic", "openai", "google", "mistral"),
		ID: oneOf(s, "m", "m", "gpt-4o", "gpt-5.2", "o3", "claude-sonnet-4-6", "claude-3-5-haiku", "gemini-2.5-pro",
			"anthropic/claude-opus-4.6", "deepseek-chat"),
		API: oneOf[config.API](s, "openai-completions", "openai-responses", "anthropic-messages", "ollama"),
		BaseURL: s.url + oneOf(s, "/v1", "/openrouter.ai", "/api.deepseek.com", "/api.moonshot.cn", "/api.groq.com",
			"/x.openai.azure.com", "/api.openai.com", "/api.anthropic.com", "/v1?api-version=1"),
		BearerAuth: s.maybe(), StallTimeout: time.Minute, ContextWindow: oneOf(s, 8000, 200_000),
		MaxTokens: oneOf(s, 1000, 32_000), OutputLimit: oneOf(s, 32_000, 64_000), OllamaWindow: oneOf(s, 0, 16_000),
		Reasoning: s.maybe(), Images: s.maybe(), NoTools: s.IntN(8) == 0,
		WindowStated: s.maybe(), ReasoningStated: s.maybe(), ImagesStated: s.maybe(),
		Temperature: oneOf(s, nil, new(0.0), new(0.7)), Cache: oneOf[config.CacheRetention](s, "", "none", "long"),
	}
}

func (s *sender) someView(reader string) *window.View {
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(s.t, err)
	pruning := config.Pruning{Mode: config.PruningOn, TTL: time.Minute, KeepLastReplies: 1, BatchBytes: 100}
	view := window.Of(s.transcript, window.Options{
		PreambleBytes: 300, Model: reader, Zone: oneOf(s, nil, berlin), Pruning: oneOf(s, config.Pruning{}, pruning),
		LeftOut: oneOf(s, append(window.Omissions(s.transcript), nil, nil, nil)...),
	})
	var changed *window.View
	switch old := view.Oldest(oneOf(s, window.KeepNothing, 400), oneOf(s, 500, 100_000)); s.IntN(8) {
	case 0:
		changed = view.Probe()
	case 1, 2:
		view.Trim(600)
	case 3:
		if old != nil {
			changed = view.AskAtEnd(old, 200)
		}
	case 4:
		if old != nil {
			changed = view.AskApart(old, 200, spec.GetSummaryGuidance())
		}
	}
	if changed != nil {
		return changed
	}
	return view
}

// send returns what would be stored of one request, and what the server received.
func (s *sender) send() (*storev1.StoredRequest, string) {
	m := s.someModel()
	view := s.someView(m.Provider + "/" + m.ID)
	stored := &storev1.StoredRequest{View: view.Recipe()}
	_, err := s.client.Call(s.t.Context(), model.Request{
		Model: m, Key: "key", Preamble: preamble, Messages: view.Messages(),
		Thinking: oneOf[config.Thinking](s, "", "off", "low", "high"), MaxTokens: oneOf(s, 0, 1, 5000),
		Format:            oneOf(s, nil, nil, model.NewFormat(spec.GetOutputSchema())),
		Demand:            oneOf(s, nil, nil, &model.ToolDemand{}, &model.ToolDemand{Name: "read"}),
		FormatBeforeTools: s.maybe(), CacheKey: oneOf(s, "", "tree"),
		OnSend: func(form *storev1.RequestForm) { stored.Form = form },
	})
	require.ErrorContains(s.t, err, "500")
	return stored, <-s.received
}

func TestAnyRequestIsRebuiltAsItWasSent(t *testing.T) {
	s := newSender(t, 1)
	for range 1000 {
		stored, received := s.send()
		body, err := sent.Rebuild(stored, spec, preamble.Data(), s.transcript)
		require.NoError(t, err, stored)
		require.Equal(t, received, body)
	}
}

// A stored request holds the checksum of its body. So a change in how messages are shown or encoded must
// depend on a new field of StoredRequest, and leave those without it as they were.
func TestRequestsThatEarlierReleasesStoredAreStillRebuilt(t *testing.T) {
	s := newSender(t, uint64(time.Now().UnixNano()))
	for range *addCount {
		stored, _ := s.send()
		line, err := protojson.Marshal(stored)
		require.NoError(t, err)
		earlier, _ := os.ReadFile(earlierFile)
		require.NoError(t, os.WriteFile(earlierFile, append(append(earlier, line...), '\n'), 0o600))
	}
	earlier := readLines[storev1.StoredRequest](t, earlierFile)
	require.NotEmpty(t, earlier)
	for i, stored := range earlier {
		_, err := sent.Rebuild(stored, spec, preamble.Data(), s.transcript)
		assert.NoError(t, err, "line %d", i+1)
	}
}
