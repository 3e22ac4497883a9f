// Package announcer makes one attempt at each delivery that it is given. The
// scheduler keeps their order, and decides when to try again and when to give up.
package announcer

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/bus/commands"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/reload"
	"github.com/brood-agents/brood/internal/lease"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/telemetry"
)

const (
	capacity       = 256
	attemptTimeout = 15 * time.Second
)

// Announcer is one replica. All are active.
type Announcer struct {
	Config   *reload.Source
	DB       *store.Store
	Bus      *bus.Bus
	Commands *commands.Client
	Log      *slog.Logger
	Token    config.Secret // signs for a webhook that has no secret of its own

	client  *http.Client
	limited sync.Map // a chat account's name to the time.Time until which its platform wants no messages
}

// Run delivers until ctx ends, and then finishes the attempts that are under way.
func (a *Announcer) Run(ctx context.Context) error {
	a.client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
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
	ctx, cancel := context.WithTimeout(held.Context(), attemptTimeout)
	defer cancel()
	start := time.Now()
	report := a.attempt(ctx, rec)
	report.Lease = held.Proto()

	span := telemetry.FinishedSpan{
		Name: "announce", Run: rec.GetRun(), Parent: telemetry.RunSpan(rec.GetRun().GetId()), Kind: trace.SpanKindClient, Start: start, End: time.Now(),
		Attributes: []attribute.KeyValue{
			attribute.String("brood.announce.id", rec.GetDelivery().GetId()), attribute.String("brood.announce.to", rec.GetDelivery().GetDestination()),
		},
	}
	if report.GetError() != "" {
		span.Err = errors.New(report.GetError())
		telemetry.ForRun(a.Log, rec.GetRun()).Info("a delivery failed", "to", rec.GetDelivery().GetDestination(), "error", report.GetError())
	}
	span.Export()
	// Unreported, the attempt counts as lost and is made again.
	_, _ = held.Report(&busv1.Command{Kind: &busv1.Command_DeliveryReport{DeliveryReport: report}})
}

func (a *Announcer) attempt(ctx context.Context, rec *storev1.DeliveryRecord) *busv1.DeliveryReport {
	if hook := rec.GetAddress().GetWebhook(); hook != nil {
		return a.postWebhook(ctx, hook, rec)
	}
	if chat := rec.GetAddress().GetChat(); chat != nil {
		return a.postChat(ctx, chat, rec)
	}
	if name := rec.GetAddress().GetSubscriber(); name != "" {
		hook, known := a.Config.Current().Webhooks[name]
		if !known {
			return &busv1.DeliveryReport{Error: "the config no longer has this webhook"}
		}
		return a.postWebhook(ctx, &broodv1.Webhook{Url: string(hook.URL), Secret: string(hook.Secret)}, rec)
	}
	return &busv1.DeliveryReport{Error: "this announcer does not know the kind of address"}
}
