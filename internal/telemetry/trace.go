// Package telemetry sets up OpenTelemetry, and ties spans to runs.
//
// A tree's trace outlives any process, so no context is handed along: a run
// stores its trace id, and the ids of its spans follow from its own.
package telemetry

import (
	"cmp"
	"context"
	"encoding/binary"
	"hash/fnv"
	"log/slog"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

const scope = "brood"

var tracer atomic.Pointer[trace.Tracer]

// Tracing reports whether spans are exported.
func Tracing() bool { return tracer.Load() != nil }

func otlpSetting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

func describe(ctx context.Context, service string) (*resource.Resource, error) {
	return resource.New(ctx, resource.WithAttributes(attribute.String("service.name", service)), resource.WithHost(), resource.WithFromEnv())
}

// StartTracing exports spans if the standard variables name an OTLP endpoint. stop flushes them.
func StartTracing(ctx context.Context, service string, log *slog.Logger) (stop func(), err error) {
	if otlpSetting("ENDPOINT") == "" || os.Getenv("OTEL_TRACES_EXPORTER") == "none" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return func() {}, nil
	}
	var exporter sdktrace.SpanExporter
	if otlpSetting("PROTOCOL") == "grpc" {
		exporter, err = otlptracegrpc.New(ctx)
	} else {
		exporter, err = otlptracehttp.New(ctx)
	}
	if err != nil {
		return nil, err
	}
	about, err := describe(ctx, service)
	if err != nil {
		return nil, err
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("telemetry was not exported", "error", err) }))
	provider := sdktrace.NewTracerProvider(
		sdktrace.WithResource(about), sdktrace.WithIDGenerator(chosenIDs{}), sdktrace.WithSampler(sampler()),
		// A process that is killed takes its unsent spans with it, so they do not wait long.
		sdktrace.WithBatcher(exporter, sdktrace.WithBatchTimeout(200*time.Millisecond), sdktrace.WithMaxQueueSize(16384)))
	t := provider.Tracer(scope)
	tracer.Store(&t)
	return func() {
		tracer.Store(nil)
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
		defer cancel()
		_ = provider.Shutdown(last)
	}, nil
}

// sampler decides by trace id alone, so that all processes keep or drop a tree whole.
func sampler() sdktrace.Sampler {
	switch name := os.Getenv("OTEL_TRACES_SAMPLER"); {
	case strings.HasSuffix(name, "always_off"):
		return sdktrace.NeverSample()
	case strings.HasSuffix(name, "traceidratio"):
		if ratio, err := strconv.ParseFloat(os.Getenv("OTEL_TRACES_SAMPLER_ARG"), 64); err == nil {
			return sdktrace.TraceIDRatioBased(ratio)
		}
	}
	return sdktrace.AlwaysSample()
}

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
	Err        error // must hold no text of a user's or a model's
}

// Export adds the span to its run's trace.
func (p FinishedSpan) Export() {
	t := tracer.Load()
	traceID, err := trace.TraceIDFromHex(p.Run.GetTraceId())
	if t == nil || err != nil {
		return
	}
	ctx := context.WithValue(context.Background(), chosenIDs{}, chosenIDs{traceID, p.ID})
	if p.Parent.IsValid() {
		ctx = trace.ContextWithSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{TraceID: traceID, SpanID: p.Parent}))
	}
	if earliest := p.End.Add(-time.Microsecond); p.Start.After(earliest) {
		p.Start = earliest // Jaeger takes a span of no length for a broken one
	}
	_, span := (*t).Start(ctx, p.Name, trace.WithTimestamp(p.Start), trace.WithSpanKind(p.Kind),
		trace.WithAttributes(append(p.Attributes, attribute.String("brood.run.id", p.Run.GetId()))...))
	if p.Err != nil {
		span.SetStatus(codes.Error, p.Err.Error())
	}
	span.End(trace.WithTimestamp(p.End))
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
	return []attribute.KeyValue{
		attribute.Int64("gen_ai.usage.input_tokens", u.GetInputTokens()+u.GetCacheReadTokens()+u.GetCacheWriteTokens()),
		attribute.Int64("gen_ai.usage.output_tokens", u.GetOutputTokens()),
		attribute.Float64("brood.cost_usd", u.GetCostUsd()),
		attribute.Float64("brood.estimated_cost_usd", u.GetEstimatedCostUsd()),
		attribute.Int("brood.unpriced_calls", int(u.GetUnpricedCalls())),
	}
}

// ForRun adds a run's ids to a logger.
func ForRun(log *slog.Logger, run *broodv1.Run) *slog.Logger {
	return log.With("run_id", run.GetId(), "trace_id", run.GetTraceId())
}
