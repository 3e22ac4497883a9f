package model

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/scripted"
)

func saying(message string) string { return `{"error":{"message":"` + message + `"}}` }

func TestErrorResponses(t *testing.T) {
	for _, tc := range []struct {
		status  int
		body    string
		kind    Kind
		message string
	}{
		{400, `{"error":{"message":"no","code":"context_length_exceeded"}}`, Overflow, "no"},
		{400, `[{"error":{"code":400,"message":"The input token count (9) exceeds"}}]`,
			Overflow, "The input token count (9) exceeds"},
		{400, "", Overflow, "Bad Request"},
		{413, "", Overflow, "Request Entity Too Large"},
		{500, saying("Context size has been exceeded."), Overflow, "Context size has been exceeded."},
		{413, saying("Request too large on tokens per minute (TPM)"),
			TooLarge, "Request too large on tokens per minute (TPM)"},
		{429, saying("Request too large for gpt-4o"), TooLarge, "Request too large for gpt-4o"},
		{429, saying("Too many tokens per day"), RateLimit, "Too many tokens per day"},
		{429, saying("input token count; see /settings/billing"),
			RateLimit, "input token count; see /settings/billing"},
		{429, `{"error":{"message":"spent","type":"insufficient_quota"}}`, Quota, "spent"},
		{400, saying("Your credit balance is too low"), Quota, "Your credit balance is too low"},
		{402, `{"error":"pay"}`, Quota, "pay"},
		{401, `{"detail":"who?"}`, Auth, "who?"},
		{403, `{"message":"no"}`, Rejected, "no"},
		{400, saying("API key not valid."), Auth, "API key not valid."},
		{404, `{"type":"error","error":{"type":"not_found_error","message":"model: m"}}`, Rejected, "model: m"},
		{422, `{"detail":[1]}`, Rejected, `{"detail":[1]}`},
		{408, "slow", Transient, "slow"},
		{500, "", Transient, "Internal Server Error"},
		{502, "<html>\r\n\x1b[1mcontext size</html>", Transient, "<html> [1mcontext size</html>"},
		{529, "", Unavailable, "no reason given"},
	} {
		got := answering(t, chat, scripted.Fail(tc.status, tc.body)).fail()
		assert.Equal(t, &Error{Kind: tc.kind, Status: tc.status, Message: tc.message}, got, tc.body)
	}
}

func TestKindsThatGatesDependOn(t *testing.T) {
	const (
		flagged = `{"error":{"code":403,"message":"m requires moderation. Your input was flagged for \"violence\"",` +
			`"metadata":{"flagged_input":"my api key and my credit balance"}}}`
		badCall = `{"error":{"message":"Failed to call a function.","type":"invalid_request_error",` +
			`"code":"tool_use_failed","failed_generation":"the context length of insufficient_quota"}}`
		upstream = `{"error":{"message":"Provider returned error","code":502,` +
			`"metadata":{"raw":"{\"error\":{\"message\":\"prompt is too long\"}}"}}}`
	)
	for _, tc := range []struct {
		status int
		body   string
		kind   Kind
	}{
		{403, flagged, Rejected},
		{403, "<html>Your account or request was blocked by the firewall</html>", Rejected},
		{403, saying("Your API key does not have permission to use the specified resource."), Auth},
		{403, saying("Country, region, or territory not supported"), Auth},
		{403, saying("Key limit exceeded (total limit)"), Quota},
		{400, `{"error":{"message":"bad value","input":"credit balance"}}`, Rejected},
		{400, badCall, Transient},
		{400, saying("max_tokens: 64000 > 32000, which is the maximum allowed number of output tokens"), Rejected},
		{400, saying("messages.0.content.1.image: image exceeds 5 MB maximum"), Rejected},
		{400, saying("Too many tokens, please wait before trying again."), RateLimit},
		{429, saying("You exceeded your current quota. Quota exceeded for metric: requests, limit: 15"), RateLimit},
		{429, saying("You exceeded your current quota. Quota exceeded for metric: requests, limit: 0"), Quota},
		{500, saying("Jinja Exception: Conversation roles must alternate"), Rejected},
		{500, `{"error":"model requires more system memory (21 GiB) than is available (8 GiB)"}`, Rejected},
		{500, saying("image input is not supported - hint: you may need to provide the mmproj"), Rejected},
		{500, `{"error":"error parsing tool call: invalid character in template"}`, Transient},
		{500, saying("request failed: context deadline exceeded"), Transient},
		{500, saying("The server had an error while processing your request."), Transient},
		{500, saying("Overloaded"), Unavailable},
		{501, "", Rejected},
		{502, upstream, Overflow},
		{503, saying("Loading model"), Unavailable},
		{503, `{"error":{"message":"no channel","code":"model_not_found"}}`, Rejected},
		{522, "<html>", Unavailable},
		{504, "", Transient},
		{407, "", Unreachable},
	} {
		assert.Equal(t, tc.kind, answering(t, chat, scripted.Fail(tc.status, tc.body)).fail().Kind, tc.body)
	}
}

func TestOverflowWordingsAndTheirWindows(t *testing.T) {
	for words, window := range map[string]int{
		"prompt is too long: 210000 tokens > 200000 maximum":                                     200_000,
		"input length and `max_tokens` exceed context limit: 197000 + 8192 > 200000":             200_000,
		"This model's maximum context length is 8192 tokens. However, you requested 9096":        8192,
		"'max_tokens' is too large: 16000. This model's maximum context length is 16384 tokens":  16_384,
		"max_tokens=16384 cannot be greater than max_model_len=8192":                             8192,
		"The decoder prompt (length 9000) is longer than the maximum model length of 8192.":      8192,
		"Input length (9000) exceeds model's maximum context length (8192).":                     8192,
		"Input length 140000 exceeds the maximum allowed input length of 131,072 tokens.":        131_072,
		"This model's maximum prompt length is 131072 but the request contains 537812 tokens":    131_072,
		"request (27015 tokens) exceeds the available context size (8192 tokens)":                8192,
		"The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)": 1_048_575,
		"Prompt contains 40000 tokens, too large for model with 32768 maximum context length":    32_768,
		"prompt token count of 70000 exceeds the limit of 64000":                                 64_000,
		"Your request exceeded model token limit: 262144 (requested: 300000)":                    262_144,
		"Range of input length should be [1, 30720]":                                             30_720,
		"`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 5000":                        4096,
		"Please reduce the length of the messages. Current length is 9000 while limit is 8192":   8192,
		"the model is loaded with context length of only 4096 tokens":                            4096,
		"Your input exceeds the context window of this model":                                    0,
		"the input length exceeds the context length":                                            0,
		"Input is too long for requested model.":                                                 0,
		"Sorry, this conversation has grown too large: it has 99999 tokens":                      0,
		"request_too_large: over the limit of 33554432 bytes":                                    0,
	} {
		failure := answering(t, chat, scripted.Fail(400, saying(words))).fail()
		assert.Equal(t, Overflow, failure.Kind, words)
		assert.Equal(t, window, failure.Window, words)
	}
}

func TestNoConnectionIsUnreachable(t *testing.T) {
	closed := httptest.NewServer(nil)
	closed.Close()
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	r := serve(t, chat, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
	}))
	plain := r.Model.BaseURL
	for _, r.Model.BaseURL = range []string{closed.URL, untrusted.URL, strings.Replace(plain, "http", "https", 1)} {
		assert.Equal(t, Unreachable, r.fail().Kind, r.Model.BaseURL)
	}

	r.Model.BaseURL = untrusted.URL
	r.client.transport.Proxy = func(*http.Request) (*url.URL, error) { return url.Parse(plain) }
	assert.Equal(t, &Error{Kind: Unreachable, Message: "Forbidden"}, r.fail(), "a proxy refuses the tunnel")

	hangsUp := serve(t, chat, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		panic(http.ErrAbortHandler)
	}))
	assert.Equal(t, Transient, hangsUp.fail().Kind, "the connection was made")
}

func TestUnknownFinishReasonIsAFailureThatKeepsItsUsage(t *testing.T) {
	eachAPI(t, func(t *testing.T, api config.API) {
		response := scripted.Response{Text: "half", Finish: "error_finish", Usage: scripted.Usage{Input: 9, Output: 3}}
		failure := answering(t, api, response).fail()
		assert.Equal(t, Transient, failure.Kind)
		assert.Contains(t, failure.Message, "error_finish")
		assert.Equal(t, tokens{input: 9, output: 3}, tokensOf(failure.Usage))
	})
}

func TestRefusalKeepsItsReason(t *testing.T) {
	const details = `{"type":"message_delta","delta":{"stop_reason":"refusal",` +
		`"stop_details":{"type":"refusal","category":"cyber","explanation":"Could enable harm."}}}`
	inPieces := sse(delta(`"refusal":"I will"`), delta(`"refusal":" not."`), stopped)
	refusal := itemDone(`"type":"message","id":"m","content":[{"type":"refusal","refusal":"I cannot."}]`)
	for want, r := range map[string]*rig{
		"cyber: Could enable harm.": streaming(t, messages, sse(begun, details)),
		"refusal":                   streaming(t, messages, sse(begun, ended("refusal"))),
		"I will not.":               streaming(t, chat, inPieces),
		"content_filter: SPII":      streaming(t, chat, sse(finish("content_filter: SPII"))),
		"I cannot.":                 streaming(t, responses, sse(refusal, completed)),
		"content_filter":            answering(t, responses, scripted.Response{Finish: scripted.FinishFiltered}),
	} {
		reply, shown := r.askAndWatch()
		assert.Equal(t, StopFiltered, reply.Stop, want)
		assert.Equal(t, want, reply.StopDetail)
		assert.Empty(t, shown)
	}
}

func TestRetryAfter(t *testing.T) {
	inAnHour := time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
	for _, tc := range []struct {
		header, value, body string
		want                time.Duration
	}{
		{"Retry-After", "2", "", 2 * time.Second},
		{"Retry-After", "9000", "", 9000 * time.Second},
		{"Retry-After", "1e99", "", 365 * 24 * time.Hour},
		{"Retry-After", "-1", "", 0},
		{"Retry-After", "NaN", "", 0},
		{"Retry-After-Ms", "172800000", "", 48 * time.Hour},
		{"Retry-After", "soon", `[{"error":{"details":[{},{"retryDelay":"1.5s"}]}}]`, 1500 * time.Millisecond},
		{"Retry-After", inAnHour, "", time.Hour},
	} {
		limited := scripted.Response{Status: 429, Body: tc.body, Header: http.Header{tc.header: {tc.value}}}
		got := answering(t, chat, limited).fail().RetryAfter
		if tc.value == inAnHour {
			got = got.Round(10 * time.Minute)
		}
		assert.Equal(t, tc.want, got, tc.value)
	}
}

func TestFailuresInsideA200(t *testing.T) {
	failed := func(errorType string) string {
		return `{"type":"error","error":{"type":"` + errorType + `","message":"no"}}`
	}
	responseFailed := func(code string) string {
		return `{"type":"response.failed","response":{"error":{"code":"` + code + `","message":"no"}}}`
	}
	for name, tc := range map[string]struct {
		api  config.API
		raw  string
		kind Kind
	}{
		"error with no choices": {
			chat, sse(text("a"), `{"choices":[],"error":{"message":"upstream"}}`, "[DONE]"), Transient,
		},
		"error with a status":   {chat, sse(`{"error":{"code":429,"message":"slow"}}`), RateLimit},
		"error in a choice":     {chat, sse(`{"choices":[{"finish_reason":"error","error":{"code":"402"}}]}`), Quota},
		"error as a string":     {chat, sse(`{"error":"prompt is too long"}`), Overflow},
		"no finish reason":      {chat, sse(piece("", "a", "{}")), Transient},
		"done with no reason":   {chat, sse(text("a"), "[DONE]"), Transient},
		"provider gives up":     {chat, sse(text("a"), finish("insufficient_system_resource")), Transient},
		"broken JSON":           {chat, sse(text("a"), "{", stopped), Transient},
		"cut in a field's name": {chat, "dat", Transient},
		"plain JSON error":      {chat, "{\n\"error\": {\"code\": 401}\n}", Auth},
		"a web page":            {chat, "<!doctype html>\n<p>Welcome</p>", Rejected},
		"one endless line":      {chat, "data: " + strings.Repeat("x", maxReply+1), Rejected},
		"endless text":          {chat, strings.Repeat(sse(text(longText)), 9) + sse(stopped), Rejected},
		"endless calls":         {chat, strings.Repeat(sse(piece("", "a", "{}")), maxBlocks+1) + sse(called), Rejected},
		"overloaded":            {messages, sse(begun, failed("overloaded_error")), Unavailable},
		"rate limited":          {messages, sse(failed("rate_limit_error")), RateLimit},
		"billing":               {messages, sse(failed("billing_error")), Quota},
		"invalid":               {messages, sse(failed("invalid_request_error")), Rejected},
		"response failed":       {responses, sse(responseFailed("server_error")), Transient},
		"response limited":      {responses, sse(responseFailed("rate_limit_exceeded")), RateLimit},
		"response's image":      {responses, sse(responseFailed("image_parse_error")), Rejected},
		"response's policy":     {responses, sse(responseFailed("bio_policy")), Rejected},
		"flat error event":      {responses, sse(`{"type":"error","code":"context_length_exceeded"}`), Overflow},
		"nested error event":    {responses, sse(failed("insufficient_quota")), Quota},
		"error on a line":       {config.Ollama, "{}\n" + `{"error":"runner died"}`, Transient},
		"status on a line":      {config.Ollama, `{"error":"busy","status":503}`, Unavailable},
		"a page for lines":      {config.Ollama, "Ollama is running", Rejected},
		"no stop reason":        {messages, sse(begun, `{"type":"message_stop"}`), Transient},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, tc.kind, streaming(t, tc.api, tc.raw).fail().Kind) })
	}
}

func TestFailedStreamReportsKnownUsage(t *testing.T) {
	assert.Equal(t, tokens{10, 1, 20, 30}, tokensOf(streaming(t, messages, sse(begun)).fail().Usage))
	assert.Nil(t, streaming(t, chat, sse(text("a"))).fail().Usage)
}

func TestBrokenStreamEstimatesWhatWasNotReported(t *testing.T) {
	cut := streaming(t, chat, sse(text("twelve bytes"))).fail().Unreported
	assert.Positive(t, cut.GetInputTokens())
	assert.EqualValues(t, 3, cut.GetOutputTokens())
	assert.Positive(t, streaming(t, chat, ": waiting\n\n").fail().Unreported.GetInputTokens(),
		"the input is billed before any output")
	assert.Equal(t, tokens{}, tokensOf(streaming(t, messages, sse(begun)).fail().Unreported), "nothing counts twice")
	assert.Nil(t, streaming(t, chat, sse(`{"error":{"code":429,"message":"slow"}}`)).fail().Unreported)
}

func TestMessageIsShortCleanAndWithoutSecrets(t *testing.T) {
	for _, padding := range []int{0, maxMessage - 20, 1 << 20} {
		body := "\xff hunter22 " + strings.Repeat("x", padding) + testKey + strings.Repeat("好", 200)
		r := answering(t, chat, scripted.Fail(401, body))
		r.Model.Headers = map[string]config.Secret{"X-Token": "Bearer hunter22"}
		message := r.fail().Message
		assert.NotRegexp(t, "sk-|hunter", message)
		assert.Contains(t, message, "[secret]")
		assert.True(t, utf8.ValidString(message))
		assert.LessOrEqual(t, len(message), maxMessage)
	}
}
