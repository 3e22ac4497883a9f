// Package node runs some or all of the services in one process.
package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/bus/commands"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/store/migrate"
	"github.com/brood-agents/brood/internal/telemetry"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/services/announcer"
	"github.com/brood-agents/brood/services/heartbeat"
	"github.com/brood-agents/brood/services/router"
	"github.com/brood-agents/brood/services/scheduler"
	"github.com/brood-agents/brood/services/worker"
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
	Config               *config.Source
	DatabaseURL, NATSURL string
	// InProcess is set when NATS runs in this process, which then also holds the data folder's lock.
	InProcess       nats.InProcessConnProvider
	Listener        net.Listener // the API; needed for Router
	MetricsListener net.Listener // optional
	Token           config.Secret
	WorkerCapacity  int      // 0 is the default
	Private         []string // paths that agents' tools must never reach
	Log             *slog.Logger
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
	if err := bringUpToDate(ctx, db, o.Log); err != nil {
		return err
	}
	defer publishPorts(ctx, db, o)()
	defer followCatalog(ctx, db, o)()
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

	// The scheduler stops last, so that the others can hand their work over.
	lastCtx, stopLast := context.WithCancel(context.WithoutCancel(ctx))
	defer stopLast()
	paceCollector(lastCtx)
	var last errgroup.Group
	group, ctx := errgroup.WithContext(ctx)
	for _, service := range o.Services {
		log := o.Log.With("service", string(service))
		switch service {
		case Scheduler:
			stopped := make(chan error, 1)
			last.Go(func() error {
				stopped <- runScheduler(lastCtx, o, b, client, log)
				return nil
			})
			group.Go(func() error {
				select {
				case err := <-stopped:
					return err
				case <-ctx.Done():
					return nil
				}
			})
		case Router:
			r := &router.Router{Config: o.Config, DB: db, Bus: b, Commands: client, Log: log, Listener: o.Listener, Token: o.Token, Ready: o.Ready}
			group.Go(func() error { return r.Run(ctx) })
		case Worker:
			w := &worker.Worker{Config: o.Config, DB: db, Bus: b, Commands: client, Log: log, Capacity: o.WorkerCapacity, Private: o.Private, Token: o.Token}
			w.Ports = append(db.Ports(), b.Ports()...)
			group.Go(func() error { return w.Run(ctx) })
		case Announcer:
			a := &announcer.Announcer{Config: o.Config, DB: db, Bus: b, Commands: client, Log: log, Token: o.Token}
			group.Go(func() error { return a.Run(ctx) })
		case Heartbeat:
			h := &heartbeat.Service{Config: o.Config, DB: db, Commands: client, Log: log}
			group.Go(func() error { return h.Run(ctx) })
		}
	}
	if !slices.Contains(o.Services, Router) {
		o.Ready()
	}
	err = group.Wait()
	stopLast()
	return errors.Join(err, last.Wait())
}

func runScheduler(ctx context.Context, o Options, b *bus.Bus, client *commands.Client, log *slog.Logger) error {
	db, err := store.Open(ctx, o.DatabaseURL)
	if err != nil {
		return err
	}
	defer db.Close()
	name := uid.New()
	if o.InProcess != nil {
		// Whoever held this data folder before is dead, so there is no term to wait out.
		host, _ := os.Hostname()
		name = fmt.Sprint(host, o.Private)
	}
	return (&scheduler.Scheduler{Name: name, Config: o.Config, DB: db, Bus: b, Commands: client, Log: log}).Run(ctx)
}

// bringUpToDate waits for a database that is still starting, but not for one that refuses.
func bringUpToDate(ctx context.Context, db *store.Store, log *slog.Logger) error {
	for attempt := 0; ; attempt++ {
		err := migrate.Up(ctx, db.Pool, log)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err == nil || errors.Is(err, migrate.ErrUnknownFormat) || !store.IsAway(err) {
			return err
		}
		if attempt%20 == 0 {
			log.Warn("waiting for the database", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(250 * time.Millisecond):
		}
	}
}

func startTelemetry(ctx context.Context, o Options) (stop func(), err error) {
	name := "brood"
	if len(o.Services) == 1 {
		name += "-" + string(o.Services[0])
	}
	stopTracing, err := telemetry.StartTracing(ctx, name, o.Log)
	if err != nil || o.MetricsListener == nil {
		return stopTracing, err
	}
	metrics, err := telemetry.StartMetrics(ctx, name)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics)
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(o.MetricsListener) }() // it ends with Close
	return func() {
		_ = server.Close()
		stopTracing()
	}, nil
}
