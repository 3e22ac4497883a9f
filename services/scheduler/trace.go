package scheduler

import (
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/telemetry"
	"github.com/brood-agents/brood/services/scheduler/core"
)

// traceSpan exports a span once it is over. The scheduler does it for turns
// too, so a worker that dies leaves no hole in the trace.
func traceSpan(cfg *config.Config, span core.Span, end time.Time) {
	run := span.Record.GetRun()
	finished := telemetry.FinishedSpan{Run: run, Parent: telemetry.RunSpan(run.GetId()), Start: span.Start, End: end}
	switch span.Kind {
	case core.SpanQueue:
		finished.Name = "queue"
		finished.Attributes = []attribute.KeyValue{attribute.String("brood.lane", record.Word(run.GetLane()))}
	case core.SpanTurn:
		finished.Name = "turn"
		finished.ID = telemetry.TurnSpan(run.GetId(), span.Attempt)
		finished.Attributes = []attribute.KeyValue{attribute.Int("brood.attempt", int(span.Attempt))}
		if span.Lost {
			finished.Err = errors.New("the worker was lost")
			finished.ErrType = "worker_lost"
		}
	case core.SpanAnnounce:
		finished.Name = "announce"
		finished.Attributes = []attribute.KeyValue{attribute.String("brood.announce.id", record.AnnounceID(run))}
	case core.SpanRun:
		finished.Name = "invoke_agent " + run.GetAgentId()
		finished.ID = telemetry.RunSpan(run.GetId())
		finished.Parent = telemetry.RunSpan(run.GetParentRunId())
		if run.GetParentRunId() == "" {
			copy(finished.Parent[:], span.Record.GetSpec().GetParentSpanId())
		}
		finished.Attributes = runAttributes(cfg, run)
		if run.GetState() != record.OK {
			finished.ErrType = record.Word(run.GetEndReason())
			finished.Err = errors.New(finished.ErrType)
		}
	}
	finished.Export()
}

func runAttributes(cfg *config.Config, run *broodv1.Run) []attribute.KeyValue {
	name := run.GetAgentId()
	agent := cfg.Agent(run.GetAgentId())
	if agent != nil && agent.Name != "" {
		name = agent.Name
	}
	return append(telemetry.UsageAttributes(run.GetUsage()),
		attribute.String("gen_ai.operation.name", "invoke_agent"),
		attribute.String("gen_ai.agent.id", run.GetAgentId()),
		attribute.String("gen_ai.agent.name", name),
		attribute.String("gen_ai.conversation.id", run.GetSessionKey()),
		attribute.String("brood.run.label", run.GetLabel()),
		attribute.String("brood.run.state", record.Word(run.GetState())),
		attribute.Int("brood.run.depth", int(run.GetDepth())),
		attribute.Bool("brood.run.root", run.GetParentRunId() == ""),
		attribute.Float64("brood.tree.cost_usd", run.GetTreeUsage().GetCostUsd()),
	)
}
