// Package worker runs turns. It holds their leases, keeps their transcripts, and commits
// the steps that their runtimes make: see package runtime. It keeps nothing but caches.
package worker

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/bus/commands"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/reload"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/folder/stored"
	"github.com/brood-agents/brood/internal/lease"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/services/worker/checkout"
	"github.com/brood-agents/brood/services/worker/runtime/agent"
	"github.com/brood-agents/brood/services/worker/tools"
)

const (
	// A short turn that waits for a model costs some tens of kilobytes, so the lanes are normally the limit.
	defaultCapacity = 10_000
	// drainPatience is how long a finished step is offered at shutdown, if no scheduler takes it.
	drainPatience = 2 * time.Minute
	// storeAwayWarning is how long a turn waits for the store before that is logged.
	storeAwayWarning = 2 * time.Second
)

// Worker is one replica. All are active.
type Worker struct {
	Config      *reload.Source
	DB          *store.Store
	Folders     folder.Store
	Stored      *stored.Store // nil with plain folders
	CacheDir    string        // for its copies of stored folders
	Bus         *bus.Bus
	Commands    *commands.Client
	Log         *slog.Logger
	Capacity    int           // turns at once; 0 is the default
	MemoryBytes int64         // how much those turns may take together; 0 sets no limit
	Private     []string      // paths that tools must never reach
	Ports       []uint16      // of the database and the bus, which commands must never reach
	Token       config.Secret // masked in what tools return, like the config's secrets

	agents        *agent.Shared
	tools         *tools.Box
	cache         *checkout.Cache // nil with plain folders
	inCache       atomic.Pointer[cachedConfig]
	transcripts   *transcriptCache
	storeWarnings rate.Sometimes
}

// Run takes turns until ctx ends. Each then finishes its step and is handed over.
func (w *Worker) Run(ctx context.Context) error {
	agents, err := agent.NewShared()
	if err != nil {
		return err
	}
	defer agents.CloseConnections()
	w.agents = agents
	w.transcripts = newTranscriptCache()
	w.storeWarnings.Interval = 30 * time.Second
	closeCache, err := w.openCache(ctx)
	if err != nil {
		return err
	}
	defer closeCache()
	w.tools = tools.NewBox(tools.Host{
		DB: w.DB, Bus: w.Bus, Folders: w.Folders, Log: w.Log, Private: w.Private, Ports: w.Ports, Token: w.Token,
	})
	defer w.tools.Close()
	stopErasures, err := w.followErasures(ctx)
	if err != nil {
		return err
	}
	defer stopErasures()
	stopSweeps := w.sweepLeftovers(ctx)
	defer stopSweeps()
	return lease.Hold(ctx, lease.Options{
		Bus:           w.Bus,
		Commands:      w.Commands,
		Log:           w.Log,
		Kind:          busv1.HolderKind_HOLDER_KIND_WORKER,
		Room:          lease.Room{Leases: cmp.Or(w.Capacity, defaultCapacity), MemoryBytes: w.MemoryBytes},
		DrainPatience: drainPatience,
		Work:          w.runTurn,
	})
}

// warnOfStore logs now and then, however many turns wait.
func (w *Worker) warnOfStore(err error) {
	w.storeWarnings.Do(func() { w.Log.Warn("turns are waiting for the database or the store of files", "error", err) })
}
