package auth

import (
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/validate"
)

// mayUse reports whether the caller's key allows an agent.
func (c *Caller) mayUse(agentID string) bool {
	allowed := c.key().GetAgents()
	return len(allowed) == 0 || slices.Contains(allowed, agentID)
}

// CheckAgent refuses an agent that the caller's key does not allow, in words that do not tell whether it exists.
func (c *Caller) CheckAgent(agentID string) error {
	if c.mayUse(agentID) {
		return nil
	}
	return forbidden("this key cannot use the agent %.64q; it has %s", agentID, strings.Join(c.key().GetAgents(), ", "))
}

// Agent returns the agent that a request names, if the caller may use it. It is nil if the request names none.
func (c *Caller) Agent(cfg *config.Config, name string) (*config.Agent, error) {
	if strings.TrimSpace(name) == "" {
		return nil, nil
	}
	id := config.NormalizeID(name)
	err := c.CheckAgent(id)
	if err != nil {
		return nil, err
	}
	if len(c.key().GetAgents()) > 0 && cfg.Agent(id) == nil {
		return nil, refusal.New(refusal.NotFound, "the config no longer has the agent %s", id)
	}
	return validate.Agent(cfg, name, nil)
}

// DefaultAgentID names the agent for a request that names none: the config's default, or else the key's first.
func (c *Caller) DefaultAgentID(cfg *config.Config) string {
	if c.mayUse(cfg.DefaultAgent.ID) {
		return cfg.DefaultAgent.ID
	}
	return c.key().GetAgents()[0]
}

// Agents lists the agents that the caller may use, in the config's order.
func (c *Caller) Agents(cfg *config.Config) []*config.Agent {
	return slices.DeleteFunc(slices.Clone(cfg.Agents), func(agent *config.Agent) bool { return !c.mayUse(agent.ID) })
}
