package submit

import (
	"cmp"
	"math"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
)

// AgentBudget returns the budget that the config gives each tree of an agent.
func AgentBudget(agent *config.Agent) *broodv1.Budget { return treeLimits(agent.Budget) }

// Ceiling returns the limits that no request can raise: those that the config sets, as opposed to brood's defaults.
func Ceiling(agent *config.Agent) *broodv1.Budget { return treeLimits(agent.WrittenBudget) }

func treeLimits(budget config.Budget) *broodv1.Budget {
	return &broodv1.Budget{
		MaxRuns:    int32(min(budget.MaxRuns, math.MaxInt32)),
		MaxTokens:  budget.MaxTokens,
		MaxCostUsd: budget.MaxCostUSD,
	}
}

// requestedBudget returns the budget of a tree that a caller of the API starts. Only such
// a caller may raise a default: what a model asks for never comes through here.
func requestedBudget(agent *config.Agent, asked *broodv1.Budget) (*broodv1.Budget, error) {
	usual := AgentBudget(agent)
	if asked.GetNarrowOnly() {
		return rights.TighterBudget(usual, asked), nil
	}
	budget := &broodv1.Budget{
		MaxRuns:    cmp.Or(asked.GetMaxRuns(), usual.GetMaxRuns()),
		MaxTokens:  cmp.Or(asked.GetMaxTokens(), usual.GetMaxTokens()),
		MaxCostUsd: cmp.Or(asked.GetMaxCostUsd(), usual.GetMaxCostUsd()),
	}
	switch allowed := rights.TighterBudget(budget, Ceiling(agent)); {
	case allowed.GetMaxRuns() < budget.GetMaxRuns():
		return nil, aboveCeiling(agent, "maxRuns", budget.GetMaxRuns(), allowed.GetMaxRuns())
	case allowed.GetMaxTokens() < budget.GetMaxTokens():
		return nil, aboveCeiling(agent, "maxTokens", budget.GetMaxTokens(), allowed.GetMaxTokens())
	case allowed.GetMaxCostUsd() < budget.GetMaxCostUsd():
		return nil, aboveCeiling(agent, "maxCostUsd", budget.GetMaxCostUsd(), allowed.GetMaxCostUsd())
	default:
		return budget, nil
	}
}

func aboveCeiling[N int32 | int64 | float64](agent *config.Agent, limit string, asked, allowed N) error {
	return refusal.New(refusal.Forbidden,
		"budget.%s is %v, and the config allows agent %s at most %v; ask for no more, or raise it there",
		limit, asked, agent.ID, allowed)
}
