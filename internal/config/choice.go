package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/brood-agents/brood/internal/json5"
	"github.com/brood-agents/brood/internal/refusal"
)

const (
	maxRefBytes = 512
	// maxCachedModels bounds the cache, since models and callers can make up names.
	maxCachedModels = 50_000
)

type params struct {
	Temperature *float64       `key:"temperature" range:"0,2"`
	MaxTokens   int            `key:"maxTokens,max_tokens" range:"1,1e9"`
	Cache       CacheRetention `key:"cacheRetention" enum:"none,short,long"`
}

func (p params) over(base params) params {
	return params{cmp.Or(p.Temperature, base.Temperature), cmp.Or(p.MaxTokens, base.MaxTokens), cmp.Or(p.Cache, base.Cache)}
}

// modelSettings is what turns a ref into a model for one agent.
type modelSettings struct {
	aliases   map[string]string // by lower-case alias
	params    map[string]params // by lower-case ref
	base, own params            // below and above those
	allow     []string          // modelPolicy.allow; empty allows any
}

// A modelChoice is written as a ref, or as {primary, fallbacks}.
type modelChoice struct {
	Primary   located[string]   `key:"primary" as:"id"`
	Fallbacks []located[string] `key:"fallbacks" as:"id"`
}

func (m *modelChoice) decode(l *loader, v value) {
	type fields modelChoice
	var next fields
	if v.node.Kind == json5.Object {
		l.decode(v, &next)
	} else {
		l.decode(v, &next.Primary)
	}
	if next.Primary.V != "" { // a new primary does not take over the old one's fallbacks
		*m = modelChoice(next)
	} else if next.Fallbacks != nil {
		m.Fallbacks = next.Fallbacks
	}
}

type modelsFile struct {
	Model  modelChoice `key:"model"`
	Params params      `key:"params"`
	Models map[string]struct {
		Alias  string `key:"alias"`
		Params params `key:"params"`
	} `key:"models"`
	Policy struct {
		Allow []string `key:"allow" as:"id"`
	} `key:"modelPolicy"`
	Subagents struct {
		Model modelChoice `key:"model"`
	} `key:"subagents"`
}

func (l *loader) indexModels(file modelsFile) modelSettings {
	settings := modelSettings{aliases: map[string]string{}, params: map[string]params{}}
	for _, written := range slices.Sorted(maps.Keys(file.Models)) {
		entry, ref := file.Models[written], l.cfg.fullRef(&Agent{}, written)
		settings.params[fold(ref)] = entry.Params
		if alias := fold(entry.Alias); alias != "" {
			settings.aliases[alias] = ref
		}
	}
	return settings
}

func (l *loader) readModels() {
	var defaults modelsFile
	l.decode(l.defaults, &defaults)
	shared := l.indexModels(defaults)
	for _, agent := range l.cfg.Agents {
		file := defaults
		file.Params = params{}
		l.decode(l.entries[agent], &file)
		if agent.models = shared; l.entries[agent].peek("models").set() {
			agent.models = l.indexModels(file)
		}
		agent.models.base, agent.models.own = defaults.Params, file.Params
		if file.Model.Primary.V == "" {
			if file.Model.Primary.V = l.cfg.defaultModel(agent); file.Model.Primary.V == "" {
				l.warn(value{}, "%s", noModel)
			}
		}
		agent.Models = l.refs(agent, file.Model)
		agent.Subagents.Models = l.refs(agent, file.Subagents.Model)
		if len(file.Policy.Allow) > 0 {
			for _, ref := range slices.Concat(file.Policy.Allow, agent.Models, agent.Subagents.Models) {
				agent.models.allow = append(agent.models.allow, fold(l.cfg.fullRef(agent, ref)))
			}
		}
	}
}

const noModel = "no model is configured: set ANTHROPIC_API_KEY or OPENAI_API_KEY, or name one in agents.defaults.model"

// refs lists a choice in full spelling, and warns of what would keep each model from working.
func (l *loader) refs(agent *Agent, choice modelChoice) []string {
	var refs []string
	for _, written := range append([]located[string]{choice.Primary}, choice.Fallbacks...) {
		ref := l.cfg.fullRef(agent, written.V)
		if ref == "" || slices.Contains(refs, ref) {
			continue
		}
		refs = append(refs, ref)
		model, err := l.cfg.resolveModel(agent, ref)
		if err != nil {
			l.warn(written.At, "%v", err)
			continue
		}
		// With no place, each of these is said once however many agents it concerns.
		if len(l.cfg.Credentials(agent, model.Provider)) == 0 {
			l.warn(value{}, "%s", MissingKey(model.Provider))
		}
		if doubt := l.cfg.priceDoubt(model); doubt != "" {
			l.warn(value{}, "%s", doubt)
		}
	}
	return refs
}

// standIn names a provider that is chosen only for want of any other.
const standIn = "scripted"

// defaultModel is the first model that the file describes, else that of a provider whose key is at hand.
func (c *Config) defaultModel(agent *Agent) (ref string) {
	for _, name := range c.providerNames() {
		if models := c.providers[name].Models; len(models) > 0 {
			if ref = name + "/" + models[0].ID; name != standIn {
				return ref
			}
		}
	}
	for _, name := range []string{"anthropic", "openai"} {
		if len(c.Credentials(agent, name)) > 0 {
			return name + "/" + hostedProviders[name].defaultModel
		}
	}
	return ref
}

// SmallModel returns the ref of a provider's cheap model, or "" if none is known.
func SmallModel(provider string) string {
	if id := hostedProviders[provider].smallModel; id != "" {
		return provider + "/" + id
	}
	return ""
}

func (c *Config) providerNames() []string {
	return slices.SortedFunc(maps.Keys(c.providers), func(a, b string) int { return c.providers[a].order - c.providers[b].order })
}

// SplitModel returns the provider and id that a ref or alias stands for. It needs
// no entry for the provider, which is empty if the ref names none.
func (c *Config) SplitModel(agent *Agent, ref string) (provider, id string) {
	ref = strings.TrimSpace(ref)
	ref = cmp.Or(agent.models.aliases[fold(ref)], ref)
	if provider, id, ok := cutRef(ref); ok {
		return provider, id
	}
	if ref == "" {
		return "", ""
	}
	for _, name := range c.providerNames() {
		if _, ok := c.providers[name].model(ref); ok {
			return name, ref
		}
	}
	for _, name := range []string{"anthropic", "openai", "google"} {
		if c.catalog.Find(name, ref) != nil {
			return name, ref
		}
	}
	return "", ref
}

func cutRef(ref string) (provider, id string, ok bool) {
	provider, id, ok = strings.Cut(ref, "/")
	return NormalizeProvider(provider), strings.TrimSpace(id), ok
}

func (c *Config) fullRef(agent *Agent, ref string) string {
	provider, id := c.SplitModel(agent, ref)
	if provider == "" {
		return id
	}
	return provider + "/" + id
}

func (c *Config) resolveModel(agent *Agent, ref string) (*Model, error) {
	provider, id := c.SplitModel(agent, ref)
	if provider == "" || id == "" {
		return nil, refusal.New(refusal.Invalid, "the model %q is neither provider/model nor an alias%s", ref,
			DidYouMean(ref, slices.Sorted(maps.Keys(agent.models.aliases))))
	}
	settings, full := agent.models, fold(provider+"/"+id)
	if settings.allow != nil && !slices.ContainsFunc(settings.allow, func(pattern string) bool { return Glob(pattern, full) }) {
		return nil, refusal.New(refusal.Forbidden, "modelPolicy.allow does not let the agent %s use %s", agent.ID, full)
	}
	return c.buildModel(provider, id, settings.own.over(settings.params[full]).over(settings.base))
}

type modelKey struct{ agent, ref string }

type modelCache struct {
	sync.Mutex
	models map[modelKey]*Model
}

// Model resolves provider/model or an alias, with the agent's params applied. An empty
// ref is the agent's primary. The result is shared: do not change it. Errors are refusals.
func (c *Config) Model(agent *Agent, ref string) (*Model, error) {
	switch {
	case len(ref) > maxRefBytes:
		return nil, refusal.New(refusal.Invalid, "a model's name may have at most %d bytes", maxRefBytes)
	case ref == "" && len(agent.Models) == 0:
		return nil, refusal.New(refusal.Invalid, "%s", noModel)
	case ref == "":
		ref = agent.Models[0]
	}
	cache := Derive(c, func(*Config) *modelCache { return &modelCache{models: map[modelKey]*Model{}} })
	cache.Lock()
	defer cache.Unlock()
	key := modelKey{agent.ID, ref}
	if model := cache.models[key]; model != nil {
		return model, nil
	}
	model, err := c.resolveModel(agent, ref)
	if err == nil && len(cache.models) < maxCachedModels {
		cache.models[key] = model
	}
	return model, err
}

// Glob says whether name fits pattern, in which * stands for any text and nothing else is special.
func Glob(pattern, name string) bool {
	head, pattern, starred := strings.Cut(pattern, "*")
	name, ok := strings.CutPrefix(name, head)
	if !ok || !starred {
		return ok && name == ""
	}
	for {
		part, rest, more := strings.Cut(pattern, "*")
		if !more {
			return strings.HasSuffix(name, part)
		}
		if _, name, ok = strings.Cut(name, part); !ok {
			return false
		}
		pattern = rest
	}
}
