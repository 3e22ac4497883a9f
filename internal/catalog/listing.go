package catalog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Limits on a listing. Each is far above what models.dev has.
const (
	MaxBytes  = 32 << 20
	maxModels = 20_000
	maxFaults = 100 // that are described

	maxIDBytes = 256
	maxTiers   = 8
	maxTokens  = 1_000_000_000
	maxPrice   = 100_000
)

// A Listing is the part of an api.json that brood uses, by provider id. It marshals to the same format.
type Listing map[string]providerListing

type providerListing struct {
	Models map[string]entry `json:"models"`
}

type entry struct {
	Limit struct {
		Context float64 `json:"context"`
		Input   float64 `json:"input,omitempty"`
		Output  float64 `json:"output,omitempty"`
	} `json:"limit"`
	Reasoning  bool `json:"reasoning,omitempty"`
	Modalities struct {
		Input  []string `json:"input,omitempty"`
		Output []string `json:"output,omitempty"`
	} `json:"modalities,omitzero"`
	ToolCall *bool      `json:"tool_call,omitempty"`
	Status   string     `json:"status,omitempty"`
	Cost     *entryCost `json:"cost,omitempty"`
}

type entryCost struct {
	entryPrice
	Tiers []entryTier `json:"tiers,omitempty"`
	// Over200k is the older way to write a tier. Where both are given, Tiers has the exact threshold.
	Over200k *entryPrice `json:"context_over_200k,omitempty"`
}

type entryTier struct {
	entryPrice
	Tier struct {
		Type string  `json:"type,omitempty"`
		Size float64 `json:"size"`
	} `json:"tier"`
}

type entryPrice struct {
	Input      *float64 `json:"input"`
	Output     *float64 `json:"output"`
	CacheRead  float64  `json:"cache_read,omitempty"`
	CacheWrite float64  `json:"cache_write,omitempty"`
}

// Parse reads an api.json. It keeps the text models of the providers that the catalogue covers.
// An entry that makes no sense is left out and described in faults, so that it cannot hold up the rest.
func Parse(data []byte) (listing Listing, faults []string, err error) {
	if len(data) > MaxBytes {
		return nil, nil, fmt.Errorf("it has more than %d MiB", MaxBytes>>20)
	}
	var providers map[string]struct {
		Models map[string]json.RawMessage `json:"models"`
	}
	err = json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &providers)
	if err != nil {
		return nil, nil, fmt.Errorf("it is not in the format of models.dev's api.json: %w", describeJSONError(err))
	}
	listing = Listing{}
	for _, provider := range providerIDs() {
		written := providers[provider].Models
		kept := map[string]entry{}
		for _, id := range slices.Sorted(maps.Keys(written)) {
			e, err := parseEntry(id, written[id])
			if err == nil {
				kept[id] = e
			} else if !errors.Is(err, errNoTextModel) && len(faults) < maxFaults {
				faults = append(faults, fmt.Sprintf("%s %.80q: %v", provider, id, err))
			}
		}
		if len(kept) > 0 {
			listing[provider] = providerListing{kept}
		}
	}
	switch count := listing.Count(); {
	case count > maxModels:
		return nil, nil, fmt.Errorf("it lists %d models, and the limit is %d", count, maxModels)
	case count == 0 && len(faults) > 0:
		return nil, nil, fmt.Errorf("it lists no usable model: %s", faults[0])
	case count == 0:
		return nil, nil, errors.New("it lists no model of a provider that brood knows")
	}
	return listing, faults, nil
}

// Count returns the number of models.
func (l Listing) Count() int {
	count := 0
	for _, provider := range l {
		count += len(provider.Models)
	}
	return count
}

// describeJSONError gives the place of a fault, and leaves out the names of Go types.
func describeJSONError(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		place := cmp.Or(strings.ReplaceAll(wrong.Field, "entryPrice.", ""), fmt.Sprint("byte ", wrong.Offset))
		return fmt.Errorf("unexpected %.40s at %s", wrong.Value, place)
	}
	if broken, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%w at byte %d", err, broken.Offset)
	}
	return err
}

// errNoTextModel marks a model for pictures, speech or the like, which is no fault of the listing.
var errNoTextModel = errors.New("not a text model")

func parseEntry(id string, data json.RawMessage) (entry, error) {
	var e entry
	err := json.Unmarshal(data, &e)
	if err != nil {
		return e, describeJSONError(err)
	}
	if slices.ContainsFunc(e.Modalities.Output, func(kind string) bool { return kind != "text" }) {
		return e, errNoTextModel
	}
	if id == "" || len(id) > maxIDBytes || strings.ContainsFunc(id, unicode.IsControl) {
		return e, fmt.Errorf("an id must be one line of 1 to %d bytes", maxIDBytes)
	}
	limit := e.Limit
	// Embedding and transcription models are listed with no window.
	if limit.Context == 0 && len(e.Modalities.Input) > 0 {
		return e, errNoTextModel
	}
	if limit.Context < 1 || min(limit.Input, limit.Output) < 0 || max(limit.Context, limit.Output) > maxTokens {
		return e, fmt.Errorf("limit.context must be from 1 to %d, and no limit above that or below 0", maxTokens)
	}
	e.trim()
	return e, e.Cost.check()
}

// trim drops what makes no difference to brood, and writes tiers in one way.
func (e *entry) trim() {
	e.Modalities.Input = slices.DeleteFunc(e.Modalities.Input, func(kind string) bool { return kind != "image" })
	e.Modalities.Output = nil
	if len(e.Modalities.Input) == 0 {
		e.Modalities.Input = nil
	}
	if e.ToolCall != nil && *e.ToolCall {
		e.ToolCall = nil
	}
	if e.Status != deprecated {
		e.Status = ""
	}
	cost := e.Cost
	if cost == nil {
		return
	}
	cost.Tiers = slices.DeleteFunc(cost.Tiers, func(t entryTier) bool {
		return t.Tier.Type != "" && t.Tier.Type != "context"
	})
	if len(cost.Tiers) == 0 && cost.Over200k != nil {
		tier := entryTier{entryPrice: *cost.Over200k}
		tier.Tier.Size = 200_000
		cost.Tiers = []entryTier{tier}
	}
	cost.Over200k = nil
	slices.SortFunc(cost.Tiers, func(a, b entryTier) int { return cmp.Compare(a.Tier.Size, b.Tier.Size) })
}

const deprecated = "deprecated"

func (c *entryCost) check() error {
	if c == nil {
		return nil
	}
	if len(c.Tiers) > maxTiers {
		return fmt.Errorf("cost has more than %d tiers", maxTiers)
	}
	for _, tier := range c.Tiers {
		if tier.Tier.Size < 1 || tier.Tier.Size > maxTokens || !tier.valid() {
			return fmt.Errorf("a tier needs a tier.size from 1 to %d, and %s", maxTokens, priceRule)
		}
	}
	if !c.valid() {
		return fmt.Errorf("cost needs %s", priceRule)
	}
	return nil
}

var priceRule = fmt.Sprintf("input and output, with every price from 0 to %d", maxPrice)

func (p entryPrice) valid() bool {
	if p.Input == nil || p.Output == nil {
		return false
	}
	prices := []float64{*p.Input, *p.Output, p.CacheRead, p.CacheWrite}
	return slices.Min(prices) >= 0 && slices.Max(prices) <= maxPrice
}

// price takes cached tokens with no price of their own to cost as much as plain input.
func (p entryPrice) price() Price {
	return Price{
		Input:      *p.Input,
		Output:     *p.Output,
		CacheRead:  cmp.Or(p.CacheRead, *p.Input),
		CacheWrite: cmp.Or(p.CacheWrite, *p.Input),
	}
}

func (e entry) model(id string, asOf time.Time) *Model {
	model := &Model{
		ID: id,
		// A limit on input alone is the one that a growing conversation meets first.
		ContextWindow: int(min(e.Limit.Context, cmp.Or(math.Floor(e.Limit.Input), e.Limit.Context))),
		MaxOutput:     int(e.Limit.Output),
		Reasoning:     e.Reasoning,
		Images:        slices.Contains(e.Modalities.Input, "image"),
		NoTools:       e.ToolCall != nil && !*e.ToolCall,
		Deprecated:    e.Status == deprecated,
		AsOf:          asOf,
	}
	if e.Cost != nil {
		model.Cost = &Cost{Price: e.Cost.price()}
		for _, tier := range e.Cost.Tiers {
			model.Cost.Tiers = append(model.Cost.Tiers, Tier{Above: int(tier.Tier.Size), Price: tier.price()})
		}
	}
	return model
}
