package model

import (
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/scripted"
)

// headers takes names and values in turn.
func headers(pairs ...string) http.Header {
	header := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		header.Set(pairs[i], pairs[i+1])
	}
	return header
}

var openAILimits = headers(
	"x-ratelimit-limit-requests", "60", "x-ratelimit-remaining-requests", "59",
	"x-ratelimit-limit-tokens", "1000", "x-ratelimit-remaining-tokens", "900")

func TestLimitHeadersOfEachProvider(t *testing.T) {
	requests, tokens := Allowance{60, 59}, Allowance{1000, 900}
	for provider, tc := range map[string]struct {
		header http.Header
		want   RateLimits
	}{
		"openai": {openAILimits, RateLimits{Requests: requests, Tokens: tokens}},
		"groq":   {openAILimits, RateLimits{Tokens: tokens}},
		"azure":  {headers("x-ratelimit-limit-tokens", "-1", "x-ratelimit-remaining-tokens", "-1"), RateLimits{}},
		"cerebras": {
			headers("x-ratelimit-limit-requests-day", "60", "x-ratelimit-remaining-requests-day", "59",
				"x-ratelimit-limit-tokens-minute", "1000", "x-ratelimit-remaining-tokens-minute", "900"),
			RateLimits{Tokens: tokens},
		},
		"mistral": {
			headers("x-ratelimit-limit-req-minute", "60", "x-ratelimit-remaining-req-minute", "59"),
			RateLimits{Requests: requests},
		},
		"anthropic": {
			headers("anthropic-ratelimit-requests-limit", "60", "anthropic-ratelimit-requests-remaining", "59",
				"anthropic-ratelimit-input-tokens-limit", "1000", "anthropic-ratelimit-input-tokens-remaining", "900",
				"anthropic-ratelimit-output-tokens-limit", "800", "anthropic-ratelimit-output-tokens-remaining", "1000",
				"anthropic-ratelimit-tokens-limit", "1800", "anthropic-ratelimit-tokens-remaining", "1700"),
			RateLimits{Requests: requests, InputTokens: tokens, OutputTokens: Allowance{800, 800}},
		},
	} {
		assert.Equal(t, tc.want, rateLimitsOf(tc.header, &config.Model{Provider: provider}), provider)
	}
}

func TestLimitsAndProgressReachTheCaller(t *testing.T) {
	want := RateLimits{Requests: Allowance{60, 59}, Tokens: Allowance{1000, 900}}
	eachAPI(t, func(t *testing.T, api config.API) {
		r := answering(t, api, scripted.Response{Text: "one two three", Header: openAILimits})
		var begun []RateLimits
		r.OnBegin = func(limits RateLimits, _ *broodv1.Usage) { begun = append(begun, limits) }
		r.Received = new(atomic.Int64)
		var received []int64
		r.OnText = func(string) { received = append(received, r.Received.Load()) }
		r.ask()
		assert.Equal(t, []RateLimits{want}, begun)
		assert.IsIncreasing(t, received)
		assert.GreaterOrEqual(t, r.Received.Load(), int64(len("one two three")))

		refused := answering(t, api, scripted.Response{Status: 429, Header: openAILimits})
		refused.OnBegin = func(RateLimits, *broodv1.Usage) { t.Error("a refused call began") }
		assert.Equal(t, want, refused.fail().Limits)
	})
}

func TestCallHasNotBegunWhileItsPromptIsUnread(t *testing.T) {
	for api, raw := range map[config.API]string{
		chat:      sse(`{"choices":[],"prompt_filter_results":[]}`),
		messages:  sse(`{"type":"ping"}`),
		responses: sse(`{"type":"response.created"}`, `{"type":"response.in_progress"}`),
	} {
		r := streaming(t, api, raw)
		r.OnBegin = func(RateLimits, *broodv1.Usage) { t.Errorf("the call began on %s", api) }
		assert.Equal(t, Transient, r.fail().Kind)
	}
}

func TestWaitIsReadFromWordsAndResetHeaders(t *testing.T) {
	inAnHour := time.Now().Add(time.Hour)
	for _, tc := range []struct {
		words  string
		header http.Header
		want   time.Duration
	}{
		{"Please try again in 1m2.5s. Visit", nil, 62500 * time.Millisecond},
		{"Please try again in 340ms.", nil, 340 * time.Millisecond},
		{"Please retry after 6 seconds.", nil, 6 * time.Second},
		{"Try again in 2 minutes", nil, 2 * time.Minute},
		{"Try again in a while", nil, 0},
		{"try again in 9s", headers("retry-after", "3"), 3 * time.Second},
		{"", headers("x-ratelimit-remaining-requests", "0", "x-ratelimit-reset-requests", "20s",
			"x-ratelimit-remaining-tokens", "5", "x-ratelimit-reset-tokens", "6m0s"), 20 * time.Second},
		{"", headers("x-ratelimit-remaining-requests-day", "0", "x-ratelimit-reset-requests-day", "3600.0"), time.Hour},
		{"", headers("x-ratelimit-remaining", "0", "x-ratelimit-reset", fmt.Sprint(inAnHour.UnixMilli())), time.Hour},
		{"", headers("x-ratelimit-remaining", "0", "x-ratelimit-reset", fmt.Sprint(inAnHour.Unix())), time.Hour},
		{"", headers("anthropic-ratelimit-input-tokens-remaining", "0",
			"anthropic-ratelimit-input-tokens-reset", inAnHour.Format(time.RFC3339)), time.Hour},
	} {
		got := answering(t, chat, scripted.Response{Status: 429, Body: saying(tc.words), Header: tc.header}).fail()
		assert.InDelta(t, tc.want, got.RetryAfter, float64(tc.want)/20, "%s %v", tc.words, tc.header)
	}
	const limited = `{"type":"error","code":"rate_limit_exceeded","message":"try again in 4s"}`
	inStream := streaming(t, responses, sse(limited))
	assert.Equal(t, 4*time.Second, inStream.fail().RetryAfter)
}

func TestQueuedCallMayBeSilentOnlyUntilItBegins(t *testing.T) {
	const stall = 20 * time.Millisecond
	r := serve(t, responses, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		time.Sleep(5 * stall)
		send(w, sse(`{"type":"response.created"}`))
		time.Sleep(5 * stall)
		send(w, sse(textDelta("at last")))
		<-r.Context().Done()
	}))
	r.Model.StallTimeout = stall
	r.Model.QueueTimeout = time.Hour
	var shown string
	r.OnText = func(text string) { shown += text }
	assert.Contains(t, r.fail().Message, "nothing for 20ms")
	assert.Equal(t, "at last", shown)
}
