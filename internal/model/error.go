package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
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
	Transient   Kind = iota // a stall, a 5xx or a broken stream, which may be this request's fault: try again
	RateLimit               // try again after a wait
	Quota                   // billing, or a spent quota: waiting will not help
	Auth                    // the key was refused, as it would be for any request
	Overflow                // the request does not fit the context window
	TooLarge                // the request alone is above a per-minute limit: no wait will let it through
	Rejected                // an unknown model, or any other request that would fail again
	Unavailable             // the provider says that it is down or overloaded, whatever the request
	Unreachable             // no connection could be made
)

func (k Kind) String() string {
	return [...]string{
		"transient", "rate-limit", "quota", "auth", "overflow", "too-large", "rejected", "unavailable", "unreachable",
	}[k]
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

	// staleReasoning says that the provider could not read the encrypted reasoning that it was sent.
	staleReasoning bool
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

// A problem is what a provider says of an error.
type problem struct {
	// message is never empty unless the body is.
	message, code, errorType string
	// status is the HTTP status that the error gives for itself, or 0.
	status     int
	retryDelay time.Duration
	// structured says that the message was found in JSON. Otherwise it is the whole body.
	structured bool
}

// errorObject is an error as providers write it: the object itself, or a wrapper around it.
type errorObject struct {
	Error, Code, Detail, Status json.RawMessage
	Message, Type               string
	Details                     []struct{ RetryDelay string } // Gemini
	Metadata                    struct{ Raw json.RawMessage } // OpenRouter's copy of the upstream provider's error
}

// parseProblem takes what it can.
func parseProblem(body []byte) problem {
	body = bytes.TrimSpace(body)
	if list := as[[]json.RawMessage](body); len(list) > 0 {
		body = list[0]
	}
	fields := as[errorObject](body)
	if isObject(fields.Error) {
		_ = json.Unmarshal(bytes.Clone(fields.Error), &fields) // a field of another type is skipped
	}
	p := problem{
		message:   cmp.Or(as[string](fields.Error), fields.Message, as[string](fields.Detail)),
		code:      strings.Trim(string(fields.Code), `"`),
		errorType: fields.Type,
	}
	p.structured = p.message != ""
	if !p.structured {
		p.message = string(body)
	}
	if upstream := as[string](fields.Metadata.Raw); upstream != "" {
		p.message += ": " + parseProblem([]byte(upstream)).message
	}
	p.status, _ = strconv.Atoi(cmp.Or(p.code, string(fields.Status)))
	if p.status < 400 || p.status > 599 {
		p.status = cmp.Or(statusOf(p.code), statusOf(p.errorType))
	}
	for _, detail := range fields.Details {
		p.retryDelay = max(p.retryDelay, retryafter.Number(strings.TrimSuffix(detail.RetryDelay, "s"), time.Second))
	}
	return p
}

// complaint leaves out an error's other fields. They may repeat the request, whose words must decide nothing.
func (p problem) complaint() complaint {
	return complaint(strings.ToLower(strings.TrimSpace(p.message + " " + p.code + " " + p.errorType)))
}

// statusOf gives the status that goes with an error's type or code, or 0.
func statusOf(name string) int {
	switch name {
	case "authentication_error":
		return http.StatusUnauthorized
	case "permission_error":
		return http.StatusForbidden
	case "not_found_error":
		return http.StatusNotFound
	case "rate_limit_error", "rate_limit_exceeded":
		return http.StatusTooManyRequests
	case "overloaded_error", "server_is_overloaded":
		return statusOverloaded
	case "data_residency_mismatch":
		return http.StatusBadRequest
	}
	// The Responses API has a code for each way in which a prompt or an image can be at fault.
	if strings.HasPrefix(name, "invalid_") || strings.Contains(name, "image") || strings.Contains(name, "policy") {
		return http.StatusBadRequest
	}
	return 0
}

// asError sorts a problem. The header is nil for one that came inside a stream.
func (p problem) asError(status int, header http.Header) *Error {
	failure := &Error{
		Kind: classify(status, p), Status: status, staleReasoning: p.code == "invalid_encrypted_content",
		Message: cmp.Or(p.message, http.StatusText(status), "no reason given"),
	}
	failure.RetryAfter = cmp.Or(retryafter.From(header), p.retryDelay)
	if failure.Kind == RateLimit && failure.RetryAfter == 0 {
		failure.RetryAfter = cmp.Or(p.complaint().wait(), untilReset(header))
	}
	if failure.Kind == Overflow {
		failure.Window = p.complaint().window()
	}
	if failure.Kind == Rejected && strings.Contains(p.message, "/v1/responses") {
		failure.Message = `this model needs api: "openai-responses". ` + failure.Message
	}
	return failure
}

func responseError(resp *http.Response, body []byte) *Error {
	failure := parseProblem(body).asError(resp.StatusCode, resp.Header)
	if resp.Header.Get("Location") != "" && resp.StatusCode < http.StatusBadRequest {
		failure.Message = "the provider redirects the call, which is not followed; check its baseUrl"
	}
	return failure
}

// streamError sorts an error that came inside a 200.
func streamError(object []byte) *Error {
	p := parseProblem(object)
	return p.asError(p.status, nil)
}

// strayError explains a 200 whose body is not a stream.
func strayError(body []byte) *Error {
	if present(as[errorObject](body).Error) {
		return streamError(body)
	}
	const advice = "the answer is not a stream of this protocol; check the provider's baseUrl and api: "
	return &Error{Kind: Rejected, Message: advice + string(body)}
}

func refusesReasoning(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.staleReasoning
}

// presentable makes a provider's words fit for a log or a transcript.
// Secrets are masked before the cut, which could otherwise leave half of one.
func presentable(message string, req *Request) string {
	mask := func(secret string) {
		secret = strings.TrimSpace(secret)
		if len(secret) >= minSecret {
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
