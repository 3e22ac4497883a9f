package tools

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/modelroute"
	"github.com/brood-agents/brood/internal/record"
)

// What an item is taken to use, in tokens, beyond its task and its own text.
const (
	itemPromptTokens = 200
	itemReplyTokens  = 100
	itemToolTokens   = 500  // to describe its tools, if it has any
	mediaTokens      = 1500 // of an image or a PDF
	// leastCachedTokens is the shortest prompt that providers cache.
	leastCachedTokens = 1024
)

// checkMapBudget refuses a map that some budget above it cannot pay for. The scheduler would stop it too, but
// only once that budget was spent. It also decides whether the items count as runs: brood's default for maxRuns
// guards against a model that spawns without end, which a list does not do. A limit that somebody has set holds.
func (e *Env) checkMapBudget(ctx context.Context, plan *storev1.Map, inputs []*storev1.MapInput) error {
	above, err := e.runsAbove(ctx)
	if err != nil {
		return e.storeError(err)
	}
	limitsRuns := func(rec *storev1.RunRecord) bool {
		agent := e.Config.Agent(rec.GetRun().GetAgentId())
		return agent != nil && agent.WrittenBudget.MaxRuns > 0
	}
	plan.Uncounted = e.Rights().GetAskedBudget().GetMaxRuns() == 0 && !slices.ContainsFunc(above, limitsRuns)
	runs := 1
	if !plan.GetUncounted() {
		runs += len(inputs)
	}
	need := e.estimateMap(plan, inputs)
	shortage, err := e.shortageToday(ctx, plan, above, need.GetUsd())
	if err != nil {
		return e.storeError(err)
	}
	for _, rec := range above {
		shortage = cmp.Or(shortageOf(rec, runs, need), shortage)
	}
	if shortage != "" {
		return fmt.Errorf("the map of %d items was not started: %s, or map fewer items", len(inputs), shortage)
	}
	return nil
}

// runsAbove returns the run itself and all up to its root.
func (e *Env) runsAbove(ctx context.Context) ([]*storev1.RunRecord, error) {
	above := []*storev1.RunRecord{e.Record}
	for id := e.Record.GetRun().GetParentRunId(); id != ""; {
		rec, err := e.DB.Run(ctx, id)
		if err != nil {
			return nil, err
		}
		above = append(above, rec)
		id = rec.GetRun().GetParentRunId()
	}
	return above, nil
}

// estimateMap guesses low, so that it refuses only what has little hope. What an ACP agent costs is not known.
func (e *Env) estimateMap(plan *storev1.Map, inputs []*storev1.MapInput) *storev1.Amount {
	need := &storev1.Amount{}
	agent, spec := e.Config.Agent(plan.GetItemAgentId()), plan.GetItemSpec()
	if remote := agent.Remote; remote != nil && remote.CostUSD != nil {
		need.Usd = *remote.CostUSD * float64(len(inputs))
	}
	refs := modelroute.Models(agent, spec, nil)
	if spec.GetRuntime() != storev1.Runtime_RUNTIME_UNSPECIFIED || len(refs) == 0 {
		return need
	}
	model, err := e.Config.Model(agent, refs[0])
	if err != nil {
		return need // the first items will say what is wrong
	}
	shared := itemPromptTokens + record.TokensIn(len(spec.GetInstructions())+len(spec.GetOutputSchema()))
	if spec.GetToolChoice() == nil {
		shared += itemToolTokens
	}
	for _, input := range inputs {
		usage := &broodv1.Usage{InputTokens: record.TokensIn(len(input.GetText())), OutputTokens: itemReplyTokens}
		prompts := shared
		if input.GetUnread() {
			prompts *= 2
			usage.InputTokens = max(record.TokensIn(min(int(input.GetUnreadBytes()), maxGivenFile)), mediaTokens)
		}
		if shared >= leastCachedTokens && modelroute.CachesPrompts(model) {
			usage.CacheReadTokens = prompts
		} else {
			usage.InputTokens += prompts
		}
		model.Charge(usage)
		need.Tokens += record.UncachedTokens(usage)
		need.Usd += usage.GetCostUsd()
	}
	return need
}

// shortageOf says what a run's own budget lacks, if anything.
func shortageOf(rec *storev1.RunRecord, runs int, need *storev1.Amount) string {
	run := rec.GetRun()
	budget := run.GetBudget()
	usedRuns := record.CountedRuns(rec)
	usedTokens := record.UncachedTokens(run.GetTreeUsage()) + rec.GetCarried().GetTokens()
	usedUSD := run.GetTreeUsage().GetCostUsd() + rec.GetCarried().GetUsd()
	where := "in the request or the agent's config"
	if run.GetParentRunId() != "" {
		where = "in the spawn of run " + record.ShortID(run.GetId())
	}
	if limit := int(budget.GetMaxRuns()); limit > 0 && usedRuns+runs > limit {
		return fmt.Sprintf("it needs %d runs, and %d are left. Raise budget.maxRuns to %d or more %s",
			runs, limit-usedRuns, usedRuns+runs, where)
	}
	if limit := budget.GetMaxCostUsd(); limit > 0 && usedUSD+need.GetUsd() > limit {
		return fmt.Sprintf("it needs about $%.4f or more, and $%.4f is left. Raise budget.maxCostUsd well above %g %s",
			need.GetUsd(), max(limit-usedUSD, 0), wholeCents(usedUSD+need.GetUsd()), where)
	}
	if limit := budget.GetMaxTokens(); limit > 0 && usedTokens+need.GetTokens() > limit {
		return fmt.Sprintf("it needs about %d tokens or more, and %d are left. Raise budget.maxTokens well above %d %s",
			need.GetTokens(), max(limit-usedTokens, 0), usedTokens+need.GetTokens(), where)
	}
	return ""
}

func wholeCents(usd float64) float64 { return math.Ceil(usd*100) / 100 }

// shortageToday says which daily budget cannot pay for a map, if any.
func (e *Env) shortageToday(
	ctx context.Context, plan *storev1.Map, above []*storev1.RunRecord, usd float64,
) (string, error) {
	budgets := slices.Clone(e.Rights().GetDailyBudgets())
	agentIDs := []string{plan.GetItemAgentId()}
	for _, rec := range above {
		agentIDs = append(agentIDs, rec.GetRun().GetAgentId())
	}
	for _, id := range agentIDs {
		if agent := e.Config.Agent(id); agent != nil && agent.Budget.DailyCostUSD > 0 {
			budget := &storev1.DailyBudget{Account: id, Owner: "agent " + id + "'s", Usd: agent.Budget.DailyCostUSD}
			budgets = append(budgets, budget)
		}
	}
	if len(budgets) == 0 {
		return "", nil
	}
	spent, err := e.DB.SpentToday(ctx, time.Now())
	for _, budget := range budgets {
		if left := budget.GetUsd() - spent[budget.GetAccount()]; usd > left {
			const format = "it needs about $%.4f or more, and $%.4f is left of %s daily budget. Raise its dailyCostUsd"
			return fmt.Sprintf(format, usd, max(left, 0), budget.GetOwner()), err
		}
	}
	return "", err
}
