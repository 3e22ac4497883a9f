package models

import (
	"maps"
	"slices"

	"github.com/brood-agents/brood/internal/config/document"
)

// Nameable lists the names by which an agent can choose a model that the config mentions and has a
// key for: the agent's own models first, then its aliases, then those that the providers describe.
// With listedOnly it keeps to those that the agent Lists.
func (g *Registry) Nameable(agent *Agent, listedOnly bool) []string {
	mentioned := slices.Concat(
		agent.Models,
		agent.SubagentModels,
		slices.Sorted(maps.Keys(agent.aliases)),
		g.describedRefs(),
		slices.Sorted(maps.Keys(agent.params)),
	)

	var names []string
	listed := map[string]bool{}
	for _, name := range mentioned {
		model, err := g.Model(agent, name)
		if err != nil || len(g.Credentials(agent, model.Provider)) == 0 || listedOnly && !g.Lists(agent, model) {
			continue
		}
		if _, isAlias := agent.aliases[name]; isAlias {
			names = append(names, name+" ("+model.Ref()+")")
		} else if !listed[document.Fold(model.Ref())] {
			names = append(names, model.Ref())
		}
		listed[document.Fold(model.Ref())] = true
	}
	return names
}

// Lists reports whether an agent's own settings name a model that it has resolved, or its modelPolicy.allow does.
func (g *Registry) Lists(agent *Agent, model *Model) bool {
	return agent.allowed != nil || slices.ContainsFunc(agent.Mentioned(), func(name string) bool {
		provider, id := g.Split(agent, name)
		return document.Fold(provider+"/"+id) == document.Fold(model.Ref())
	})
}
