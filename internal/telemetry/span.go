package telemetry

import (
	"context"
	"encoding/binary"
	"hash/fnv"
	"log/slog"
	"math/rand/v2"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// NewTraceID returns the id for a new tree's trace.
func NewTraceID() (id trace.TraceID) {
	binary.BigEndian.PutUint64(id[:8], rand.Uint64())
	binary.BigEndian.PutUint64(id[8:], rand.Uint64()|1)
	return id
}

// RunSpan is the id of a run's invoke_agent span; none for no run.
func RunSpan(runID string) trace.SpanID { return TurnSpan(runID, 0) }

// TurnSpan is the id of the span of one attempt at a run.
func TurnSpan(runID string, attempt int32) (id trace.SpanID) {
	if runID != "" {
		hash := fnv.New64a()
		hash.Write([]byte(runID))
		binary.BigEndian.PutUint64(id[:], hash.Sum64()+uint64(attempt))
	}
	return id
}

// A FinishedSpan is a span that is exported once it is over.
type FinishedSpan struct {
	Name       string
	Run        *broodv1.Run
	ID, Parent trace.SpanID // a random ID if none is given
	Kind       trace.SpanKind
	Start, End time.Time
	Attributes []attribute.KeyValue
	Err        error  // must hold no text of a user's or a model's
	ErrType    string // one of a few fixed words for the kind of Err
}

// ToolError is the ErrType of any tool call that failed.
const ToolError = "tool_error"

// Export adds the span to its run's trace.
func (s FinishedSpan) Export() {
	t := tracer.Load()
	traceID, err := trace.TraceIDFromHex(s.Run.GetTraceId())
	if t == nil || err != nil {
		return
	}
	ctx := context.WithValue(context.Background(), chosenIDs{}, chosenIDs{traceID, s.ID})
	if s.Parent.IsValid() {
		parent := trace.NewSpanContext(trace.SpanContextConfig{TraceID: traceID, SpanID: s.Parent})
		ctx = trace.ContextWithSpanContext(ctx, parent)
	}
	if earliest := s.End.Add(-time.Microsecond); s.Start.After(earliest) {
		s.Start = earliest // Jaeger takes a span of no length for a broken one
	}
	_, span := (*t).Start(ctx, s.Name, trace.WithTimestamp(s.Start), trace.WithSpanKind(s.Kind),
		trace.WithAttributes(append(s.Attributes, attribute.String("brood.run.id", s.Run.GetId()))...))
	if s.Err != nil {
		span.SetStatus(codes.Error, s.Err.Error())
		span.SetAttributes(attribute.String("error.type", s.ErrType))
	}
	span.End(trace.WithTimestamp(s.End))
}

// chosenIDs gives a span the ids that its context carries.
type chosenIDs struct {
	trace trace.TraceID
	span  trace.SpanID
}

func (chosenIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	ids, _ := ctx.Value(chosenIDs{}).(chosenIDs)
	if !ids.span.IsValid() {
		binary.BigEndian.PutUint64(ids.span[:], rand.Uint64()|1)
	}
	return ids.trace, ids.span
}

func (g chosenIDs) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	_, id := g.NewIDs(ctx)
	return id
}

// UsageAttributes describe usage in the GenAI conventions, whose input tokens include the cached ones.
func UsageAttributes(u *broodv1.Usage) []attribute.KeyValue {
	input := u.GetInputTokens() + u.GetCacheReadTokens() + u.GetCacheWriteTokens()
	return []attribute.KeyValue{
		attribute.Int64("gen_ai.usage.input_tokens", input),
		attribute.Int64("gen_ai.usage.output_tokens", u.GetOutputTokens()),
		attribute.Int64("gen_ai.usage.cache_read.input_tokens", u.GetCacheReadTokens()),
		attribute.Int64("gen_ai.usage.cache_creation.input_tokens", u.GetCacheWriteTokens()),
		attribute.Float64("brood.cost_usd", u.GetCostUsd()),
		attribute.Float64("brood.estimated_cost_usd", u.GetEstimatedCostUsd()),
		attribute.Int("brood.unpriced_calls", int(u.GetUnpricedCalls())),
	}
}

// ForRun adds a run's ids to a logger.
func ForRun(log *slog.Logger, run *broodv1.Run) *slog.Logger {
	return log.With("run_id", run.GetId(), "trace_id", run.GetTraceId())
}
