package models

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"github.com/brood-agents/brood/internal/config/document"
	"github.com/brood-agents/brood/internal/json5"
)

// An Agent is what one agent's settings say of models. Its zero value has no settings.
type Agent struct {
	// Each is a primary and its fallbacks, as provider/model.
	Models, SubagentModels []string

	id   string
	auth keyring
	namedModels
	// The params of a named model lie over defaultParams, and under ownParams.
	defaultParams, ownParams params
	allowed                  []string // modelPolicy.allow; nil allows any
}

// namedModels is a "models" block of agents.defaults or of an agent.
type namedModels struct {
	aliases map[string]string // by lower-case alias
	params  map[string]params // by lower-case ref
}

type params struct {
	Temperature *float64       `key:"temperature" range:"0,2"`
	MaxTokens   int            `key:"maxTokens,max_tokens" range:"1,1e9"`
	Cache       CacheRetention `key:"cacheRetention" enum:"none,short,long"`
}

func (p params) over(base params) params {
	return params{
		Temperature: cmp.Or(p.Temperature, base.Temperature),
		MaxTokens:   cmp.Or(p.MaxTokens, base.MaxTokens),
		Cache:       cmp.Or(p.Cache, base.Cache),
	}
}

// A modelChoice is written as a ref, or as {primary, fallbacks}.
type modelChoice struct {
	Primary   document.Located[string]   `key:"primary" as:"id"`
	Fallbacks []document.Located[string] `key:"fallbacks" as:"id"`
}

// Decode implements document.Decoder.
func (m *modelChoice) Decode(r *document.Reader, v document.Value) {
	type fields modelChoice
	var next fields
	if v.Node.Kind == json5.Object {
		r.Decode(v, &next)
	} else {
		r.Decode(v, &next.Primary)
	}
	if next.Primary.V != "" { // a new primary does not take over the old one's fallbacks
		*m = modelChoice(next)
	} else if next.Fallbacks != nil {
		m.Fallbacks = next.Fallbacks
	}
}

type agentFile struct {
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

// NewAgent returns an agent that has the keys in its own folder, and no models yet.
func NewAgent(r *document.Reader, id, dir string) *Agent {
	return &Agent{id: id, auth: readKeyring(r, r.ReadOptional(filepath.Join(dir, "auth-profiles.json")))}
}

// Defaults is what agents.defaults says of models.
type Defaults struct {
	file  agentFile
	named namedModels
}

// ReadDefaults reads agents.defaults, once for all agents.
func (g *Registry) ReadDefaults(r *document.Reader, v document.Value) *Defaults {
	defaults := &Defaults{}
	r.Decode(v, &defaults.file)
	defaults.named = g.index(defaults.file)
	return defaults
}

func (g *Registry) index(file agentFile) namedModels {
	named := namedModels{aliases: map[string]string{}, params: map[string]params{}}
	for _, written := range slices.Sorted(maps.Keys(file.Models)) {
		entry := file.Models[written]
		ref := g.FullRef(&Agent{}, written)
		named.params[document.Fold(ref)] = entry.Params
		if alias := document.Fold(entry.Alias); alias != "" {
			named.aliases[alias] = ref
		}
	}
	return named
}

// ReadChoices lays an agent's entry over the defaults, and gives the agent its models.
func (g *Registry) ReadChoices(r *document.Reader, agent *Agent, defaults *Defaults, entry document.Value) {
	file := defaults.file
	file.Params = params{}
	r.Decode(entry, &file)
	agent.namedModels = defaults.named
	if entry.Peek("models").IsSet() {
		agent.namedModels = g.index(file)
	}
	agent.defaultParams = defaults.file.Params
	agent.ownParams = file.Params

	if file.Model.Primary.V == "" {
		file.Model.Primary.V = g.defaultModel(agent)
	}
	if file.Model.Primary.V == "" {
		r.Warn(document.Value{}, "%s", noModel)
	}
	agent.Models = g.refs(r, agent, file.Model)
	agent.SubagentModels = g.refs(r, agent, file.Subagents.Model)
	if len(file.Policy.Allow) > 0 {
		for _, ref := range slices.Concat(file.Policy.Allow, agent.Models, agent.SubagentModels) {
			agent.allowed = append(agent.allowed, document.Fold(g.FullRef(agent, ref)))
		}
	}
}

// Allow lets the agent use a model that the config names for it, whatever modelPolicy.allow says.
func (a *Agent) Allow(ref string) {
	if a.allowed != nil {
		a.allowed = append(a.allowed, document.Fold(ref))
	}
}

// Mentioned lists the agent's models and those that it has an alias for.
func (a *Agent) Mentioned() []string {
	return slices.Concat(a.Models, a.SubagentModels, slices.Collect(maps.Values(a.aliases)))
}

// refs lists a choice in full spelling, and checks each model.
func (g *Registry) refs(r *document.Reader, agent *Agent, choice modelChoice) []string {
	var refs []string
	for _, written := range append([]document.Located[string]{choice.Primary}, choice.Fallbacks...) {
		ref := g.FullRef(agent, written.V)
		if ref != "" && !slices.Contains(refs, ref) {
			refs = append(refs, ref)
			g.Check(r, written.At, agent, ref)
		}
	}
	return refs
}

// Check warns of what would keep a model from working, or its cost from being counted.
func (g *Registry) Check(r *document.Reader, at document.Value, agent *Agent, ref string) {
	model, err := g.resolve(agent, ref)
	if err != nil {
		r.WarnBroken(at, "%v", err)
		return
	}
	// With no place, each of these is said once however many agents it concerns.
	if len(g.Credentials(agent, model.Provider)) == 0 {
		r.WarnBroken(document.Value{}, "%s", MissingKey(model.Provider))
	}
	if doubt := g.priceDoubt(model); doubt != "" {
		r.Warn(document.Value{}, "%s", doubt)
	}
}

// standIn names a provider that is chosen only for want of any other.
const standIn = "scripted"

// defaultModel is the first model that the file describes, else that of a provider whose key is at hand.
func (g *Registry) defaultModel(agent *Agent) string {
	lastResort := ""
	for _, name := range g.providerNames() {
		described := g.providers[name].Models
		switch {
		case len(described) == 0:
		case name == standIn:
			lastResort = name + "/" + described[0].ID
		default:
			return name + "/" + described[0].ID
		}
	}
	for _, name := range []string{"anthropic", "openai"} {
		if len(g.Credentials(agent, name)) > 0 {
			return name + "/" + hostedProviders[name].defaultModel
		}
	}
	return lastResort
}
