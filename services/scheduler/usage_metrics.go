package scheduler

import (
	"context"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/store/column"
	"github.com/brood-agents/brood/internal/telemetry"
)

const (
	usageInterval    = 10 * time.Second
	maxUsageInterval = 5 * time.Minute
	// usageRestFactor is how many times as long as a reading took the next one waits, to spare a large database.
	usageRestFactor = 100
)

// usagePeriods are keyed by how `brood usage --since` names them.
var usagePeriods = map[string]time.Duration{
	"1h":  time.Hour,
	"24h": 24 * time.Hour,
	"7d":  7 * 24 * time.Hour,
	"30d": 30 * 24 * time.Hour,
}

// A usageSum is what one agent has used of one model in one of usagePeriods.
type usageSum struct {
	queries.UsageByAgentAndModelRow
	period string
}

// usageGauges show what `brood usage` does, and read it from the same tables. Counters cannot agree with that:
// a process takes its last counts with it, and Prometheus estimates their rise at both ends of a range.
type usageGauges struct {
	sums atomic.Pointer[[]usageSum] // nil on a standby
}

func newUsageGauges(m *telemetry.Instruments) *usageGauges {
	g := &usageGauges{}
	m.Amount("brood.usage.cost.usd", "Dollars spent, by period, agent and model", func(to metric.Float64Observer) {
		for _, sum := range g.current() {
			to.Observe(sum.CostUsd, sum.labels())
		}
	})
	m.Amount("brood.usage.calls", "Model calls, by period, agent and model", func(to metric.Float64Observer) {
		for _, sum := range g.current() {
			to.Observe(float64(sum.ModelCalls), sum.labels())
		}
	})
	m.Amount("brood.usage.tokens", "Tokens used, by period, agent, model and kind", func(to metric.Float64Observer) {
		for _, sum := range g.current() {
			byKind := tokensByKind(sum.InputTokens, sum.OutputTokens, sum.CacheReadTokens, sum.CacheWriteTokens)
			for kind, count := range byKind {
				to.Observe(float64(count), sum.labels(), metric.WithAttributes(attribute.String("kind", kind)))
			}
		}
	})
	return g
}

func (g *usageGauges) current() []usageSum {
	sums := g.sums.Load()
	if sums == nil {
		return nil
	}
	return *sums
}

func (s usageSum) labels() metric.ObserveOption {
	return metric.WithAttributes(
		attribute.String("since", s.period),
		attribute.String("agent", s.AgentID),
		attribute.String("model", s.Model),
	)
}

// followUsage keeps the gauges up to date while this scheduler leads.
func (l *leader) followUsage(ctx context.Context) {
	gauges := l.observer.usage
	defer gauges.sums.Store(nil)
	for {
		start := time.Now()
		sums, err := readUsage(ctx, l.DB, start)
		rest := usageInterval
		if err == nil {
			gauges.sums.Store(&sums)
			rest = max(rest, usageRestFactor*time.Since(start))
		} else if ctx.Err() == nil {
			l.Log.Warn("cannot read the usage for the metrics", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(rest, maxUsageInterval)):
		}
	}
}

func readUsage(ctx context.Context, db *store.Store, now time.Time) ([]usageSum, error) {
	var sums []usageSum
	for period, length := range usagePeriods {
		since := now.Add(-length).Truncate(time.Hour)
		rows, err := db.Queries.UsageByAgentAndModel(ctx, column.Time(since))
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			sums = append(sums, usageSum{UsageByAgentAndModelRow: row, period: period})
		}
	}
	return sums, nil
}
