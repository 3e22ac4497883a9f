package models

import (
	"maps"
	"slices"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/suggest"
)

// Names lists, in order, the refs that are used and the models that the providers describe.
// With a provider it lists that provider's alone, and adds those in the catalogue.
func (g *Registry) Names(used []string, provider string) ([]string, error) {
	names := slices.Concat(used, g.describedRefs())
	names = slices.DeleteFunc(names, func(ref string) bool { return ref == "" })
	provider = NormalizeProvider(provider)
	if provider != "" {
		if err := g.checkProvider(provider); err != nil {
			return nil, err
		}
		names = slices.DeleteFunc(names, func(ref string) bool {
			name, _, _ := CutRef(ref)
			return name != provider
		})
		for _, model := range g.catalog.Models(g.catalogID(provider)) {
			names = append(names, provider+"/"+model.ID)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// describedRefs lists the models under models.providers, in the file's order.
func (g *Registry) describedRefs() []string {
	var refs []string
	for _, name := range g.providerNames() {
		for _, model := range g.providers[name].Models {
			refs = append(refs, name+"/"+model.ID)
		}
	}
	return refs
}

func (g *Registry) checkProvider(name string) error {
	if IsBuiltIn(name) || g.providers[name] != nil {
		return nil
	}
	if err := g.refuseSignIn(name); err != nil {
		return err
	}
	all := slices.Concat(
		g.providerNames(), slices.Sorted(maps.Keys(hostedProviders)), slices.Sorted(maps.Keys(openClawProviders)),
	)
	return refusal.New(refusal.Invalid, "the provider %.64q is not known%s", name, suggest.DidYouMean(name, all))
}

// Describe says what is believed of a model before any agent's params, and lists the keys that the agents have for it.
func (g *Registry) Describe(name string, agents []*Agent) *broodv1.Model {
	model, err := g.resolve(&Agent{}, name)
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
	for _, agent := range agents {
		for _, key := range g.Credentials(agent, model.Provider) {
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
