package models

import (
	"strings"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/catalog"
	"github.com/brood-agents/brood/internal/config/document"
)

// Model is all that is needed to call one model and to price the call.
type Model struct {
	Provider, ID string
	API          API
	// BaseURL has no trailing slash. It may end in a query, so URL makes the addresses below it.
	BaseURL      string
	Headers      map[string]document.Secret
	BearerAuth   bool          // send the key as a bearer token where the provider has a header of its own
	StallTimeout time.Duration // the longest silence within a call
	// QueueTimeout, if longer, is the longest silence before the reply begins.
	// Local servers queue calls without a word.
	QueueTimeout  time.Duration
	ContextWindow int
	MaxTokens     int // the cap on one reply, and so what a call reserves
	// OllamaWindow is the window that Ollama is asked to load the model with. It stays
	// when ContextWindow is lowered to make a request smaller, or the request would never fit.
	OllamaWindow int
	// OutputLimit is the most that MaxTokens may be raised to: the model's own maximum, or params.maxTokens.
	OutputLimit int
	Reasoning   bool
	Images      bool
	NoTools     bool // the model cannot call tools, and is offered none
	// WindowStated says that the config gives ContextWindow, so that it is no guess.
	WindowStated bool
	// ReasoningStated and ImagesStated say the same of Reasoning and Images.
	ReasoningStated, ImagesStated bool
	Temperature                   *float64
	Cache                         CacheRetention
	Price                         Price          // of a call below every tier; see PriceFor
	Tiers                         []catalog.Tier // from the lowest threshold up
	Priced                        bool           // false if the price is unknown, and so counts as zero

	priceSource, windowSource *broodv1.Provenance
}

// CacheRetention is how long a provider is asked to cache a prompt. Empty is CacheShort.
type CacheRetention string

// The retentions.
const (
	CacheNone  CacheRetention = "none"
	CacheShort CacheRetention = "short"
	CacheLong  CacheRetention = "long"
)

// Ref names the model as provider/model.
func (m *Model) Ref() string { return m.Provider + "/" + m.ID }

// RequestID is the model's id as its provider wants it in a request.
func (m *Model) RequestID() string { return requestID(m.Provider, m.ID) }

// requestID knows that every id at OpenRouter starts with its maker. Those of OpenRouter's
// own models start with "openrouter/", which people write once, as in openrouter/auto.
func requestID(provider, id string) string {
	if provider == "openrouter" && !strings.Contains(id, "/") {
		return "openrouter/" + id
	}
	return id
}

// PriceFor returns the price of every token of a call whose whole input, cached or not, has this many tokens.
func (m *Model) PriceFor(inputTokens int) Price {
	price := m.Price
	for _, tier := range m.Tiers {
		if inputTokens > tier.Above {
			price = tier.Price
		}
	}
	if m.Cache == CacheLong && strings.Contains(m.ID, "claude") {
		price.CacheWrite = max(price.CacheWrite, 2*price.Input) // price lists give the five-minute rate
	}
	return price
}

// Charge prices the tokens of one call.
func (m *Model) Charge(usage *broodv1.Usage) {
	input := usage.GetInputTokens() + usage.GetCacheReadTokens() + usage.GetCacheWriteTokens()
	price := m.PriceFor(int(input))
	usage.CostUsd = price.Of(usage)
	usage.CacheSavedUsd = (float64(usage.GetCacheReadTokens())*(price.Input-price.CacheRead) -
		float64(usage.GetCacheWriteTokens())*(price.CacheWrite-price.Input)) / 1e6
	if !m.Priced {
		usage.UnpricedCalls = 1
	}
	if m.priceSource.GetKind() == assumed {
		usage.EstimatedCostUsd = usage.GetCostUsd()
	}
}

// WithWindow returns the model as it is on a server that has a window of this many tokens.
func (m *Model) WithWindow(tokens int) *Model {
	fitted := *m
	fitted.ContextWindow = tokens
	fitted.MaxTokens = min(m.MaxTokens, max(tokens/4, 1))
	fitted.OutputLimit = min(m.OutputLimit, tokens)
	return &fitted
}

// Price is in dollars a million tokens.
type Price = catalog.Price

// A Credential is one key for a provider.
type Credential struct {
	ID  string          // names it in logs and cooldowns; the same key has the same id for every agent and worker
	Key document.Secret // empty for a provider that needs none
}
