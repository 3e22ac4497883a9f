package model

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Statuses that net/http has no name for.
const (
	statusNoCapacity        = 498 // Groq's flex tier
	statusCancelled         = 499
	statusOriginDown        = 521 // Cloudflare, as are the next two
	statusOriginTimedOut    = 522
	statusOriginUnreachable = 523
	statusOverloaded        = 529 // Anthropic
)

// What providers write, in lower case.
var (
	overflowWords = []string{
		"context_length", "context length", "context window", "context_window", "context size", "context_size",
		"context limit", "prompt is too long", "prompt too long", "input is too long", "maximum prompt length",
		"input token count", "prompt token count", "model token limit", "range of input length",
		"reduce the length of the messages", "request_too_large", "maximum model length", "max_model_len",
		"maximum allowed input length", "`inputs` tokens", "too many tokens", "prompt exceeds max length",
		"上下文长度", "prompt 超长", "输入过长",
	}
	quotaWords = []string{
		"insufficient_quota", "insufficient quota", "billing_error", "billing_hard_limit", "billing_not_active",
		"credit balance", "insufficient balance", "insufficient credits", "exceeded_current_quota",
		"api usage limits", "spending limit", "spend limit", "key limit exceeded", "budget has been exceeded",
		"used all available credits", "arrearage", "余额不足",
	}
	badKeyWords = []string{
		"api_key_invalid", "api key not valid", "valid api key", "invalid_api_key", "incorrect api key",
		"api key expired",
	}
	// accountWords make a 403 one that any request with this key would meet.
	accountWords = []string{
		"api key", "api-key", "api_key", "apikey", "your key", "permission", "unauthorized", "not authorized",
		"authenticat", "credential", "security token", "bearer token", "access denied", "accessdenied",
		"have access", "account", "organization", "subscription", "region", "country", "suspended",
	}
	// contentWords make a 403 one about this request's text.
	contentWords = []string{
		"flagged", "moderation", "content policy", "content_policy", "usage polic", "usage guidelines",
		"content filter", "content_filter", "safety", "guardrail", "violat", "<html",
	}
	perMinuteWords  = []string{"per minute", "per min", "tpm"}
	rateLimitWords  = []string{"rate limit", "rate_limit", "too many requests", "throttl", "please wait before"}
	overloadedWords = []string{"overloaded", "high demand", "at capacity", "service unavailable", "service_unavailable"}
	// unluckyWords say that the model wrote something that the server could not parse. The next try may do better.
	unluckyWords = []string{
		"tool_use_failed", "output_parse_failed", "error parsing tool call", "failed to parse input",
	}
	// hopelessWords mark a server's error that the same request would meet every time.
	hopelessWords = []string{
		"jinja", "template", "roles must alternate", "does not support", "is not supported", "missing data required",
		"requires more system memory", "unable to load model", "unknown model architecture", "model_not_found",
		"schema conversion failed", "failed to parse grammar", "cannot unmarshal",
	}

	// overflowSentence matches the wordings that are not on the list: something that was sent, then too much of it.
	overflowSentence = regexp.MustCompile(`\b(prompts?|inputs?|context|conversation|messages?|request|sequence)\b` +
		`[^.]{0,80}\b(too long|too large|too big|exceed|longer than|larger than|overflow|not fit)`)
	// zeroLimit is how Gemini says that a model is not in the account's plan.
	zeroLimit = regexp.MustCompile(`\blimit: 0\b`)
)

// A complaint is the wording of an error, in lower case.
type complaint string

func (c complaint) says(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(string(c), word) })
}

func (c complaint) saysOverflow() bool {
	return c.says(overflowWords...) || c.says("token", "context") && overflowSentence.MatchString(string(c))
}

// classify sorts an error by its status, which is 0 if it has none, and then by its words.
func classify(status int, p problem) Kind {
	text := p.complaint()
	switch status {
	case http.StatusPaymentRequired:
		return Quota
	case http.StatusUnauthorized:
		return Auth
	case http.StatusForbidden:
		return classifyForbidden(text)
	case http.StatusProxyAuthRequired:
		return Unreachable
	case http.StatusRequestEntityTooLarge:
		if text.says(perMinuteWords...) {
			return TooLarge
		}
		return Overflow
	case http.StatusTooManyRequests:
		return classifyTooMany(text)
	case http.StatusRequestTimeout, http.StatusConflict, statusCancelled:
		return Transient
	case http.StatusNotImplemented, http.StatusHTTPVersionNotSupported:
		return Rejected
	case statusNoCapacity, statusOriginDown, statusOriginTimedOut, statusOriginUnreachable, statusOverloaded:
		return Unavailable
	}
	if status > http.StatusInternalServerError && !p.structured {
		text = "" // a gateway's page, which says nothing of this request
	}
	return classifyByWords(status, text)
}

func classifyForbidden(text complaint) Kind {
	switch {
	case text.says(contentWords...):
		return Rejected
	case text.says(quotaWords...):
		return Quota
	case text.says(rateLimitWords...):
		return RateLimit
	case text.says(accountWords...):
		return Auth
	}
	return Rejected
}

func classifyTooMany(text complaint) Kind {
	switch {
	case text.says("request too large"):
		return TooLarge
	case text.says(quotaWords...), zeroLimit.MatchString(string(text)):
		return Quota
	}
	return RateLimit
}

// classifyByWords is for the statuses that local servers and proxies use for every kind of fault.
func classifyByWords(status int, text complaint) Kind {
	serversFault := status == 0 || status >= http.StatusInternalServerError
	switch {
	case text.says(unluckyWords...):
		return Transient
	case status <= http.StatusInternalServerError && text.says(quotaWords...):
		return Quota
	case status <= http.StatusInternalServerError && text.says(badKeyWords...):
		return Auth
	case (serversFault || status == http.StatusBadRequest) && text.says(rateLimitWords...):
		return RateLimit
	case text.says("context deadline", "context cancel"): // Go's words for a timeout, from a proxy or from Ollama
		return Transient
	case text.saysOverflow():
		return Overflow
	case status == http.StatusBadRequest && text == "": // Cerebras says no more of an overflow than this
		return Overflow
	case !serversFault, text.says(hopelessWords...):
		return Rejected
	case status == http.StatusServiceUnavailable, text.says(overloadedWords...):
		return Unavailable
	}
	return Transient
}

// minWindow is below any model's window. A smaller number in an overflow is something else.
const minWindow = 256

// windowSentences find the size of the window in an overflow. The first that matches counts.
var windowSentences = sync.OnceValue(func() []*regexp.Regexp {
	const number = `(\d[\d,]*)`
	return []*regexp.Regexp{
		regexp.MustCompile(`exceed context limit: \d+ \+ \d+ > ` + number),
		regexp.MustCompile(`(?:context|(?:maximum|max)[ _](?:prompt|model|allowed input))[ _]` +
			`(?:length|size|window|limit|len)(?: is| of)?(?: only)?[ :=(]+` + number),
		regexp.MustCompile(number + ` (?:tokens? )?maximum`),
		regexp.MustCompile(`(?:limit of|limit is|limit:|tokens allowed \(?|must be <=|n_ctx:|\[1,) ?` + number),
	}
})

// window returns the size of the window that an overflow names, or 0.
func (c complaint) window() int {
	if c.says("bytes", " mb") {
		return 0
	}
	for _, sentence := range windowSentences() {
		for _, match := range sentence.FindAllStringSubmatch(string(c), -1) {
			tokens, err := strconv.ParseInt(strings.ReplaceAll(match[1], ",", ""), 10, 32)
			if err == nil && tokens >= minWindow {
				return int(tokens)
			}
		}
	}
	return 0
}
