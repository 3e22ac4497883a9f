package prompt

import (
	"fmt"
	"strings"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/services/worker/tools"
)

// limits states those that the config sets for every run in the role.
func (r role) limits() string {
	own := positive(nil, r.agent.Budget.MaxSteps, "%d replies, counting those that call tools")
	own = append(own, length(usualTimeout(r.agent, r.child))...)
	var lines []string
	if len(own) > 0 {
		lines = append(lines, "A task ends unfinished after "+strings.Join(own, ", or ")+".")
	}
	budget := r.agent.Budget
	shared := spending(budget.MaxCostUSD, budget.MaxTokens)
	switch {
	case r.child:
		lines = append(lines, "You spend from your parent's budget.")
	case len(shared) > 0:
		lines = append(lines, "With any sub-agents it may spend "+strings.Join(shared, " and ")+".")
	}
	return strings.Join(lines, " ")
}

// spawnLimits states how many sub-agents a run can have, and how deep they go.
func (r role) spawnLimits() string {
	rules := r.agent.Subagents
	text := fmt.Sprintf("At most %d can run at once", rules.MaxChildren)
	if runs := r.agent.Budget.MaxRuns; runs > 0 && !r.child {
		text += fmt.Sprintf(", and %d in one task", runs-1)
	}
	if rules.Timeout > 0 {
		text += "; each is stopped after " + length(rules.Timeout)[0]
	}
	if below := rules.MaxDepth - r.depth - 1; below > 0 {
		return text + fmt.Sprintf(". They can spawn too, to a further depth of %d.", below)
	}
	return text + ". They cannot spawn."
}

// OwnLimits states the limits of a run that differ from what its system prompt says, or is empty. They go in a
// message, so that the run keeps the prompt that its siblings, and the earlier runs of its session, have.
func OwnLimits(env *tools.Env) string {
	spec, usual := env.Record.GetSpec(), env.Agent.Budget
	if IsMinimal(env) || spec.GetScheduled().GetHeartbeat() {
		return ""
	}
	var limits []string
	timeout := time.Duration(spec.GetTimeoutSeconds()) * time.Second
	if timeout != usualTimeout(env.Agent, env.Session.GetDepth() > 0) {
		limits = length(timeout)
	}
	if budget := env.Record.GetRun().GetBudget(); differs(budget, usual) {
		limits = append(limits, spending(budget.GetMaxCostUsd(), budget.GetMaxTokens())...)
		limits = positive(limits, budget.GetMaxRuns(), "%d runs with its own")
	}
	if len(limits) == 0 {
		return ""
	}
	return "[Limits of this task: " + strings.Join(limits, ", ") + ".]"
}

func differs(budget *broodv1.Budget, usual config.Budget) bool {
	return budget.GetMaxCostUsd() != usual.MaxCostUSD || budget.GetMaxTokens() != usual.MaxTokens ||
		int(budget.GetMaxRuns()) != usual.MaxRuns
}

func usualTimeout(agent *config.Agent, child bool) time.Duration {
	if child {
		return agent.Subagents.Timeout
	}
	return agent.Timeout
}

// length states a timeout, unless there is none.
func length(timeout time.Duration) []string {
	if timeout > time.Hour && timeout%time.Hour == 0 {
		return positive(nil, timeout.Hours(), "%.0f hours")
	}
	return positive(nil, timeout.Seconds(), "%.0f seconds")
}

func spending(usd float64, tokens int64) []string {
	return positive(positive(nil, usd, "$%g"), tokens, "%d tokens")
}

// positive adds a limit to a list, unless it is zero, which sets none.
func positive[N int | int32 | int64 | float64](limits []string, limit N, format string) []string {
	if limit <= 0 {
		return limits
	}
	return append(limits, fmt.Sprintf(format, limit))
}
