package scheduler

import (
	"context"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/telemetry"
	"github.com/brood-agents/brood/services/scheduler/core"
)

type load = broodv1.GetLanesResponse

// metrics are the scheduler's instruments.
type metrics struct {
	*telemetry.Instruments
	load  atomic.Pointer[load] // nil on a standby
	usage *usageGauges

	takeovers, runs, lostTurns, tokens, deliveries metric.Int64Counter
	cost, estimatedCost                            metric.Float64Counter
	queueWait                                      metric.Float64Histogram
}

func newMetrics() (*metrics, error) {
	m := &metrics{Instruments: telemetry.NewInstruments()}
	m.usage = newUsageGauges(m.Instruments)
	m.takeovers = m.Counter("brood.leader.changes", "Times this scheduler began to lead, reloads included")
	m.runs = m.Counter("brood.runs.ended", "Runs that ended, by agent and state")
	m.lostTurns = m.Counter("brood.turns.lost", "Turns taken back from a worker")
	m.tokens = m.Counter("brood.tokens", "Tokens used, by agent, model and kind")
	m.deliveries = m.Counter("brood.deliveries", "Deliveries that were made or given up, by state")
	m.cost = m.FloatCounter("brood.cost.usd", "Dollars spent, by agent and model")
	m.estimatedCost = m.FloatCounter("brood.cost.estimated.usd", "The part of the dollars spent that is an estimate")
	m.queueWait = m.Seconds("brood.queue.wait", "Time from being ready to being given to a worker, by lane")

	m.total("brood.leader", "1 on the scheduler that leads", func(*load) int32 { return 1 })
	m.total("brood.workers", "Workers that the leader hears", func(l *load) int32 { return int32(len(l.GetWorkers())) })
	m.total("brood.runs.live", "Runs that have not ended", (*load).GetLiveRuns)
	m.total("brood.deliveries.pending", "Deliveries still being tried", (*load).GetPendingDeliveries)
	m.perLane("brood.lane.width", "Turns that may run at once", (*broodv1.LaneLoad).GetWidth)
	m.perLane("brood.lane.running", "Turns that hold a slot", (*broodv1.LaneLoad).GetRunning)
	m.perLane("brood.lane.queued", "Turns that wait for a slot", (*broodv1.LaneLoad).GetQueued)
	m.perGate("brood.gate.state", "1 open, 2 paced, 3 closed, 4 key refused",
		func(g *broodv1.Gate) int64 { return int64(g.GetState()) })
	m.perGate("brood.gate.waiting", "Runs that wait for a provider",
		func(g *broodv1.Gate) int64 { return int64(g.GetWaiting()) })
	m.perGate("brood.gate.running", "Model calls in flight",
		func(g *broodv1.Gate) int64 { return int64(g.GetRunning()) })
	m.perGate("brood.gate.until", "When a closed gate next lets a call through, in Unix seconds",
		func(g *broodv1.Gate) int64 { return g.GetUntil().GetSeconds() })

	// These show as 0, and not as missing, until they first rise.
	ctx := context.Background()
	m.takeovers.Add(ctx, 0)
	m.lostTurns.Add(ctx, 0)
	for _, state := range []broodv1.DeliveryState{
		broodv1.DeliveryState_DELIVERY_STATE_DELIVERED,
		broodv1.DeliveryState_DELIVERY_STATE_EXPIRY,
		broodv1.DeliveryState_DELIVERY_STATE_RETRY_LIMIT,
	} {
		m.deliveries.Add(ctx, 0, metric.WithAttributes(stateLabel(record.Word(state))))
	}
	return m, m.Err()
}

func stateLabel(word string) attribute.KeyValue { return attribute.String("state", word) }

func laneLabel(lane broodv1.Lane) attribute.KeyValue {
	return attribute.String("lane", record.Word(lane))
}

func (m *metrics) total(name, help string, value func(*load) int32) {
	m.Gauge(name, help, func(to metric.Int64Observer) {
		if now := m.load.Load(); now != nil {
			to.Observe(int64(value(now)))
		}
	})
}

func (m *metrics) perLane(name, help string, value func(*broodv1.LaneLoad) int32) {
	m.Gauge(name, help, func(to metric.Int64Observer) {
		for _, lane := range m.load.Load().GetLanes() {
			to.Observe(int64(value(lane)), metric.WithAttributes(laneLabel(lane.GetLane())))
		}
	})
}

func (m *metrics) perGate(name, help string, value func(*broodv1.Gate) int64) {
	m.Gauge(name, help, func(to metric.Int64Observer) {
		for _, gate := range m.load.Load().GetGates() {
			model := attribute.String("model", gate.GetModel())
			key := attribute.String("key", gate.GetKeyId())
			to.Observe(value(gate), metric.WithAttributes(model, key))
		}
	})
}

func (m *metrics) measure(ctx context.Context, out *core.Output) {
	for _, span := range out.Spans {
		run := span.Record.GetRun()
		switch {
		case span.Lost:
			m.lostTurns.Add(ctx, 1)
		case span.Kind == core.SpanQueue:
			waited := out.Time.Sub(span.Start)
			m.queueWait.Record(ctx, waited.Seconds(), metric.WithAttributes(laneLabel(run.GetLane())))
		case span.Kind == core.SpanRun:
			agent := attribute.String("agent", run.GetAgentId())
			m.runs.Add(ctx, 1, metric.WithAttributes(agent, stateLabel(record.Word(run.GetState()))))
		}
	}
	for key, usage := range out.Spend {
		m.measureUsage(ctx, key, usage)
	}
	for _, rec := range out.Deliveries {
		if state := rec.GetDelivery().GetState(); state != broodv1.DeliveryState_DELIVERY_STATE_PENDING {
			m.deliveries.Add(ctx, 1, metric.WithAttributes(stateLabel(record.Word(state))))
		}
	}
}

func (m *metrics) measureUsage(ctx context.Context, key core.SpendKey, usage *broodv1.Usage) {
	agent := attribute.String("agent", key.Agent)
	model := attribute.String("model", key.Model)
	m.cost.Add(ctx, usage.GetCostUsd(), metric.WithAttributes(agent, model))
	m.estimatedCost.Add(ctx, usage.GetEstimatedCostUsd(), metric.WithAttributes(agent, model))
	byKind := tokensByKind(
		usage.GetInputTokens(), usage.GetOutputTokens(), usage.GetCacheReadTokens(), usage.GetCacheWriteTokens())
	for kind, count := range byKind {
		m.tokens.Add(ctx, count, metric.WithAttributes(agent, model, attribute.String("kind", kind)))
	}
}

// tokensByKind keys the counts by the values of the label "kind".
func tokensByKind(input, output, cacheRead, cacheWrite int64) map[string]int64 {
	return map[string]int64{"input": input, "output": output, "cache_read": cacheRead, "cache_write": cacheWrite}
}
