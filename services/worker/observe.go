package worker

import (
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/telemetry"
	"github.com/brood-agents/brood/services/worker/model"
)

func (t *turn) observeCall(m *config.Model, start time.Time, reply *model.Reply, err error) {
	outcome := "ok"
	if failure, ok := errors.AsType[*model.Error](err); ok {
		outcome = failure.Kind.String()
		t.log().Info("a model call failed", "model", m.Ref(), "error", failure)
	} else if err != nil {
		outcome = "cancelled"
	}
	if telemetry.Measuring() {
		t.callTime.Record(t.lease.Context(), time.Since(start).Seconds(),
			metric.WithAttributes(attribute.String("model", m.Ref()), attribute.String("outcome", outcome)))
	}
	if !telemetry.Tracing() {
		return
	}
	span := telemetry.FinishedSpan{Name: "chat " + m.ID, Kind: trace.SpanKindClient, Start: start, Attributes: []attribute.KeyValue{
		attribute.String("gen_ai.operation.name", "chat"), attribute.String("gen_ai.provider.name", m.Provider), attribute.String("gen_ai.request.model", m.ID),
	}}
	if err != nil {
		span.Err = errors.New(outcome)
	} else {
		span.Attributes = append(span.Attributes, telemetry.UsageAttributes(reply.Message.GetUsage())...)
	}
	t.span(span)
}
