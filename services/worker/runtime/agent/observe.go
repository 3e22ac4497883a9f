package agent

import (
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/model"
	"github.com/brood-agents/brood/internal/telemetry"
)

func (s *stepMaker) observeCall(m *config.Model, start time.Time, reply *model.Reply, err error) {
	outcome := "ok"
	if failure, ok := errors.AsType[*model.Error](err); ok {
		outcome = failure.Kind.String()
		s.turn.Log().Info("a model call failed", "model", m.Ref(), "error", failure)
	} else if err != nil {
		outcome = "cancelled"
	}
	if telemetry.Measuring() {
		s.callTime.Record(s.ctx, time.Since(start).Seconds(),
			metric.WithAttributes(attribute.String("model", m.Ref()), attribute.String("outcome", outcome)))
	}
	if !telemetry.Tracing() {
		return
	}
	span := telemetry.FinishedSpan{Name: "chat " + m.ID, Kind: trace.SpanKindClient, Start: start}
	span.Attributes = []attribute.KeyValue{
		attribute.String("gen_ai.operation.name", "chat"),
		attribute.String("gen_ai.provider.name", m.Provider),
		attribute.String("gen_ai.request.model", m.ID),
	}
	if err != nil {
		span.Err = errors.New(outcome)
		span.ErrType = outcome
	} else {
		span.Attributes = append(span.Attributes, telemetry.UsageAttributes(reply.Message.GetUsage())...)
		if reply.AnsweredBy != "" {
			span.Attributes = append(span.Attributes, attribute.String("gen_ai.response.model", reply.AnsweredBy))
		}
	}
	s.turn.Span(span)
}

func (s *stepMaker) observeTool(call *broodv1.ToolCall, start time.Time, err error) {
	span := telemetry.FinishedSpan{Name: "execute_tool " + call.GetName(), Start: start}
	span.Attributes = []attribute.KeyValue{
		attribute.String("gen_ai.operation.name", "execute_tool"),
		attribute.String("gen_ai.tool.name", call.GetName()),
		attribute.String("gen_ai.tool.call.id", call.GetId()),
	}
	outcome := "ok"
	if err != nil {
		outcome = "error"
		span.Err = errors.New("the tool returned an error")
		span.ErrType = telemetry.ToolError
	}
	s.turn.Span(span)
	s.toolCalls.Add(s.ctx, 1,
		metric.WithAttributes(attribute.String("tool", call.GetName()), attribute.String("outcome", outcome)))
}
