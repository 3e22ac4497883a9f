package model

import (
	"net/http"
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
		{400, `[{"error":{"code":400,"message":"The input token count (9) exceeds"}}]`, Overflow, "The input token count (9) exceeds"},
		{400, "", Overflow, "Bad Request"},
		{413, "", Overflow, "Request Entity Too Large"},
		{500, saying("Context size has been exceeded."), Overflow, "Context size has been exceeded."},
		{413, saying("Request too large on tokens per minute (TPM)"), TooLarge, "Request too large on tokens per minute (TPM)"},
		{429, saying("Request too large for gpt-4o"), TooLarge, "Request too large for gpt-4o"},
		{429, saying("Too many tokens per day"), RateLimit, "Too many tokens per day"},
		{429, saying("input token count; see /settings/billing"), RateLimit, "input token count; see /settings/billing"},
		{429, `{"error":{"message":"spent","type":"insufficient_quota"}}`, Quota, "spent"},
		{400, saying("Your credit balance is too low"), Quota, "Your credit balance is too low"},
		{402, `{"error":"pay"}`, Quota, "pay"},
		{401, `{"detail":"who?"}`, Auth, "who?"},
		{403, `{"message":"no"}`, Auth, "no"},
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

func TestOverflowWordings(t *testing.T) {
	for _, words := range []string{
		"prompt is too long: 210000 tokens > 200000 maximum", "This model's maximum context length is 8192 tokens",
		"This model's maximum prompt length is 131072", "Your input exceeds the context window of this model",
		"the request exceeds the available context size", "Your request exceeded model token limit: 262144",
		"Range of input length should be [1, 30720]", "Input is too long for requested model.",
	} {
		assert.Equal(t, Overflow, answering(t, chat, scripted.Fail(400, saying(words))).fail().Kind, words)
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
		got := answering(t, chat, scripted.Response{Status: 429, Body: tc.body, Header: http.Header{tc.header: {tc.value}}}).fail().RetryAfter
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
	for name, tc := range map[string]struct {
		api  config.API
		raw  string
		kind Kind
	}{
		"error with no choices": {chat, sse(text("a"), `{"choices":[],"error":{"message":"upstream"}}`, "[DONE]"), Transient},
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
	assert.Positive(t, streaming(t, chat, ": waiting\n\n").fail().Unreported.GetInputTokens(), "the input is billed before any output")
	assert.Equal(t, tokens{}, tokensOf(streaming(t, messages, sse(begun)).fail().Unreported), "nothing counts twice")
	assert.Nil(t, streaming(t, chat, sse(`{"error":{"code":429,"message":"slow"}}`)).fail().Unreported)
}

func TestMessageIsShortCleanAndWithoutSecrets(t *testing.T) {
	for _, padding := range []int{0, maxMessage - 20, 1 << 20} {
		r := answering(t, chat, scripted.Fail(401, "\xff hunter22 "+strings.Repeat("x", padding)+testKey+strings.Repeat("好", 200)))
		r.Model.Headers = map[string]config.Secret{"X-Token": "Bearer hunter22"}
		message := r.fail().Message
		assert.NotRegexp(t, "sk-|hunter", message)
		assert.Contains(t, message, "[secret]")
		assert.True(t, utf8.ValidString(message))
		assert.LessOrEqual(t, len(message), maxMessage)
	}
}
