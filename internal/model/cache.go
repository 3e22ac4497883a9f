package model

import (
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
)

// CacheLife is how long a provider keeps a prompt, from the start of the last request that used it.
func CacheLife(m *config.Model) time.Duration {
	switch {
	case m.Cache == config.CacheLong:
		return time.Hour
	case isAtOpenAI(m) && m.Price.CacheWrite > m.Price.Input: // its models that charge for writes
		return 30 * time.Minute
	default:
		return 5 * time.Minute
	}
}

func isAtOpenAI(m *config.Model) bool {
	return (m.API == config.OpenAIResponses || m.API == config.OpenAICompletions) && vendorOf(m) == openAIProper
}

// CanKeepAlive reports whether a request with a tiny cap on output would read what one with this usage has cached.
func CanKeepAlive(m *config.Model, level config.Thinking, usage *broodv1.Usage) bool {
	if m.API == config.AnthropicMessages {
		return usage.GetCacheReadTokens()+usage.GetCacheWriteTokens() > 0 && !ThinksByBudget(m, level)
	}
	return isAtOpenAI(m)
}

// ThinksByBudget reports whether a request's thinking depends on its cap on output. A change in that spoils the cache.
func ThinksByBudget(m *config.Model, level config.Thinking) bool {
	return m.API == config.AnthropicMessages && Thinks(m, level) && claudeVersion(m.ID) < claudeAdaptive
}

// Thinks reports whether a model is asked to reason.
func Thinks(m *config.Model, level config.Thinking) bool {
	return m.Reasoning && level != "" && level != config.ThinkingOff
}

// KeepAliveTokens is the lowest cap on output that a provider takes.
func KeepAliveTokens(m *config.Model) int {
	if m.API == config.AnthropicMessages {
		return 1
	}
	return minOutputTokens
}

// TakesCacheKey reports whether a request may have a CacheKey. That steers those that can share a prefix to the
// same of OpenAI's caches. Other providers may refuse the field.
func TakesCacheKey(m *config.Model) bool { return isAtOpenAI(m) && m.Cache != config.CacheNone }
