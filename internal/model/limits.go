package model

import (
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/retryafter"
)

// RateLimits is what a response's headers say of the caller's limits for each minute.
type RateLimits struct {
	Requests, InputTokens, OutputTokens Allowance
	// Tokens is one limit on all input and output together.
	Tokens Allowance
}

// An Allowance is one limit and what is left of it. Its zero value is a limit that was not stated.
type Allowance struct{ Limit, Remaining float64 }

// limitHeaders names the headers in which a provider states one limit.
type limitHeaders struct{ limit, remaining, reset string }

func openAIHeaders(unit string) limitHeaders {
	return limitHeaders{"X-Ratelimit-Limit" + unit, "X-Ratelimit-Remaining" + unit, "X-Ratelimit-Reset" + unit}
}

func anthropicHeaders(unit string) limitHeaders {
	prefix := "Anthropic-Ratelimit-" + unit
	return limitHeaders{prefix + "-Limit", prefix + "-Remaining", prefix + "-Reset"}
}

// The headers of each limit. Cerebras and Mistral add "-Minute" to OpenAI's names.
// Anthropic's "tokens" headers are not here: they only repeat its other two.
var (
	requestHeaders = []limitHeaders{
		anthropicHeaders("Requests"), openAIHeaders("-Requests"),
		openAIHeaders("-Requests-Minute"), openAIHeaders("-Req-Minute"),
	}
	inputHeaders  = []limitHeaders{anthropicHeaders("Input-Tokens")}
	outputHeaders = []limitHeaders{anthropicHeaders("Output-Tokens")}
	tokenHeaders  = []limitHeaders{openAIHeaders("-Tokens"), openAIHeaders("-Tokens-Minute")}
	// otherHeaders are of limits that are not, or not always, for a minute. The one with no unit is OpenRouter's.
	otherHeaders = []limitHeaders{openAIHeaders(""), openAIHeaders("-Requests-Day"), openAIHeaders("-Tokens-Day")}
)

func rateLimitsOf(header http.Header, m *config.Model) RateLimits {
	limits := RateLimits{
		Requests:     allowance(header, requestHeaders),
		InputTokens:  allowance(header, inputHeaders),
		OutputTokens: allowance(header, outputHeaders),
		Tokens:       allowance(header, tokenHeaders),
	}
	if vendorOf(m) == groq {
		limits.Requests = Allowance{} // it uses OpenAI's names for a day's requests
	}
	return limits
}

// allowance reads the first of these limits that is stated.
func allowance(header http.Header, candidates []limitHeaders) Allowance {
	for _, names := range candidates {
		if header[names.limit] == nil {
			continue
		}
		limit, limitErr := strconv.ParseFloat(header.Get(names.limit), 64)
		remaining, remainingErr := strconv.ParseFloat(header.Get(names.remaining), 64)
		// Azure says -1 where it has no limit.
		if limitErr == nil && remainingErr == nil && limit >= 1 && remaining >= 0 && !math.IsInf(limit, 0) {
			return Allowance{Limit: limit, Remaining: min(remaining, limit)}
		}
	}
	return Allowance{}
}

// untilReset is the time until every limit that is used up has been reset, or 0 if the headers name none.
func untilReset(header http.Header) time.Duration {
	var longest time.Duration
	for _, names := range slices.Concat(requestHeaders, inputHeaders, outputHeaders, tokenHeaders, otherHeaders) {
		if header.Get(names.remaining) == "0" {
			longest = max(longest, parseReset(header.Get(names.reset)))
		}
	}
	return longest
}

// parseReset reads "6m0s", a date in RFC 3339, a number of seconds, or a Unix time in seconds or milliseconds.
func parseReset(text string) time.Duration {
	// As Unix times, in seconds and in milliseconds, these are in 2001. No wait is as long.
	const unixSeconds, unixMilliseconds = 1e9, 1e12
	wait, err := time.ParseDuration(text)
	if err == nil {
		return retryafter.Bounded(wait)
	}
	date, err := time.Parse(time.RFC3339, text)
	if err == nil {
		return retryafter.Bounded(time.Until(date))
	}
	number, _ := strconv.ParseInt(text, 10, 64)
	switch {
	case number > unixMilliseconds:
		return retryafter.Bounded(time.Until(time.UnixMilli(number)))
	case number > unixSeconds:
		return retryafter.Bounded(time.Until(time.Unix(number, 0)))
	}
	return retryafter.Number(text, time.Second)
}

// waitSentence matches "try again in 1m2.5s" and "retry after 6 seconds".
var waitSentence = regexp.MustCompile(
	`(?:try again|retry) (?:in|after) (?:([\d.]+) (second|minute|hour)|((?:[\d.]+(?:ms|h|m|s))+))`)

// wait returns the wait that a rate limit's words ask for, or 0.
func (c complaint) wait() time.Duration {
	match := waitSentence.FindStringSubmatch(string(c))
	switch {
	case match == nil:
		return 0
	case match[3] != "":
		return parseReset(match[3])
	}
	return parseReset(match[1] + match[2][:1])
}
