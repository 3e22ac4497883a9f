package config

import (
	"maps"
	"slices"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/refusal"
)

// ModelNames lists, in order, the models that the file names. With a
// provider it lists that provider's alone, and adds those in the catalogue.
func (c *Config) ModelNames(provider string) ([]string, error) {
	names := map[string]bool{}
	for _, agent := range c.Agents {
		others := []string{agent.Compaction.Model}
		if agent.Heartbeat.Every > 0 {
			others = append(others, agent.Heartbeat.Model)
		}
		aliased := slices.Collect(maps.Values(agent.models.aliases))
		for _, ref := range slices.Concat(agent.Models, agent.Subagents.Models, aliased, others) {
			names[c.fullRef(agent, ref)] = true
		}
	}
	delete(names, "")
	for name, p := range c.providers {
		for _, model := range p.Models {
			names[name+"/"+model.ID] = true
		}
	}
	if provider = NormalizeProvider(provider); provider != "" {
		if _, known := builtinProvider(provider); !known && c.providers[provider] == nil {
			all := slices.Concat(c.providerNames(), slices.Sorted(maps.Keys(hostedProviders)))
			return nil, refusal.New(refusal.Invalid, "the provider %.64q is not known%s",
				provider, DidYouMean(provider, all))
		}
		maps.DeleteFunc(names, func(ref string, _ bool) bool {
			name, _, _ := cutRef(ref)
			return name != provider
		})
		for _, model := range c.catalog.Models(catalogID(provider)) {
			names[provider+"/"+model.ID] = true
		}
	}
	return slices.Sorted(maps.Keys(names)), nil
}

// DescribeModel says what is believed of one of ModelNames, before any agent's params. Its keys have no state.
func (c *Config) DescribeModel(name string) *broodv1.Model {
	model, err := c.resolveModel(&Agent{}, name)
	if err != nil {
		return &broodv1.Model{Name: name, Error: err.Error()}
	}
	described := &broodv1.Model{
		Name:            name,
		ContextWindow:   int32(model.ContextWindow),
		WindowSource:    model.windowSource,
		MaxOutputTokens: int32(model.OutputLimit),
		Reasoning:       model.Reasoning,
		Images:          model.Images,
		Tools:           !model.NoTools,
		PriceSource:     model.priceSource,
	}
	if model.Priced {
		described.Prices = append(described.Prices, describePrice(0, model.Price))
	}
	for _, tier := range model.Tiers {
		described.Prices = append(described.Prices, describePrice(tier.Above, tier.Price))
	}
	seen := map[string]bool{}
	for _, agent := range c.Agents {
		for _, key := range c.Credentials(agent, model.Provider) {
			if !seen[key.ID] {
				seen[key.ID] = true
				described.Keys = append(described.Keys, &broodv1.Gate{Model: model.Ref(), KeyId: key.ID})
			}
		}
	}
	return described
}

func describePrice(above int, price Price) *broodv1.ModelPrice {
	return &broodv1.ModelPrice{
		AboveInputTokens: int32(above),
		Input:            price.Input,
		Output:           price.Output,
		CacheRead:        price.CacheRead,
		CacheWrite:       price.CacheWrite,
	}
}
