package ledger

import (
	"context"
	"maps"
	"slices"
	"time"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/store/column"
)

// maxNameBytes bounds the copies of names that a model chooses.
const maxNameBytes = 200

func (w *writer) modelCalls(ctx context.Context) error {
	if len(w.ModelCalls) == 0 {
		return nil
	}
	p := queries.AddModelCallsParams{EndedAt: column.Time(w.Time)}
	for _, call := range w.ModelCalls {
		run, owner := call.Run.GetRun(), call.Run.GetSpec().GetRights()
		p.RunIds = append(p.RunIds, column.UUID(run.GetId()))
		p.UserIds = append(p.UserIds, column.UUID(owner.GetUserId()))
		p.StartedAt = append(p.StartedAt, column.Timestamp(call.StartedAt))
		p.FirstTokenAt = append(p.FirstTokenAt, column.Timestamp(call.FirstTokenAt))
		p.InputTokens = append(p.InputTokens, call.Usage.GetInputTokens())
		p.OutputTokens = append(p.OutputTokens, call.Usage.GetOutputTokens())
		p.CacheReadTokens = append(p.CacheReadTokens, call.Usage.GetCacheReadTokens())
		p.CacheWriteTokens = append(p.CacheWriteTokens, call.Usage.GetCacheWriteTokens())
		p.CostUsd = append(p.CostUsd, call.Usage.GetCostUsd())
		p.EstimatedUsd = append(p.EstimatedUsd, call.Usage.GetEstimatedCostUsd())
		p.Numbers = append(p.Numbers, call.Number)
		p.Projects = append(p.Projects, owner.GetProject())
		p.AgentIds = append(p.AgentIds, run.GetAgentId())
		p.Models = append(p.Models, column.Text(call.Model))
		p.Outcomes = append(p.Outcomes, record.Word(call.Outcome))
		p.Errors = append(p.Errors, column.Error(call.Error))
		p.CacheSavedUsd = append(p.CacheSavedUsd, call.Usage.GetCacheSavedUsd())
		p.CacheMisses = append(p.CacheMisses, record.Word(call.CacheMiss))
		p.KeepAlives = append(p.KeepAlives, call.IsKeepAlive)
		p.Unpriced = append(p.Unpriced, call.Usage.GetUnpricedCalls() > 0)
		p.Requests = append(p.Requests, call.Request)
	}
	return w.queries.AddModelCalls(ctx, p)
}

func (w *writer) toolCalls(ctx context.Context) error {
	if len(w.Calls) == 0 {
		return nil
	}
	p := queries.AddToolCallsParams{EndedAt: column.Time(w.Time)}
	for _, closed := range w.Calls {
		run, owner := closed.Run.GetRun(), closed.Run.GetSpec().GetRights()
		p.RunIds = append(p.RunIds, column.UUID(run.GetId()))
		p.UserIds = append(p.UserIds, column.UUID(owner.GetUserId()))
		p.Failed = append(p.Failed, closed.Failed)
		p.Projects = append(p.Projects, owner.GetProject())
		p.AgentIds = append(p.AgentIds, run.GetAgentId())
		p.CallIds = append(p.CallIds, column.Text(record.Clip(closed.Call.GetId(), maxNameBytes)))
		p.Tools = append(p.Tools, column.Text(record.Clip(closed.Call.GetTool(), maxNameBytes)))
	}
	return w.queries.AddToolCalls(ctx, p)
}

func (w *writer) usage(ctx context.Context) error {
	if len(w.Spend) == 0 {
		return nil
	}
	p := queries.AddUsageParams{Hour: column.Time(w.Time.Truncate(time.Hour))}
	for key, usage := range w.Spend {
		p.Projects = append(p.Projects, key.Project)
		p.UserIds = append(p.UserIds, column.UUID(key.UserID))
		p.AgentIds = append(p.AgentIds, key.Agent)
		p.Models = append(p.Models, column.Text(key.Model))
		p.Channels = append(p.Channels, column.Text(key.Source))
		p.InputTokens = append(p.InputTokens, usage.GetInputTokens())
		p.OutputTokens = append(p.OutputTokens, usage.GetOutputTokens())
		p.CacheReadTokens = append(p.CacheReadTokens, usage.GetCacheReadTokens())
		p.CacheWriteTokens = append(p.CacheWriteTokens, usage.GetCacheWriteTokens())
		p.CostUsd = append(p.CostUsd, usage.GetCostUsd())
		p.EstimatedUsd = append(p.EstimatedUsd, usage.GetEstimatedCostUsd())
		p.ModelCalls = append(p.ModelCalls, usage.GetModelCalls())
		p.UnpricedCalls = append(p.UnpricedCalls, usage.GetUnpricedCalls())
		p.CacheSavedUsd = append(p.CacheSavedUsd, usage.GetCacheSavedUsd())
	}
	return w.queries.AddUsage(ctx, p)
}

func (w *writer) dailySpend(ctx context.Context) error {
	if len(w.DailySpend) == 0 {
		return nil
	}
	accounts := slices.Collect(maps.Keys(w.DailySpend))
	dollars := column.Of(accounts, func(account string) float64 { return w.DailySpend[account] })
	return w.queries.AddDailySpend(ctx, column.Day(w.Time), accounts, dollars)
}

func (w *writer) gates(ctx context.Context) error {
	if len(w.Gates) == 0 {
		return nil
	}
	records := column.Of(w.Gates, func(gate *storev1.GateRecord) []byte { return w.encode(gate) })
	return w.queries.PutGates(ctx, column.Of(w.Gates, (*storev1.GateRecord).GetId), records)
}
