package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/retryafter"
)

// Kind says what can be done about a failed call.
type Kind int

// The kinds of failure.
const (
	Transient   Kind = iota // the network, a stall, a 5xx or a broken stream: try again
	RateLimit               // try again after a wait
	Quota                   // billing, or a spent quota: waiting will not help
	Auth                    // the key was refused
	Overflow                // the request does not fit the context window
	TooLarge                // the request alone is above a per-minute limit: no wait will let it through
	Rejected                // an unknown model, or any other request that would fail again
	Unavailable             // the provider says that it is down or overloaded, whatever the request
	Unreachable             // no connection could be made
)

func (k Kind) String() string {
	return [...]string{"transient", "rate-limit", "quota", "auth", "overflow", "too-large", "rejected", "unavailable", "unreachable"}[k]
}

// An Error is a failed call.
type Error struct {
	Kind Kind
	// Status is the HTTP status, or the one that an error inside a stream stands for, or 0.
	Status int
	// RetryAfter is the wait that the provider asked for, however long, or 0.
	RetryAfter time.Duration
	// Limits is what the response's headers said.
	Limits RateLimits
	// Window is the size of the context window in tokens, if an overflow names it.
	Window int
	// Message is one short line of valid UTF-8, without the key.
	Message string
	// Usage is what the provider reported before a stream failed, or nil. Its ModelCalls is 0.
	Usage *broodv1.Usage
	// Unreported estimates what a stream that had begun used beyond Usage. It is nil for a refusal.
	Unreported *broodv1.Usage
}

func (e *Error) Error() string {
	if e.Status == 0 {
		return e.Message
	}
	return fmt.Sprintf("HTTP %d: %s", e.Status, e.Message)
}

const (
	maxMessage = 400
	// minSecret is the length below which a key is a placeholder, and masking it would garble plain words.
	minSecret = 4
)

// What providers write, in lower case.
var (
	overflowWords = []string{
		"context_length_exceeded", "context length", "context window", "context_window", "context size", "context limit",
		"prompt is too long", "prompt too long", "input is too long", "maximum prompt length", "input token count",
		"exceeded model token limit", "range of input length", "reduce the length of the messages", "request_too_large",
	}
	quotaWords = []string{
		"insufficient_quota", "insufficient quota", "billing_error", "billing_hard_limit", "billing_not_active",
		"credit balance", "insufficient balance", "insufficient credits", "exceeded_current_quota",
		"api usage limits", "spending limit", "spend limit",
	}
	perMinuteWords = []string{"per minute", "per min", "tpm"}
	badKeyWords    = []string{"api_key_invalid", "api key not valid", "valid api key", "invalid_api_key", "incorrect api key", "api key expired"}
)

// classify weighs the status before the words, since a rate limit also speaks of too many tokens.
func classify(status int, body []byte) Kind {
	text := strings.ToLower(string(body))
	says := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
	}
	switch {
	case status == http.StatusPaymentRequired:
		return Quota
	case status == http.StatusUnauthorized:
		return Auth
	case status == http.StatusRequestEntityTooLarge && says(perMinuteWords...),
		status == http.StatusTooManyRequests && says("request too large"):
		return TooLarge
	case status == http.StatusRequestEntityTooLarge:
		return Overflow
	case status == http.StatusServiceUnavailable, status == 529:
		return Unavailable
	case status == http.StatusRequestTimeout, status == http.StatusConflict, status > http.StatusInternalServerError:
		return Transient
	case says(quotaWords...):
		return Quota
	case status == http.StatusTooManyRequests:
		return RateLimit
	case status == http.StatusForbidden, says(badKeyWords...):
		return Auth
	case says(overflowWords...), // local servers send it with a 500
		status == http.StatusBadRequest && blank(text): // Cerebras says no more than this
		return Overflow
	case status == 0, status == http.StatusInternalServerError:
		return Transient
	}
	return Rejected
}

// A problem is an error as providers write it: the object itself, or a wrapper around it.
type problem struct {
	Error, Code, Detail json.RawMessage
	Message, Type       string
	Details             []struct{ RetryDelay string }
}

// parseProblem takes what it can. Its Message is never empty unless the body is.
func parseProblem(body []byte) problem {
	body = bytes.TrimSpace(body)
	var list []json.RawMessage
	if json.Unmarshal(body, &list) == nil && len(list) > 0 {
		body = list[0]
	}
	var p problem
	_ = json.Unmarshal(body, &p) // a field of another type is skipped, and the rest is still read
	if json.Unmarshal(p.Error, &p.Message) != nil {
		_ = json.Unmarshal(bytes.Clone(p.Error), &p)
	}
	if p.Message == "" && json.Unmarshal(p.Detail, &p.Message) != nil {
		p.Message = string(body)
	}
	return p
}

func responseError(resp *http.Response, body []byte) *Error {
	p := parseProblem(body)
	failure := &Error{
		Kind: classify(resp.StatusCode, body), Status: resp.StatusCode,
		RetryAfter: retryAfter(resp.Header, p), Message: cmp.Or(p.Message, http.StatusText(resp.StatusCode), "no reason given"),
	}
	if resp.Header.Get("Location") != "" && resp.StatusCode < http.StatusBadRequest {
		failure.Message = "the provider redirects the call, which is not followed; check its baseUrl"
	}
	return failure
}

// streamError classifies an error object that came inside a 200.
func streamError(object []byte) *Error {
	p := parseProblem(object)
	status, _ := strconv.Atoi(strings.Trim(string(p.Code), `"`))
	if status < 400 || status > 599 {
		status = cmp.Or(statusOf(strings.Trim(string(p.Code), `"`)), statusOf(p.Type))
	}
	return &Error{Kind: classify(status, object), Status: status, Message: cmp.Or(p.Message, "the provider reported an error")}
}

func statusOf(errorType string) int {
	switch errorType {
	case "invalid_request_error":
		return http.StatusBadRequest
	case "authentication_error":
		return http.StatusUnauthorized
	case "permission_error":
		return http.StatusForbidden
	case "not_found_error":
		return http.StatusNotFound
	case "rate_limit_error", "rate_limit_exceeded":
		return http.StatusTooManyRequests
	case "overloaded_error":
		return 529
	}
	return 0
}

// strayError explains a 200 whose body is not an event stream.
func strayError(body []byte) *Error {
	if p := parseProblem(body); present(p.Error) {
		return streamError(body)
	}
	return &Error{Kind: Rejected, Message: "the answer is not an event stream; check the provider's baseUrl and api: " + string(body)}
}

func present(value json.RawMessage) bool { return len(value) > 0 && string(value) != "null" }

func retryAfter(header http.Header, p problem) time.Duration {
	asked := retryafter.From(header)
	for _, detail := range p.Details { // Gemini's way
		asked = cmp.Or(asked, retryafter.Number(strings.TrimSuffix(detail.RetryDelay, "s"), time.Second))
	}
	return asked
}

// presentable makes a provider's words fit for a log or a transcript.
// Secrets are masked before the cut, which could otherwise leave half of one.
func presentable(message string, req *Request) string {
	mask := func(secret string) {
		if secret = strings.TrimSpace(secret); len(secret) >= minSecret {
			message = strings.ReplaceAll(message, secret, req.Key.String())
		}
	}
	mask(string(req.Key))
	for _, value := range req.Model.Headers {
		mask(strings.TrimPrefix(string(value), "Bearer "))
	}
	words := strings.FieldsFunc(record.Clip(record.Clean(message), maxMessage), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r)
	})
	return strings.Join(words, " ")
}
