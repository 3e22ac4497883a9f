// Package catalog knows what hosted models can do and what they cost.
//
// The data is in the format of models.dev's api.json, under that site's provider ids. A snapshot is built
// in, one file a provider, and a file is parsed only when its provider is first asked for. An operator's
// refresh is laid over it. The catalogue holds no address, so no refresh can send a key anywhere.
package catalog

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// A Model is one listed model. It is shared: do not change it.
type Model struct {
	ID            string
	ContextWindow int
	MaxOutput     int // 0 if it is not known
	Reasoning     bool
	Images        bool
	NoTools       bool
	Deprecated    bool
	Cost          *Cost     // nil if no price is listed
	AsOf          time.Time // the date of the snapshot, or the time of the refresh
}

// Cost is a model's price, and the prices that replace it for long inputs.
type Cost struct {
	Price Price
	Tiers []Tier // from the lowest threshold up
}

// Price is in dollars a million tokens.
type Price struct {
	Input, Output, CacheRead, CacheWrite float64
}

// Of prices the tokens in usage.
func (p Price) Of(usage *broodv1.Usage) float64 {
	return (float64(usage.GetInputTokens())*p.Input + float64(usage.GetOutputTokens())*p.Output +
		float64(usage.GetCacheReadTokens())*p.CacheRead + float64(usage.GetCacheWriteTokens())*p.CacheWrite) / 1e6
}

// A Tier is the price of every token of a call with more than Above tokens of input.
type Tier struct {
	Above int
	Price Price
}

// Free says whether nothing is charged.
func (c *Cost) Free() bool { return c.Price == Price{} }

// A Catalog answers questions about models. It is safe for concurrent use.
type Catalog struct {
	providers map[string]func() models
}

// models holds one provider's models by lower-case id.
type models map[string]*Model

// BuiltIn returns the snapshot alone.
var BuiltIn = sync.OnceValue(func() *Catalog { return Refreshed(nil, time.Time{}) })

// Refreshed returns the snapshot together with a listing that was fetched at the given time.
// Where both have a model the newer one counts, so an old refresh does not hide a later release's prices.
func Refreshed(listing Listing, at time.Time) *Catalog {
	c := &Catalog{providers: map[string]func() models{}}
	for _, provider := range providerIDs() {
		c.providers[provider] = sync.OnceValue(func() models {
			merged := models{}
			merged.add(readSnapshot(provider), snapshotDate())
			merged.add(listing[provider], at)
			return merged
		})
	}
	return c
}

func (m models) add(listed providerListing, asOf time.Time) {
	for _, id := range slices.Sorted(maps.Keys(listed.Models)) {
		key := strings.ToLower(id)
		model := listed.Models[id].model(id, asOf)
		if old := m[key]; old == nil || replaces(model, old) {
			m[key] = model
		}
	}
}

// replaces prefers an entry that has a price, and then the newer one.
func replaces(model, old *Model) bool {
	if (model.Cost == nil) != (old.Cost == nil) {
		return model.Cost != nil
	}
	return !model.AsOf.Before(old.AsOf)
}

func (c *Catalog) models(provider string) models {
	load := c.providers[provider]
	if load == nil {
		return nil
	}
	return load()
}

// Models lists a provider's models in the order of their ids.
func (c *Catalog) Models(provider string) []*Model {
	return slices.SortedFunc(maps.Values(c.models(provider)), func(a, b *Model) int { return cmp.Compare(a.ID, b.ID) })
}

// Find returns a listed model, or nil. Letter case does not matter, nor does a closing date on either id.
func (c *Catalog) Find(provider, id string) *Model {
	listed := c.models(provider)
	id = strings.ToLower(id)
	if model := cmp.Or(listed[id], listed[withoutDate(id)]); model != nil {
		return model
	}
	latest := ""
	for key := range listed {
		if key > latest && strings.HasPrefix(key, id) && withoutDate(key) == id {
			latest = key
		}
	}
	return listed[latest]
}

var closingDate = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[-@]20\d\d-?\d\d-?\d\d$`) })

func withoutDate(id string) string { return closingDate().ReplaceAllString(id, "") }
