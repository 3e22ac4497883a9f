// Package models turns a model's name into all that is needed to call it and to price the call. It lays
// the config's providers, keys and params over what the catalogue and the built-in providers say.
package models

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/brood-agents/brood/internal/catalog"
	"github.com/brood-agents/brood/internal/config/document"
	"github.com/brood-agents/brood/internal/glob"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/suggest"
)

const (
	maxRefBytes = 512
	// maxCachedModels bounds the cache, since models and callers can make up names.
	maxCachedModels = 50_000

	noModel = "no model is configured: set ANTHROPIC_API_KEY or OPENAI_API_KEY, or name one in agents.defaults.model"
)

// A Registry holds the providers and keys of one config. It is safe for concurrent use.
type Registry struct {
	providers map[string]*provider
	// onlyListedProviders is models.mode "replace".
	onlyListedProviders bool
	auth                keyring
	env                 map[string]string
	catalog             *catalog.Catalog
	patience            time.Duration
	cache               *modelCache
}

type modelKey struct {
	agent *Agent
	ref   string
}

type modelCache struct {
	sync.Mutex
	models map[modelKey]*Model
}

// Read reads the sections "models" and "auth". patience is how long a call may queue at a local server.
func Read(r *document.Reader, listing *catalog.Catalog, patience time.Duration) *Registry {
	g := &Registry{env: r.Env(), patience: patience}
	g.readProviders(r)
	noteVariables(r)
	g.auth = readKeyring(r, r.Get(r.Root, "auth"))
	return g.WithCatalog(listing)
}

// Catalog returns the catalogue in use.
func (g *Registry) Catalog() *catalog.Catalog { return g.catalog }

// WithCatalog returns a registry of the same providers and keys that uses another catalogue.
func (g *Registry) WithCatalog(listing *catalog.Catalog) *Registry {
	changed := *g
	changed.catalog = listing
	changed.cache = &modelCache{models: map[modelKey]*Model{}}
	return &changed
}

// Model resolves provider/model or an alias for an agent. An empty ref is its primary. The result is shared.
func (g *Registry) Model(agent *Agent, ref string) (*Model, error) {
	switch {
	case len(ref) > maxRefBytes:
		return nil, refusal.New(refusal.Invalid, "a model's name may have at most %d bytes", maxRefBytes)
	case ref == "" && len(agent.Models) == 0:
		return nil, refusal.New(refusal.Invalid, "%s", noModel)
	case ref == "":
		ref = agent.Models[0]
	}
	g.cache.Lock()
	defer g.cache.Unlock()
	key := modelKey{agent, ref}
	if model := g.cache.models[key]; model != nil {
		return model, nil
	}
	model, err := g.resolve(agent, ref)
	if err == nil && len(g.cache.models) < maxCachedModels {
		g.cache.models[key] = model
	}
	return model, err
}

func (g *Registry) resolve(agent *Agent, ref string) (*Model, error) {
	provider, id := g.Split(agent, ref)
	if provider == "" || id == "" {
		advice := suggest.DidYouMean(ref, slices.Sorted(maps.Keys(agent.aliases)))
		return nil, refusal.New(refusal.Invalid, "the model %q is neither provider/model nor an alias%s", ref, advice)
	}
	full := document.Fold(provider + "/" + id)
	if agent.allowed != nil && !glob.MatchAny(agent.allowed, full) {
		return nil, refusal.New(refusal.Forbidden, "modelPolicy.allow does not let the agent %s use %s", agent.id, full)
	}
	return g.buildModel(provider, id, agent.ownParams.over(agent.params[full]).over(agent.defaultParams))
}

// Split returns the provider and id that a ref or alias stands for. It needs
// no entry for the provider, which is empty if the ref names none.
func (g *Registry) Split(agent *Agent, ref string) (provider, id string) {
	ref = strings.TrimSpace(ref)
	ref = cmp.Or(agent.aliases[document.Fold(ref)], ref)
	if provider, id, ok := CutRef(ref); ok {
		return provider, id
	}
	if ref == "" {
		return "", ""
	}
	for _, name := range g.providerNames() {
		if _, listed := g.providers[name].model(ref); listed {
			return name, ref
		}
	}
	for _, name := range []string{"anthropic", "openai", "google"} {
		if g.catalog.Find(name, ref) != nil {
			return name, ref
		}
	}
	return "", ref
}

// CutRef splits provider/model, and gives the provider its one spelling.
func CutRef(ref string) (provider, id string, ok bool) {
	provider, id, ok = strings.Cut(ref, "/")
	return NormalizeProvider(provider), strings.TrimSpace(id), ok
}

// FullRef spells a ref or alias as provider/model, if its provider can be told.
func (g *Registry) FullRef(agent *Agent, ref string) string {
	provider, id := g.Split(agent, ref)
	if provider == "" {
		return id
	}
	return provider + "/" + id
}

// providerNames lists the providers in the file's order.
func (g *Registry) providerNames() []string {
	byOrder := func(a, b string) int { return g.providers[a].order - g.providers[b].order }
	return slices.SortedFunc(maps.Keys(g.providers), byOrder)
}
