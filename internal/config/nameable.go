package config

import (
	"maps"
	"slices"
)

// ModelsToName lists the names by which an agent can choose a model that the config mentions and has a
// key for: the agent's own models first, then its aliases, then those that the providers describe.
func (c *Config) ModelsToName(agent *Agent) []string {
	mentioned := slices.Concat(agent.Models, agent.Subagents.Models, slices.Sorted(maps.Keys(agent.models.aliases)))
	for _, provider := range c.providerNames() {
		for _, model := range c.providers[provider].Models {
			mentioned = append(mentioned, provider+"/"+model.ID)
		}
	}
	mentioned = append(mentioned, slices.Sorted(maps.Keys(agent.models.params))...)

	var names []string
	listed := map[string]bool{}
	for _, name := range mentioned {
		model, err := c.Model(agent, name)
		if err != nil || len(c.Credentials(agent, model.Provider)) == 0 {
			continue
		}
		if _, isAlias := agent.models.aliases[name]; isAlias {
			names = append(names, name+" ("+model.Ref()+")")
		} else if !listed[fold(model.Ref())] {
			names = append(names, model.Ref())
		}
		listed[fold(model.Ref())] = true
	}
	return names
}
