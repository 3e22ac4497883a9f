package scheduler

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/telemetry"
	"github.com/brood-agents/brood/services/scheduler/core"
)

// An observer turns committed batches into metrics, spans and log lines.
type observer struct {
	log  *slog.Logger
	load atomic.Pointer[broodv1.GetLanesResponse] // nil on a standby

	gatesInTrouble map[string]bool // by id

	takeovers, runs, lostTurns, tokens, deliveries metric.Int64Counter
	cost, estimatedCost                            metric.Float64Counter
	queueWait                                      metric.Float64Histogram
}

func newObserver(log *slog.Logger) (*observer, error) {
	o, m := &observer{log: log, gatesInTrouble: map[string]bool{}}, telemetry.NewInstruments()
	o.takeovers = m.Counter("brood.leader.changes", "Times this scheduler began to lead, reloads included")
	o.runs = m.Counter("brood.runs.ended", "Runs that ended, by agent and state")
	o.lostTurns = m.Counter("brood.turns.lost", "Turns taken back from a worker")
	o.tokens = m.Counter("brood.tokens", "Tokens used, by agent, model and kind")
	o.deliveries = m.Counter("brood.deliveries", "Deliveries that were made or given up, by state")
	o.cost = m.FloatCounter("brood.cost.usd", "Dollars spent, by agent and model")
	o.estimatedCost = m.FloatCounter("brood.cost.estimated.usd", "The part of the dollars spent that is an estimate")
	o.queueWait = m.Seconds("brood.queue.wait", "Time from being ready to being given to a worker, by lane")

	gauge := func(name, help string, read func(*broodv1.GetLanesResponse, metric.Int64Observer)) {
		m.Gauge(name, help, func(to metric.Int64Observer) {
			if load := o.load.Load(); load != nil {
				read(load, to)
			}
		})
	}
	total := func(name, help string, value func(*broodv1.GetLanesResponse) int32) {
		gauge(name, help, func(load *broodv1.GetLanesResponse, to metric.Int64Observer) { to.Observe(int64(value(load))) })
	}
	perLane := func(name, help string, value func(*broodv1.LaneLoad) int32) {
		gauge(name, help, func(load *broodv1.GetLanesResponse, to metric.Int64Observer) {
			for _, lane := range load.GetLanes() {
				to.Observe(int64(value(lane)), metric.WithAttributes(attribute.String("lane", record.Word(lane.GetLane()))))
			}
		})
	}
	total("brood.leader", "1 on the scheduler that leads", func(*broodv1.GetLanesResponse) int32 { return 1 })
	total("brood.workers", "Workers that the leader hears", func(l *broodv1.GetLanesResponse) int32 { return int32(len(l.GetWorkers())) })
	total("brood.runs.live", "Runs that have not ended", (*broodv1.GetLanesResponse).GetLiveRuns)
	total("brood.deliveries.pending", "Deliveries still being tried", (*broodv1.GetLanesResponse).GetPendingDeliveries)
	perLane("brood.lane.width", "Turns that may run at once", (*broodv1.LaneLoad).GetWidth)
	perLane("brood.lane.running", "Turns that hold a slot", (*broodv1.LaneLoad).GetRunning)
	perLane("brood.lane.queued", "Turns that wait for a slot", (*broodv1.LaneLoad).GetQueued)
	perGate := func(name, help string, value func(*broodv1.Gate) int64) {
		gauge(name, help, func(load *broodv1.GetLanesResponse, to metric.Int64Observer) {
			for _, gate := range load.GetGates() {
				model, key := attribute.String("model", gate.GetModel()), attribute.String("key", gate.GetKeyId())
				to.Observe(value(gate), metric.WithAttributes(model, key))
			}
		})
	}
	perGate("brood.gate.state", "1 open, 2 paced, 3 closed, 4 key refused", func(g *broodv1.Gate) int64 { return int64(g.GetState()) })
	perGate("brood.gate.waiting", "Runs that wait for a provider", func(g *broodv1.Gate) int64 { return int64(g.GetWaiting()) })
	perGate("brood.gate.running", "Model calls in flight", func(g *broodv1.Gate) int64 { return int64(g.GetRunning()) })
	perGate("brood.gate.until", "When a closed gate next lets a call through, in Unix seconds",
		func(g *broodv1.Gate) int64 { return g.GetUntil().GetSeconds() })
	// A counter must start at 0 for its first rise to show.
	o.takeovers.Add(context.Background(), 0)
	o.lostTurns.Add(context.Background(), 0)
	for state := broodv1.DeliveryState_DELIVERY_STATE_DELIVERED; state <= broodv1.DeliveryState_DELIVERY_STATE_RETRY_LIMIT; state++ {
		o.deliveries.Add(context.Background(), 0, metric.WithAttributes(attribute.String("state", record.Word(state))))
	}
	return o, m.Err()
}

func (o *observer) observe(ctx context.Context, out *core.Output, c *core.Core) {
	for _, span := range out.Spans {
		o.logSpan(ctx, span)
		if telemetry.Tracing() {
			traceSpan(span, out.Time)
		}
	}
	o.logGates(out.Gates)
	for _, rec := range out.Deliveries {
		if d := rec.GetDelivery(); d.GetState() > broodv1.DeliveryState_DELIVERY_STATE_DELIVERED {
			o.log.Warn("gave up a delivery", "delivery", d.GetId(), "to", d.GetDestination(), "why", record.Word(d.GetState()), "error", d.GetLastError())
		}
	}
	if telemetry.Measuring() {
		o.load.Store(c.Load())
		o.measure(ctx, out)
	}
}

// logGates says once when a provider's trouble begins, and once when it is over.
func (o *observer) logGates(changed []*storev1.GateRecord) {
	for _, gate := range changed {
		inTrouble := gate.GetTroubleSince() != nil
		switch {
		case inTrouble == o.gatesInTrouble[gate.GetId()]:
		case inTrouble:
			o.gatesInTrouble[gate.GetId()] = true
			o.log.Warn("calls wait for a provider", "model", gate.GetModel(), "key", gate.GetKeyId(), "error", gate.GetError())
		default:
			delete(o.gatesInTrouble, gate.GetId())
			o.log.Info("a provider answers again", "model", gate.GetModel(), "key", gate.GetKeyId())
		}
	}
}

func (o *observer) logSpan(ctx context.Context, span core.Span) {
	run := span.Record.GetRun()
	switch {
	case span.Lost:
		telemetry.ForRun(o.log, run).Warn("took a turn back from its worker", "attempt", span.Attempt)
	case span.Kind != core.SpanRun:
	case run.GetState() == record.Error || run.GetState() == record.Timeout:
		telemetry.ForRun(o.log, run).Warn("run failed", "reason", record.Word(run.GetEndReason()), "error", run.GetError())
	case o.log.Enabled(ctx, slog.LevelDebug):
		telemetry.ForRun(o.log, run).Debug("run ended", "state", record.Word(run.GetState()))
	}
}

func (o *observer) measure(ctx context.Context, out *core.Output) {
	for _, span := range out.Spans {
		run := span.Record.GetRun()
		switch {
		case span.Lost:
			o.lostTurns.Add(ctx, 1)
		case span.Kind == core.SpanQueue:
			o.queueWait.Record(ctx, out.Time.Sub(span.Start).Seconds(), metric.WithAttributes(attribute.String("lane", record.Word(run.GetLane()))))
		case span.Kind == core.SpanRun:
			o.runs.Add(ctx, 1, metric.WithAttributes(attribute.String("agent", run.GetAgentId()), attribute.String("state", record.Word(run.GetState()))))
		}
	}
	for key, u := range out.Spend {
		agent, model := attribute.String("agent", key.Agent), attribute.String("model", key.Model)
		o.cost.Add(ctx, u.GetCostUsd(), metric.WithAttributes(agent, model))
		o.estimatedCost.Add(ctx, u.GetEstimatedCostUsd(), metric.WithAttributes(agent, model))
		for kind, count := range map[string]int64{
			"input": u.GetInputTokens(), "output": u.GetOutputTokens(), "cache_read": u.GetCacheReadTokens(), "cache_write": u.GetCacheWriteTokens(),
		} {
			o.tokens.Add(ctx, count, metric.WithAttributes(agent, model, attribute.String("kind", kind)))
		}
	}
	for _, rec := range out.Deliveries {
		if state := rec.GetDelivery().GetState(); state != broodv1.DeliveryState_DELIVERY_STATE_PENDING {
			o.deliveries.Add(ctx, 1, metric.WithAttributes(attribute.String("state", record.Word(state))))
		}
	}
}

// traceSpan exports a span once it is over. The scheduler does it for turns
// too, so a worker that dies leaves no hole in the trace.
func traceSpan(span core.Span, end time.Time) {
	run := span.Record.GetRun()
	past := telemetry.FinishedSpan{Run: run, Parent: telemetry.RunSpan(run.GetId()), Start: span.Start, End: end}
	switch span.Kind {
	case core.SpanQueue:
		past.Name, past.Attributes = "queue", []attribute.KeyValue{attribute.String("brood.lane", record.Word(run.GetLane()))}
	case core.SpanTurn:
		past.Name, past.ID = "turn", telemetry.TurnSpan(run.GetId(), span.Attempt)
		past.Attributes = []attribute.KeyValue{attribute.Int("brood.attempt", int(span.Attempt))}
		if span.Lost {
			past.Err = errors.New("the worker was lost")
		}
	case core.SpanAnnounce:
		past.Name, past.Attributes = "announce", []attribute.KeyValue{attribute.String("brood.announce.id", record.AnnounceID(run))}
	case core.SpanRun:
		past.Name, past.ID, past.Parent = "invoke_agent "+run.GetAgentId(), past.Parent, telemetry.RunSpan(run.GetParentRunId())
		if run.GetParentRunId() == "" {
			copy(past.Parent[:], span.Record.GetSpec().GetParentSpanId())
		}
		past.Attributes = append(telemetry.UsageAttributes(run.GetUsage()),
			attribute.String("gen_ai.operation.name", "invoke_agent"), attribute.String("gen_ai.agent.id", run.GetAgentId()),
			attribute.String("gen_ai.conversation.id", run.GetSessionKey()), attribute.String("brood.run.label", run.GetLabel()),
			attribute.String("brood.run.state", record.Word(run.GetState())), attribute.Int("brood.run.depth", int(run.GetDepth())),
			attribute.Bool("brood.run.root", run.GetParentRunId() == ""), attribute.Float64("brood.tree.cost_usd", run.GetTreeUsage().GetCostUsd()))
		if run.GetState() != record.OK {
			past.Err = errors.New(record.Word(run.GetEndReason()))
		}
	}
	past.Export()
}
