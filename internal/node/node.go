// Package node runs some or all of the services in one process.
package node

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/bus/commands"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/reload"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/store/migrate"
)

// Service names one of the five.
type Service string

// The services.
const (
	Router    Service = "router"
	Scheduler Service = "scheduler"
	Worker    Service = "worker"
	Announcer Service = "announcer"
	Heartbeat Service = "heartbeat"
)

// All lists the services.
var All = []Service{Router, Scheduler, Worker, Announcer, Heartbeat}

// Options say what to run and where its database and bus are.
type Options struct {
	Services             []Service
	Config               *reload.Source
	DatabaseURL, NATSURL string
	// InProcess is set when NATS runs in this process, which then also holds the data folder's lock.
	InProcess       nats.InProcessConnProvider
	Listener        net.Listener  // the API; needed for Router
	MetricsListener net.Listener  // optional
	Token           config.Secret // the API's, at the start
	// CurrentToken, if set, gives the token as it changes.
	CurrentToken   func() config.Secret
	VaultSecret    config.Secret // optional; see package vault
	WorkerCapacity int           // 0 is the default
	// WorkerMemoryBytes is how much a worker's turns may take together. 0 is a share of what there is.
	WorkerMemoryBytes int64
	CacheDir          string   // for a worker's copies of stored folders
	Private           []string // paths that agents' tools must never reach
	Log               *slog.Logger
	// Ready is called once: when a message would be accepted, or without a router when the services have started.
	Ready func()
}

// Run blocks until ctx ends and the services have drained, or one of them fails.
func Run(ctx context.Context, o Options) error {
	if o.Listener != nil {
		defer o.Listener.Close()
	}
	err := run(ctx, o)
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil // it was stopped while it started
	}
	return err
}

func run(ctx context.Context, o Options) error {
	if o.Ready == nil {
		o.Ready = func() {}
	}
	stopTelemetry, err := startTelemetry(ctx, o)
	if err != nil {
		return err
	}
	defer stopTelemetry()
	db, err := store.Open(ctx, o.DatabaseURL)
	if err != nil {
		return err
	}
	defer db.Close()
	err = bringUpToDate(ctx, db, o.Config.Current(), o.Log)
	if err != nil {
		return err
	}
	stopPublishing := publishPorts(ctx, db, o)
	defer stopPublishing()
	stopFollowing := followCatalog(ctx, db, o)
	defer stopFollowing()

	var natsOptions []nats.Option
	if o.InProcess != nil {
		natsOptions = append(natsOptions, nats.InProcessServer(o.InProcess))
	}
	b, err := bus.Connect(o.NATSURL, db, o.Log, natsOptions...)
	if err != nil {
		return err
	}
	defer b.Close()
	client, err := commands.NewClient(b)
	if err != nil {
		return err
	}

	// The collector keeps its pace during the drain too.
	untilReturn, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	paceCollector(untilReturn, headroomFor(o.Services))
	n := &node{Options: o, db: db, bus: b, commands: client}
	n.folders = n.plainFolders()
	err = n.openStore(ctx)
	if err != nil {
		return err
	}
	if !slices.Contains(o.Services, Router) {
		o.Ready()
	}
	n.openVault(untilReturn)
	return runAll(ctx, o.Services, n.runService)
}

// bringUpToDate waits for a database that is still starting, but not for one that refuses.
func bringUpToDate(ctx context.Context, db *store.Store, cfg *config.Config, log *slog.Logger) error {
	for attempt := 0; ; attempt++ {
		err := migrate.Up(ctx, db.Pool, cfg, log)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err == nil || errors.Is(err, migrate.ErrUnknownFormat) || !store.IsAway(err) {
			return err
		}
		if attempt%20 == 0 {
			log.Warn("waiting for the database", "error", err)
		}
		sleep(ctx, 250*time.Millisecond)
	}
}
