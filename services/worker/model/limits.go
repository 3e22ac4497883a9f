package model

import (
	"math"
	"net/http"
	"strconv"
)

// RateLimits is what a response's headers say of the caller's limits for each minute.
type RateLimits struct {
	Requests, InputTokens, OutputTokens Allowance
	// Tokens is one limit on all input and output together.
	Tokens Allowance
}

// An Allowance is one limit and what is left of it. Its zero value is a limit that was not stated.
type Allowance struct{ Limit, Remaining float64 }

func rateLimitsOf(header http.Header) RateLimits {
	if header.Get("Anthropic-Ratelimit-Requests-Limit") == "" {
		return RateLimits{
			Requests: allowance(header, "X-Ratelimit-Limit-Requests", "X-Ratelimit-Remaining-Requests"),
			Tokens:   allowance(header, "X-Ratelimit-Limit-Tokens", "X-Ratelimit-Remaining-Tokens"),
		}
	}
	// Anthropic's "tokens" headers only repeat the tighter of its other two.
	named := func(name string) Allowance {
		return allowance(header, "Anthropic-Ratelimit-"+name+"-Limit", "Anthropic-Ratelimit-"+name+"-Remaining")
	}
	return RateLimits{
		Requests:     named("Requests"),
		InputTokens:  named("Input-Tokens"),
		OutputTokens: named("Output-Tokens"),
	}
}

func allowance(header http.Header, limitName, remainingName string) Allowance {
	limit, limitErr := strconv.ParseFloat(header.Get(limitName), 64)
	remaining, remainingErr := strconv.ParseFloat(header.Get(remainingName), 64)
	// Azure says -1 where it has no limit.
	stated := limitErr == nil && remainingErr == nil && limit >= 1 && remaining >= 0
	if !stated || math.IsInf(limit, 0) {
		return Allowance{}
	}
	return Allowance{Limit: limit, Remaining: min(remaining, limit)}
}
