// Package router is the way in: gRPC and its JSON form on one port.
package router

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/bus/commands"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/services/router/api"
	"github.com/brood-agents/brood/services/router/chat"
	"github.com/brood-agents/brood/services/router/console"
	"github.com/brood-agents/brood/services/router/hooks"
	"github.com/brood-agents/brood/services/router/openai"
	"github.com/brood-agents/brood/services/router/trees"
)

// Router is one replica. All are active.
type Router struct {
	Config   *config.Source
	DB       *store.Store
	Bus      *bus.Bus
	Commands *commands.Client
	Log      *slog.Logger
	Listener net.Listener
	Token    config.Secret
	Ready    func() // called once a message would be accepted

	trees   *trees.Trees
	chats   *chat.Chats
	grpc    *grpc.Server
	gateway *runtime.ServeMux
	// A route in open needs no API token. One in guarded does.
	open, guarded *http.ServeMux
}

// shutdownGrace is how long calls get to finish. Waits and streams are then cut, and their callers resume elsewhere.
const shutdownGrace = time.Second

var errShuttingDown = refusal.New(refusal.Unavailable, "this router is shutting down; runs go on, so ask again")

// Run serves until ctx ends.
func (r *Router) Run(ctx context.Context) error {
	if r.Token == "" {
		return errors.New("the router needs an API token: set BROOD_TOKEN")
	}
	r.trees = &trees.Trees{DB: r.DB, Bus: r.Bus, Commands: r.Commands}
	stopListening, err := r.trees.Listen()
	if err != nil {
		return err
	}
	defer stopListening()
	r.open, r.guarded, r.gateway = http.NewServeMux(), http.NewServeMux(), r.newGateway()
	r.grpc = grpc.NewServer(grpc.MaxRecvMsgSize(maxRequestBytes), grpc.UnaryInterceptor(r.unaryStatus), grpc.StreamInterceptor(r.streamStatus))
	checks := &readiness{Server: health.NewServer(), probe: func(ctx context.Context) error {
		_, err := r.trees.Load(ctx)
		return err
	}}
	group, ctx := errgroup.WithContext(ctx)
	r.chats = chat.New(ctx, r.Config, r.trees, r.Log)
	if err := r.register(ctx, checks); err != nil {
		return err
	}

	group.Go(r.chats.Run)
	group.Go(func() error { return r.serve(ctx) })
	group.Go(func() error {
		for ctx.Err() == nil {
			if checks.ready() {
				r.Ready()
				break
			}
		}
		return nil
	})
	return group.Wait()
}

// register lists all that the port serves.
func (r *Router) register(ctx context.Context, checks *readiness) error {
	healthpb.RegisterHealthServer(r.grpc, checks)
	reflection.Register(r.grpc)
	r.open.Handle("GET /readyz", checks)
	r.open.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "alive") })
	console.Register(r.open, console.Keys{Token: r.Token})
	r.guarded.HandleFunc("GET /debug/pprof/", pprof.Index)
	r.guarded.HandleFunc("GET /debug/pprof/profile", pprof.Profile)

	r.open.Handle(chat.WebhookPattern, r.chats)
	broodv1.RegisterChatServiceServer(r.grpc, chat.Service{Chats: r.chats})
	if err := broodv1.RegisterChatServiceHandlerServer(ctx, r.gateway, chat.Service{Chats: r.chats}); err != nil {
		return err
	}

	(&openai.Server{Config: r.Config, Trees: r.trees, Authorized: r.authorized, Explain: r.explain}).Register(r.open)
	(&hooks.Server{Config: r.Config, Trees: r.trees, Explain: r.explain}).Register(r.open)
	jobs := &api.Jobs{Config: r.Config, DB: r.DB}
	broodv1.RegisterJobServiceServer(r.grpc, jobs)
	if err := broodv1.RegisterJobServiceHandlerServer(ctx, r.gateway, jobs); err != nil {
		return err
	}

	models := &api.Models{Config: r.Config, Trees: r.trees}
	broodv1.RegisterModelServiceServer(r.grpc, models)
	if err := broodv1.RegisterModelServiceHandlerServer(ctx, r.gateway, models); err != nil {
		return err
	}

	service := &api.Server{Config: r.Config, Trees: r.trees}
	broodv1.RegisterBroodServiceServer(r.grpc, service)
	r.guarded.HandleFunc("GET /v1/runs/{id}/events", r.serveEvents)
	workflows := &api.Workflows{API: service}
	broodv1.RegisterWorkflowServiceServer(r.grpc, workflows)
	if err := broodv1.RegisterWorkflowServiceHandlerServer(ctx, r.gateway, workflows); err != nil {
		return err
	}
	r.guarded.Handle("/", r.gateway)
	return broodv1.RegisterBroodServiceHandlerServer(ctx, r.gateway, service)
}

func (r *Router) serve(ctx context.Context) error {
	calls, cut := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cut(errShuttingDown)
	server := &http.Server{
		Handler:           http.HandlerFunc(r.guard),
		BaseContext:       func(net.Listener) context.Context { return calls },
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       5 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		Protocols:         &http.Protocols{},
		HTTP2:             &http.HTTP2Config{MaxConcurrentStreams: 10_000, SendPingTimeout: 30 * time.Second, WriteByteTimeout: time.Minute},
		ErrorLog:          slog.NewLogLogger(r.Log.Handler(), slog.LevelDebug),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	served := make(chan error, 1)
	go func() {
		if tls := r.Config.Current().Gateway; tls.CertFile != "" {
			served <- server.ServeTLS(r.Listener, tls.CertFile, tls.KeyFile)
		} else {
			served <- server.Serve(r.Listener)
		}
	}()
	select {
	case err := <-served:
		return fmt.Errorf("serving the API: %w", err)
	case <-ctx.Done():
	}
	defer time.AfterFunc(shutdownGrace, func() { cut(errShuttingDown) }).Stop()
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*shutdownGrace)
	defer cancel()
	_ = server.Shutdown(last) // Close ends what is left
	return server.Close()
}
