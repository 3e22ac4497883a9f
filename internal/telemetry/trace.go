// Package telemetry sets up OpenTelemetry, and ties spans to runs.
//
// A tree's trace outlives any process, so no context is handed along: a run
// stores its trace id, and the ids of its spans follow from its own.
package telemetry

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

const (
	scope        = "brood"
	batchTimeout = 200 * time.Millisecond
	maxQueued    = 16384 // spans
	flushTimeout = 3 * time.Second
)

var tracer atomic.Pointer[trace.Tracer]

// Tracing reports whether spans are exported.
func Tracing() bool { return tracer.Load() != nil }

// otlpSetting reads a standard variable. The one for traces wins over the one for all signals.
func otlpSetting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

func tracingIsConfigured() bool {
	switchedOff := os.Getenv("OTEL_TRACES_EXPORTER") == "none" ||
		strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true")
	return otlpSetting("ENDPOINT") != "" && !switchedOff
}

func newResource(ctx context.Context, service string) (*resource.Resource, error) {
	name := attribute.String("service.name", service)
	return resource.New(ctx, resource.WithAttributes(name), resource.WithHost(), resource.WithFromEnv())
}

// StartTracing exports spans if the standard variables name an OTLP endpoint. stop flushes them.
func StartTracing(ctx context.Context, service string, log *slog.Logger) (stop func(), err error) {
	if !tracingIsConfigured() {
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
	about, err := newResource(ctx, service)
	if err != nil {
		return nil, err
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		log.Warn("telemetry was not exported", "error", err)
	}))
	provider := sdktrace.NewTracerProvider(
		sdktrace.WithResource(about),
		sdktrace.WithIDGenerator(chosenIDs{}),
		sdktrace.WithSampler(sampler()),
		// A process that is killed takes its unsent spans with it, so they do not wait long.
		sdktrace.WithBatcher(exporter, sdktrace.WithBatchTimeout(batchTimeout), sdktrace.WithMaxQueueSize(maxQueued)),
	)
	t := provider.Tracer(scope)
	tracer.Store(&t)
	return func() {
		tracer.Store(nil)
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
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
		ratio, err := strconv.ParseFloat(os.Getenv("OTEL_TRACES_SAMPLER_ARG"), 64)
		if err == nil {
			return sdktrace.TraceIDRatioBased(ratio)
		}
	}
	return sdktrace.AlwaysSample()
}
