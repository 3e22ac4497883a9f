// Package worker runs turns: it builds the prompt, calls the model and runs
// tools, and reports each step to the scheduler. It keeps nothing but caches.
package worker

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.opentelemetry.io/otel/metric"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/bus/commands"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/lease"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/telemetry"
	"github.com/brood-agents/brood/services/worker/model"
	"github.com/brood-agents/brood/services/worker/tools"
)

const (
	// A turn that waits for a model costs some tens of kilobytes, so the lanes are normally the limit.
	defaultCapacity = 10_000
	// drainPatience is how long a finished step is offered at shutdown, if no scheduler takes it.
	drainPatience = 2 * time.Minute
	preambles     = 512
)

// Worker is one replica. All are active.
type Worker struct {
	Config   *config.Source
	DB       *store.Store
	Bus      *bus.Bus
	Commands *commands.Client
	Log      *slog.Logger
	Capacity int           // turns at once; 0 is the default
	Private  []string      // paths that tools must never reach
	Ports    []uint16      // of the database and the bus, which commands must never reach
	Token    config.Secret // masked in what tools return, like the config's secrets

	client      *model.Client
	tools       *tools.Box
	transcripts *transcripts
	preambles   *lru.Cache[preambleKey, *model.Preamble]

	callTime  metric.Float64Histogram
	toolCalls metric.Int64Counter
}

// Run takes turns until ctx ends. Each then finishes its step and is handed over.
func (w *Worker) Run(ctx context.Context) error {
	m := telemetry.NewInstruments()
	w.callTime = m.Seconds("brood.model.call.duration", "Model calls, by model and outcome")
	w.toolCalls = m.Counter("brood.tool.calls", "Tool calls that a worker ran, by tool and outcome")
	var err error
	if w.preambles, err = lru.New[preambleKey, *model.Preamble](preambles); cmp.Or(err, m.Err()) != nil {
		return cmp.Or(err, m.Err())
	}
	w.client, w.transcripts = model.NewClient(), newTranscripts()
	defer w.client.Close()
	w.tools = tools.NewBox(tools.Host{DB: w.DB, Log: w.Log, Private: w.Private, Ports: w.Ports, Token: w.Token})
	defer w.tools.Close()
	return lease.Hold(ctx, lease.Options{
		Bus:           w.Bus,
		Commands:      w.Commands,
		Log:           w.Log,
		Kind:          busv1.HolderKind_HOLDER_KIND_WORKER,
		Room:          lease.Room{Leases: cmp.Or(w.Capacity, defaultCapacity)},
		DrainPatience: drainPatience,
		Work:          w.runTurn,
	})
}
