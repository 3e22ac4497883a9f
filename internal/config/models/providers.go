package models

import (
	"cmp"
	"maps"
	"strings"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config/document"
	"github.com/brood-agents/brood/internal/refusal"
)

const (
	defaultStallTimeout  = 120 * time.Second
	defaultContextWindow = 200_000
	defaultMaxTokens     = 16_384
)

// endpoint holds what a model can set for itself or take from its provider.
type endpoint struct {
	API       string                     `key:"api"`
	BaseURL   document.URL               `key:"baseUrl"`
	Headers   map[string]document.Secret `key:"headers" as:"setting"`
	MaxTokens int                        `key:"maxTokens"`
}

type provider struct {
	endpoint
	APIKey     document.Located[document.Secret] `key:"apiKey"`
	Auth       string                            `key:"auth" enum:"api-key,token,oauth,aws-sdk"`
	AuthHeader bool                              `key:"authHeader"`
	Timeout    time.Duration                     `key:"timeoutSeconds" unit:"1s"`
	Models     []providerModel                   `key:"models"`
	Limits     RateLimits                        `key:"limits"`

	name  string
	order int // in the file
}

type providerModel struct {
	endpoint
	ID            string   `key:"id" as:"id"`
	Name          string   `key:"name"`
	Reasoning     *bool    `key:"reasoning"`
	Input         []string `key:"input"`
	ContextWindow int      `key:"contextWindow"`
	ContextTokens int      `key:"contextTokens"`
	Params        params   `key:"params"`
	Cost          *cost    `key:"cost"`
	Compat        struct {
		SupportsTools *bool `key:"supportsTools"`
	} `key:"compat"`
}

func (g *Registry) readProviders(r *document.Reader) {
	var file struct {
		Mode      document.Located[string] `key:"mode" enum:"merge,replace"`
		Providers document.Value           `key:"providers"`
	}
	r.Decode(r.Get(r.Root, "models"), &file)
	g.onlyListedProviders = file.Mode.V == "replace"
	g.providers = map[string]*provider{}
	for name, v := range r.Each(file.Providers) {
		p := &provider{order: len(g.providers)}
		r.Decode(v, p)
		for i, model := range p.Models {
			if model.ID == "" {
				r.Fail(v.Peek("models").Items()[i], "a model needs an id")
			}
		}
		name = NormalizeProvider(name)
		if g.providers[name] != nil {
			r.Fail(v, "there is already a provider %q", name)
		}
		p.name = name
		g.providers[name] = p
	}
}

func (p *provider) model(id string) (providerModel, bool) {
	for _, model := range p.Models {
		if strings.EqualFold(requestID(p.name, model.ID), requestID(p.name, id)) {
			return model, true
		}
	}
	return providerModel{ID: id}, false
}

// buildModel lays the file's settings over what is known of the provider, and overrides over both.
func (g *Registry) buildModel(name, id string, overrides params) (*Model, error) {
	if err := g.refuseSignIn(name); err != nil {
		return nil, err
	}
	known, isKnown := g.known(name)
	p, listed := g.providers[name]
	if !listed && (!isKnown || g.onlyListedProviders) {
		const format = "the provider %q is not known: add models.providers.%s with a baseUrl"
		return nil, refusal.New(refusal.Invalid, format, name, name)
	}
	if !listed {
		p = &provider{}
	}
	own, _ := p.model(id)
	listing, listingSource := g.abilities(name, id)
	base := cmp.Or(own.BaseURL, p.BaseURL, document.URL(strings.TrimRight(known.baseURL, "/")))
	if !base.Valid() {
		return nil, refusal.New(refusal.Invalid, "models.providers.%s needs a baseUrl", name)
	}
	overrides = overrides.over(own.Params)
	statesImages := strings.Contains(document.Fold(strings.Join(own.Input, " ")), "image")
	model := &Model{
		Provider:        name,
		ID:              own.ID,
		Headers:         map[string]document.Secret{},
		BearerAuth:      p.AuthHeader || p.Auth == "token",
		StallTimeout:    cmp.Or(p.Timeout, defaultStallTimeout),
		ContextWindow:   cmp.Or(own.ContextTokens, own.ContextWindow, listing.ContextWindow, defaultContextWindow),
		Reasoning:       *cmp.Or(own.Reasoning, &listing.Reasoning),
		Images:          own.Input == nil && listing.Images || statesImages,
		NoTools:         !*cmp.Or(own.Compat.SupportsTools, new(!listing.NoTools)),
		WindowStated:    cmp.Or(own.ContextTokens, own.ContextWindow) > 0,
		ReasoningStated: own.Reasoning != nil,
		ImagesStated:    own.Input != nil,
		Temperature:     overrides.Temperature,
		Cache:           overrides.Cache,
		windowSource:    listingSource,
	}
	if model.WindowStated {
		model.windowSource = &broodv1.Provenance{Kind: fromConfig}
	}
	g.setPrice(model, own.Cost)
	maps.Copy(model.Headers, p.Headers)
	maps.Copy(model.Headers, own.Headers)

	limit := cmp.Or(own.MaxTokens, p.MaxTokens, listing.MaxOutput, overrides.MaxTokens, defaultMaxTokens)
	model.OutputLimit = min(limit, cmp.Or(overrides.MaxTokens, model.ContextWindow))
	usualCap := min(defaultMaxTokens, max(model.ContextWindow/4, 1))
	model.MaxTokens = min(limit, cmp.Or(overrides.MaxTokens, usualCap))

	err := g.setProtocol(model, p, document.Fold(cmp.Or(own.API, p.API, known.api)), base)
	if err != nil {
		return nil, err
	}
	return model, nil
}
