package config

import (
	"cmp"
	"maps"
	"net/netip"
	"net/url"
	"strings"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/refusal"
)

const (
	defaultStallTimeout  = 120 * time.Second
	defaultContextWindow = 200_000
	defaultMaxTokens     = 16_384
)

// endpoint holds what a model can set for itself or take from its provider.
type endpoint struct {
	API       string            `key:"api"`
	BaseURL   baseURL           `key:"baseUrl"`
	Headers   map[string]Secret `key:"headers" as:"setting"`
	MaxTokens int               `key:"maxTokens"`
}

type provider struct {
	endpoint
	APIKey     located[Secret] `key:"apiKey"`
	Auth       string          `key:"auth" enum:"api-key,token,oauth,aws-sdk"`
	AuthHeader bool            `key:"authHeader"`
	Timeout    time.Duration   `key:"timeoutSeconds" unit:"1s"`
	Models     []providerModel `key:"models"`
	Limits     RateLimits      `key:"limits"`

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

type baseURL string

func (b *baseURL) decode(l *loader, v value) {
	var text string
	l.decode(v, &text)
	*b = baseURL(strings.TrimRight(strings.TrimSpace(text), "/"))
	// An unset variable has had its warning.
	if *b != "" && !b.valid() && !variablePattern().MatchString(text) {
		l.fail(v, "must be a URL that starts with http:// or https://")
	}
}

func (b baseURL) valid() bool {
	u, err := url.Parse(string(b))
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && !strings.Contains(string(b), "${")
}

func (b baseURL) loopback() bool {
	u, err := url.Parse(string(b))
	if err != nil {
		return false
	}
	addr, _ := netip.ParseAddr(u.Hostname())
	return addr.IsLoopback() || u.Hostname() == "localhost"
}

func (l *loader) readProviders() {
	var file struct {
		Mode      located[string] `key:"mode" enum:"merge,replace"`
		Providers value           `key:"providers"`
		Patience  interval        `key:"patience"`
	}
	file.Patience = interval(defaultPatience)
	l.decode(l.get(l.root, "models"), &file)
	l.cfg.Patience = time.Duration(file.Patience)
	l.cfg.providers, l.cfg.onlyListedProviders = map[string]*provider{}, file.Mode.V == "replace"
	for name, v := range l.each(file.Providers) {
		p := &provider{order: len(l.cfg.providers)}
		l.decode(v, p)
		for i, model := range p.Models {
			if model.ID == "" {
				l.fail(v.peek("models").items()[i], "a model needs an id")
			}
		}
		if name = NormalizeProvider(name); l.cfg.providers[name] != nil {
			l.fail(v, "there is already a provider %q", name)
		}
		p.name = name
		l.cfg.providers[name] = p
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
func (c *Config) buildModel(name, id string, overrides params) (*Model, error) {
	known, isKnown := builtinProvider(name)
	p, listed := c.providers[name]
	if !listed && (!isKnown || c.onlyListedProviders) {
		return nil, refusal.New(refusal.Invalid, "the provider %q is not known: add models.providers.%s with a baseUrl", name, name)
	}
	if !listed {
		p = &provider{}
	}
	own, _ := p.model(id)
	listing, listingSource := c.abilities(name, id)
	base := cmp.Or(own.BaseURL, p.BaseURL, baseURL(strings.TrimRight(known.baseURL, "/")))
	if !base.valid() {
		return nil, refusal.New(refusal.Invalid, "models.providers.%s needs a baseUrl", name)
	}
	overrides = overrides.over(own.Params)
	statesImages := strings.Contains(fold(strings.Join(own.Input, " ")), "image")
	model := &Model{
		Provider: name, ID: own.ID,
		Headers:         map[string]Secret{},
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
	c.setPrice(model, own.Cost)
	maps.Copy(model.Headers, p.Headers)
	maps.Copy(model.Headers, own.Headers)

	limit := cmp.Or(own.MaxTokens, p.MaxTokens, listing.MaxOutput, overrides.MaxTokens, defaultMaxTokens)
	model.OutputLimit = min(limit, cmp.Or(overrides.MaxTokens, model.ContextWindow))
	model.MaxTokens = min(limit, cmp.Or(overrides.MaxTokens, min(defaultMaxTokens, max(model.ContextWindow/4, 1))))

	err := c.setProtocol(model, p, fold(cmp.Or(own.API, p.API, known.api)), base)
	if err != nil {
		return nil, err
	}
	return model, nil
}
