package scheduler

import (
	"context"
	"log/slog"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/telemetry"
	"github.com/brood-agents/brood/services/scheduler/core"
)

// An observer turns committed batches into log lines, metrics and spans.
type observer struct {
	*metrics
	log            *slog.Logger
	gatesInTrouble map[string]bool // by id
}

func newObserver(log *slog.Logger) (*observer, error) {
	m, err := newMetrics()
	return &observer{metrics: m, log: log, gatesInTrouble: map[string]bool{}}, err
}

func (o *observer) observe(ctx context.Context, cfg *config.Config, out *core.Output, c *core.Core) {
	for _, span := range out.Spans {
		o.logSpan(ctx, span)
		if telemetry.Tracing() {
			traceSpan(cfg, span, out.Time)
		}
	}
	for _, gate := range out.Gates {
		o.logGate(gate)
	}
	for _, rec := range out.Deliveries {
		o.logDelivery(rec.GetDelivery())
	}
	if telemetry.Measuring() {
		o.load.Store(c.Load())
		o.measure(ctx, out)
	}
}

func (o *observer) logDelivery(d *broodv1.Delivery) {
	if d.GetState() > broodv1.DeliveryState_DELIVERY_STATE_DELIVERED {
		o.log.Warn(
			"gave up a delivery",
			"delivery",
			d.GetId(),
			"to",
			d.GetDestination(),
			"why",
			record.Word(d.GetState()),
			"error",
			d.GetLastError(),
		)
	}
}

// logGate says once when a provider's trouble begins, and once when it is over.
func (o *observer) logGate(gate *storev1.GateRecord) {
	inTrouble := gate.GetTroubleSince() != nil
	if inTrouble == o.gatesInTrouble[gate.GetId()] {
		return
	}
	log := o.log.With("model", gate.GetModel(), "key", gate.GetKeyId())
	if inTrouble {
		o.gatesInTrouble[gate.GetId()] = true
		log.Warn("calls wait for a provider", "error", gate.GetError())
	} else {
		delete(o.gatesInTrouble, gate.GetId())
		log.Info("a provider answers again")
	}
}

func (o *observer) logSpan(ctx context.Context, span core.Span) {
	run := span.Record.GetRun()
	switch {
	case span.Lost:
		telemetry.ForRun(o.log, run).Warn("took a turn back from its worker", "attempt", span.Attempt)
	case span.Kind != core.SpanRun:
	case run.GetState() == record.Error || run.GetState() == record.Timeout:
		reason := record.Word(run.GetEndReason())
		telemetry.ForRun(o.log, run).Warn("run failed", "reason", reason, "error", run.GetError())
	case o.log.Enabled(ctx, slog.LevelDebug):
		telemetry.ForRun(o.log, run).Debug("run ended", "state", record.Word(run.GetState()))
	}
}
