package retry

import (
	"cmp"
	"math"

	"google.golang.org/protobuf/proto"

	"go.opentelemetry.io/otel/trace"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/modelroute"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/submit"
)

// StartTree makes a retry the root of a new tree, for want of a living parent. It has the old run's budget afresh.
func StartTree(cfg *config.Config, submission *busv1.Submit, old *storev1.RunRecord) {
	agent := cfg.Agent(old.GetRun().GetAgentId())
	ceiling := submit.AgentBudget(agent)
	held := old.GetSpec().GetRights()
	if old.GetRun().GetParentRunId() == "" && held.GetBudget() == nil {
		// Only a caller has asked for this run's limits, and a caller may go above brood's defaults.
		asked := held.GetAskedBudget()
		ceiling.MaxRuns = higher(ceiling.GetMaxRuns(), asked.GetMaxRuns())
		ceiling.MaxTokens = higher(ceiling.GetMaxTokens(), asked.GetMaxTokens())
		ceiling.MaxCostUsd = higher(ceiling.GetMaxCostUsd(), asked.GetMaxCostUsd())
		ceiling = rights.TighterBudget(ceiling, submit.Ceiling(agent))
	}
	ceiling = rights.TighterBudget(ceiling, held.GetBudget())
	submit.StartTree(submission, rights.TighterBudget(ceiling, old.GetRun().GetBudget()), trace.SpanContext{})
}

// higher raises a limit, of which zero is none, to what was asked.
func higher[N int32 | int64 | float64](limit, asked N) N {
	if limit == 0 {
		return 0
	}
	return max(limit, asked)
}

// SetTotal makes totalUSD the most that a retry and all its earlier tries may
// cost together. With zero it keeps the total of the run that it retries, if that
// had one, and otherwise has its budget afresh.
func SetTotal(cfg *config.Config, submission *busv1.Submit, old *storev1.RunRecord, totalUSD float64) error {
	if totalUSD < 0 || math.IsNaN(totalUSD) || math.IsInf(totalUSD, 0) {
		return refusal.New(refusal.Invalid, "maxCostUsd must be a number, and not negative")
	}
	if totalUSD == 0 && old.GetEarlierCostUsd() > 0 && old.GetCarried() != nil {
		totalUSD = old.GetRun().GetBudget().GetMaxCostUsd()
	}
	if totalUSD == 0 {
		return nil
	}
	spent := submission.GetEarlierCostUsd()
	if totalUSD <= spent {
		return refusal.New(refusal.Budget, "the run has cost $%.4f so far, so its total must be above that, not $%g",
			spent, totalUSD)
	}
	budget := cmp.Or(proto.CloneOf(submission.GetRun().GetBudget()), &broodv1.Budget{})
	budget.MaxCostUsd = totalUSD
	submission.Run.Budget = budget
	submission.Carried = &storev1.Amount{Usd: spent}
	limit := rights.AskedBudget(&broodv1.Budget{MaxCostUsd: totalUSD})
	for _, run := range append([]*busv1.Submit{submission}, submission.GetBelow()...) {
		run.Spec.Rights = rights.Narrow(run.GetSpec().GetRights(), limit)
		err := modelroute.CheckPrices(cfg, cfg.Agent(run.GetRun().GetAgentId()), run.GetSpec(), nil)
		if err != nil {
			return err
		}
	}
	return nil
}
