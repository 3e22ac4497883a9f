package worker

import (
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/plan"
	"github.com/brood-agents/brood/internal/telemetry"
	"github.com/brood-agents/brood/services/worker/model"
	"github.com/brood-agents/brood/services/worker/window"
)

// minOutput is the shortest reply that is worth calling a model for with the last of a budget.
const minOutput = 256

// call makes one attempt at a request, if the budget and a credential allow it.
// Without a reply, the step says what comes next, and is nil if the work was cut off.
func (t *turn) call(s *setup, view *window.View, req model.Request) (*busv1.Step, *model.Reply) {
	if err := plan.CheckPrice(t.rec.GetSpec(), req.Model); err != nil {
		return fail(&busv1.Step{}, broodv1.EndReason_END_REASON_CONFIG, "%v", err), nil
	}
	input, want := view.MostTokens(), t.rec.GetWant()
	if need := plan.Reservation(req.Model, input, req.Model.MaxTokens); want.GetTokens() < need.GetTokens() || want.GetUsd() < need.GetUsd() {
		// With room to grow, so that not every step has to ask.
		return &busv1.Step{Want: plan.Reservation(req.Model, input+input/8+2048, req.Model.MaxTokens)}, nil
	}
	if req.MaxTokens = affordable(req.Model, input, t.rec.GetGrant()); req.MaxTokens < min(minOutput, req.Model.MaxTokens) {
		return fail(&busv1.Step{}, broodv1.EndReason_END_REASON_BUDGET, "%s has too little left for another model call", t.rec.GetShortOf()), nil
	}
	attempt, instead := t.chooseKey(s, req.Model)
	if instead != nil {
		return instead, nil
	}
	req.Key = attempt.credential.Key

	start := time.Now()
	reply, err := t.client.Call(t.job.Work, req)
	t.observeCall(req.Model, start, reply, err)
	if failure, ok := errors.AsType[*model.Error](err); ok {
		return t.afterFailure(s, attempt, view, failure), nil
	} else if err != nil {
		return nil, nil
	}
	t.keys.Worked(t.job.Work, attempt.credential, req.Model)
	return &busv1.Step{Usage: reply.Message.GetUsage(), Model: req.Model.Ref()}, reply
}

// affordable is how many tokens of output a grant leaves room for.
func affordable(m *config.Model, input int, grant *busv1.Amount) int {
	if need := plan.Reservation(m, input, m.MaxTokens); need.GetTokens() <= grant.GetTokens() && need.GetUsd() <= grant.GetUsd() {
		return m.MaxTokens
	}
	base := plan.Reservation(m, input, 0)
	output, usd := float64(min(int64(m.MaxTokens), grant.GetTokens()-base.GetTokens())), grant.GetUsd()-base.GetUsd()
	if usd < 0 {
		return 0
	}
	if price := m.PriceFor(input); price.Output > 0 {
		output = min(output, usd/price.Output*1e6)
	}
	return int(output)
}

func (t *turn) observeCall(m *config.Model, start time.Time, reply *model.Reply, err error) {
	outcome := "ok"
	if failure, ok := errors.AsType[*model.Error](err); ok {
		outcome = failure.Kind.String()
		t.log().Info("a model call failed", "model", m.Ref(), "error", failure)
	} else if err != nil {
		outcome = "cancelled"
	}
	if telemetry.Measuring() {
		t.callTime.Record(t.job.Held, time.Since(start).Seconds(),
			metric.WithAttributes(attribute.String("model", m.Ref()), attribute.String("outcome", outcome)))
	}
	if !telemetry.Tracing() {
		return
	}
	span := telemetry.Past{Name: "chat " + m.ID, Kind: trace.SpanKindClient, Start: start, Attributes: []attribute.KeyValue{
		attribute.String("gen_ai.operation.name", "chat"), attribute.String("gen_ai.provider.name", m.Provider), attribute.String("gen_ai.request.model", m.ID),
	}}
	if err != nil {
		span.Err = errors.New(outcome)
	} else {
		span.Attributes = append(span.Attributes, telemetry.UsageAttributes(reply.Message.GetUsage())...)
	}
	t.span(span)
}
