// Package announcer makes one attempt at each delivery that it is given. The
// scheduler keeps their order, and decides when to try again and when to give up.
package announcer

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/bus/commands"
	"github.com/brood-agents/brood/internal/config/reload"
	"github.com/brood-agents/brood/internal/lease"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/telemetry"
	"github.com/brood-agents/brood/internal/vault"
)

const (
	capacity       = 256
	attemptTimeout = 15 * time.Second
	// uploadTimeout takes its place for a delivery with files.
	uploadTimeout = 2 * time.Minute
)

// Announcer is one replica. All are active.
type Announcer struct {
	Config   *reload.Source
	DB       *store.Store
	Bus      *bus.Bus
	Commands *commands.Client
	Log      *slog.Logger
	Vault    *vault.Vault

	pauses pauses
}

// Run delivers until ctx ends, and then finishes the attempts that are under way.
func (a *Announcer) Run(ctx context.Context) error {
	return lease.Hold(ctx, lease.Options{
		Bus:           a.Bus,
		Commands:      a.Commands,
		Log:           a.Log,
		Kind:          busv1.HolderKind_HOLDER_KIND_ANNOUNCER,
		Room:          lease.Room{Leases: capacity},
		DrainPatience: attemptTimeout,
		Work:          a.deliver,
	})
}

func (a *Announcer) deliver(held *lease.Lease, assignment lease.Assignment) {
	rec := assignment.Delivery
	ctx, cancel := context.WithTimeout(held.Context(), timeoutOf(rec))
	defer cancel()
	start := time.Now()
	report := a.attempt(ctx, rec)
	report.Lease = held.Proto()

	a.observe(rec, start, report)
	// Unreported, the attempt counts as lost and is made again.
	_, _ = held.Report(&busv1.Command{Kind: &busv1.Command_DeliveryReport{DeliveryReport: report}})
}

func timeoutOf(rec *storev1.DeliveryRecord) time.Duration {
	if rec.GetAddress().GetChat() == nil {
		return attemptTimeout
	}
	if _, files := textAndFiles(rec); len(files) > 0 {
		return uploadTimeout
	}
	return attemptTimeout
}

func (a *Announcer) attempt(ctx context.Context, rec *storev1.DeliveryRecord) *busv1.DeliveryReport {
	switch to := rec.GetAddress(); {
	case to.GetWebhook() != nil:
		secret, err := a.Vault.Open(ctx, to.GetWebhook().GetSecret())
		if err != nil {
			return a.lacksSecret(err)
		}
		return a.postWebhook(ctx, &broodv1.Webhook{Url: to.GetWebhook().GetUrl(), Secret: secret}, rec)
	case to.GetChat() != nil:
		return a.postChat(ctx, to.GetChat(), rec)
	case to.GetRemoteTask() != nil:
		return a.cancelRemoteTask(ctx, rec)
	case to.GetSubscriber() != "":
		hook, known := a.Config.Current().Webhooks[to.GetSubscriber()]
		if !known {
			return &busv1.DeliveryReport{Error: "the config no longer has this webhook"}
		}
		return a.postWebhook(ctx, &broodv1.Webhook{Url: string(hook.URL), Secret: string(hook.Secret)}, rec)
	default:
		return &busv1.DeliveryReport{Error: "this announcer does not know the kind of address"}
	}
}

// observe exports an attempt's span, and logs a failure.
func (a *Announcer) observe(rec *storev1.DeliveryRecord, start time.Time, report *busv1.DeliveryReport) {
	run, delivery := rec.GetRun(), rec.GetDelivery()
	span := telemetry.FinishedSpan{
		Name:   "announce",
		Run:    run,
		Parent: telemetry.RunSpan(run.GetId()),
		Kind:   trace.SpanKindClient,
		Start:  start,
		End:    time.Now(),
		Attributes: []attribute.KeyValue{
			attribute.String("brood.announce.id", delivery.GetId()),
			attribute.String("brood.announce.to", delivery.GetDestination()),
		},
	}
	if failure := report.GetError(); failure != "" {
		span.Err = errors.New(failure)
		span.ErrType = "delivery_failed"
		telemetry.ForRun(a.Log, run).Info("a delivery failed", "to", delivery.GetDestination(), "error", failure)
	}
	span.Export()
}
