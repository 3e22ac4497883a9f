package scheduler

import (
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/services/scheduler/core"
)

// limitsOf takes from the config what the core enforces.
func limitsOf(cfg *config.Config) core.Limits {
	limits := core.Limits{
		Lanes: map[broodv1.Lane]int{
			broodv1.Lane_LANE_MAIN:     cfg.Lanes.Main,
			broodv1.Lane_LANE_SUBAGENT: cfg.Lanes.Subagent,
			broodv1.Lane_LANE_CRON:     cfg.Lanes.Cron,
		},
		Agents: make(map[string]core.AgentLimits, len(cfg.Agents)),
	}
	limits.Subscribers = cfg.Subscribers()
	limits.Patience = cfg.Patience
	limits.User = tenantLimitsOf(cfg.Limits.User.Allowance)
	limits.Project = tenantLimitsOf(cfg.Limits.Project)
	limits.Providers = map[string]*broodv1.RateLimits{}
	for name, rates := range cfg.RateLimits() {
		limits.Providers[name] = &broodv1.RateLimits{
			Concurrent:            int32(rates.Concurrent),
			RequestsPerMinute:     rates.RequestsPerMinute,
			InputTokensPerMinute:  rates.InputTokensPerMinute,
			OutputTokensPerMinute: rates.OutputTokensPerMinute,
		}
	}
	for _, agent := range cfg.Agents {
		limits.Agents[agent.ID] = core.AgentLimits{
			MaxDepth:     agent.Subagents.MaxDepth,
			MaxChildren:  agent.Subagents.MaxChildren,
			DailyCostUSD: agent.Budget.DailyCostUSD,
		}
	}
	return limits
}

func tenantLimitsOf(allowance config.Allowance) core.TenantLimits {
	return core.TenantLimits{Trees: allowance.QueuedTrees, StoredBytes: allowance.StoredMiB << 20}
}
