package telemetry

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

func recordSpans(t *testing.T) *tracetest.SpanRecorder {
	recorder := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(
		sdktrace.WithSpanProcessor(recorder), sdktrace.WithIDGenerator(chosenIDs{}), sdktrace.WithSampler(sampler()))
	tracer.Store(new(provider.Tracer(scope)))
	t.Cleanup(func() { tracer.Store(nil) })
	return recorder
}

func TestSpansJoinTheirRunByItsIDsAlone(t *testing.T) {
	recorder := recordSpans(t)
	run := &broodv1.Run{Id: "r", TraceId: NewTraceID().String()}
	now := time.Now()
	FinishedSpan{Run: run, Parent: TurnSpan("r", 1), Start: now, End: now, Err: errors.New("failed")}.Export()
	FinishedSpan{Run: run, ID: TurnSpan("r", 1), Parent: RunSpan("r"), Start: now, End: now}.Export()
	FinishedSpan{Run: &broodv1.Run{Id: "has no trace"}}.Export()

	require.Len(t, recorder.Ended(), 2)
	call, turn := recorder.Ended()[0], recorder.Ended()[1]
	assert.Equal(t, run.GetTraceId(), call.SpanContext().TraceID().String())
	assert.Equal(t, turn.SpanContext().SpanID(), call.Parent().SpanID())
	assert.NotEqual(t, turn.SpanContext().SpanID(), turn.Parent().SpanID())
	assert.True(t, call.SpanContext().SpanID().IsValid())
	assert.True(t, call.EndTime().After(call.StartTime()))
	assert.Equal(t, codes.Error, call.Status().Code)
	assert.False(t, RunSpan("").IsValid(), "a root has no parent")
}

func TestSamplingKeepsOrDropsATreeWhole(t *testing.T) {
	t.Setenv("OTEL_TRACES_SAMPLER", "parentbased_traceidratio")
	t.Setenv("OTEL_TRACES_SAMPLER_ARG", "0.5")
	recorder := recordSpans(t)
	const trees = 200
	for range trees {
		run := &broodv1.Run{Id: "r", TraceId: NewTraceID().String()}
		before := len(recorder.Ended())
		FinishedSpan{Run: run, ID: RunSpan("r")}.Export()
		FinishedSpan{Run: run, Parent: RunSpan("r")}.Export()
		assert.NotEqual(t, 1, len(recorder.Ended())-before)
	}
	assert.NotEmpty(t, recorder.Ended())
	assert.Less(t, len(recorder.Ended()), 2*trees)
}

func TestTracingNeedsAnEndpointAndCanBeSwitchedOff(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "")
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "")
	assert.False(t, tracingIsConfigured())
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://collector.invalid")
	assert.True(t, tracingIsConfigured())
	t.Setenv("OTEL_SDK_DISABLED", "TRUE")
	assert.False(t, tracingIsConfigured())
}

func TestInputTokensIncludeTheCachedOnes(t *testing.T) {
	attributes := UsageAttributes(&broodv1.Usage{InputTokens: 1, CacheReadTokens: 20, CacheWriteTokens: 300})
	assert.Contains(t, attributes, attribute.Int64("gen_ai.usage.input_tokens", 321))
}

func TestMetricsAreServedUnderPrometheusNames(t *testing.T) {
	handler, err := StartMetrics(t.Context(), "brood")
	require.NoError(t, err)
	instruments := NewInstruments()
	instruments.Counter("brood.things", "Things").Add(t.Context(), 3)
	instruments.Seconds("brood.wait", "Waits").Record(t.Context(), 0.2)
	require.NoError(t, instruments.Err())

	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	assert.Contains(t, response.Body.String(), "brood_things_total 3")
	assert.Contains(t, response.Body.String(), `brood_wait_seconds_bucket{le="0.25"} 1`)
}
