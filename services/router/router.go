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
	"github.com/brood-agents/brood/internal/config/reload"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/vault"
	"github.com/brood-agents/brood/services/router/a2a"
	"github.com/brood-agents/brood/services/router/api"
	"github.com/brood-agents/brood/services/router/auth"
	"github.com/brood-agents/brood/services/router/chat"
	"github.com/brood-agents/brood/services/router/console"
	"github.com/brood-agents/brood/services/router/files"
	"github.com/brood-agents/brood/services/router/hooks"
	"github.com/brood-agents/brood/services/router/openai"
	"github.com/brood-agents/brood/services/router/stall"
	"github.com/brood-agents/brood/services/router/trees"
)

// Router is one replica. All are active.
type Router struct {
	Config   *reload.Source
	DB       *store.Store
	Folders  folder.Store
	Bus      *bus.Bus
	Commands *commands.Client
	Vault    *vault.Vault
	Log      *slog.Logger
	Listener net.Listener
	Token    func() config.Secret // gives the API token in force
	Ready    func()               // called once a message would be accepted

	gate       *auth.Gate
	trees      *trees.Trees
	chats      *chat.Chats
	openAI     *openai.Server
	files      *files.Server
	grpc       *grpc.Server
	mux        *http.ServeMux
	gateway    *runtime.ServeMux
	jsonRoutes map[string]jsonRoute
}

const (
	// shutdownGrace is how long calls get to finish. Waits and streams are then cut, to resume elsewhere.
	shutdownGrace = time.Second

	// See stall.Guard.
	stallGrace      = 5 * time.Second
	stallTimeout    = time.Minute
	maxStalledBytes = 64 << 20
)

var errShuttingDown = refusal.New(refusal.Unavailable, "this router is shutting down; runs go on, so ask again")

// Run serves until ctx ends.
func (r *Router) Run(ctx context.Context) error {
	if r.Token() == "" {
		return errors.New("the router needs an API token: set BROOD_TOKEN")
	}
	r.gate = auth.NewGate(r.DB, r.Token, r.Log)
	r.trees = &trees.Trees{DB: r.DB, Bus: r.Bus, Commands: r.Commands}
	r.trees.Files = folder.Limited(r.Folders.Files, r.Config.Current)
	stopListening, err := r.trees.Listen()
	if err != nil {
		return err
	}
	defer stopListening()
	checks := &readiness{Server: health.NewServer(), probe: func(ctx context.Context) error {
		_, err := r.trees.Load(ctx)
		return err
	}}
	group, ctx := errgroup.WithContext(ctx)
	r.files = &files.Server{Config: r.Config, DB: r.DB, Folders: r.trees.Files, Refuse: r.writeError}
	r.chats = chat.New(ctx, r.Config, r.trees, r.files, r.Log)
	err = r.register(ctx, checks)
	if err != nil {
		return err
	}

	go r.gate.Run(ctx)
	group.Go(r.chats.Run)
	group.Go(func() error { return r.serve(ctx) })
	group.Go(func() error {
		for ctx.Err() == nil {
			ready := checks.ready() // it waits for a scheduler, for up to a second
			if ready {
				r.Ready()
				break
			}
		}
		return nil
	})
	return group.Wait()
}

// register lists all that the port serves. Each route also needs its line in package auth.
func (r *Router) register(ctx context.Context, checks *readiness) error {
	folders := r.trees.Files
	service := &api.Server{Config: r.Config, Trees: r.trees, Files: r.files, Vault: r.Vault, Copies: r.Folders}
	chats := chat.Service{Chats: r.chats}
	jobs := &api.Jobs{Config: r.Config, DB: r.DB, Vault: r.Vault}
	models := &api.Models{Config: r.Config, Trees: r.trees}
	workflows := &api.Workflows{API: service}
	records := &api.Record{API: service, Folders: folder.Store{Files: folders, Copies: r.Folders.Copies}}
	lessons := &api.Lessons{Config: r.Config, DB: r.DB, Files: folders}
	users := &api.Users{Trees: r.trees}
	keys := &api.Keys{Config: r.Config, DB: r.DB, Gate: r.gate, Vault: r.Vault}
	webConsole := &console.Server{Gate: r.gate, Explain: r.explain}
	inboundHooks := &hooks.Server{
		Config:      r.Config,
		Trees:       r.trees,
		WrongTokens: &auth.WrongTokens{Log: r.Log, Of: "the hooks"},
		Explain:     r.explain,
	}
	r.openAI = &openai.Server{Config: r.Config, DB: r.DB, Trees: r.trees, API: service, Explain: r.explain}
	r.jsonRoutes = jsonRoutes()
	r.gateway = r.newGateway()

	r.mux = http.NewServeMux()
	r.mux.Handle("GET /readyz", checks)
	r.mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "alive") })
	r.mux.Handle(chat.WebhookPattern, r.chats)
	webConsole.Register(r.mux)
	inboundHooks.Register(r.mux)
	(&a2a.Server{Config: r.Config, API: service, Refuse: r.writeError, Explain: r.explain}).Register(r.mux)
	r.mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	r.mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	r.mux.HandleFunc("GET /openapi.json", serveOpenAPI)
	r.mux.HandleFunc(eventsPattern, r.serveEvents)
	r.mux.Handle(auth.GatewayPattern, r.gateway)

	r.grpc = grpc.NewServer(
		grpc.MaxRecvMsgSize(maxRequestBytes),
		grpc.UnaryInterceptor(r.unaryStatus),
		grpc.StreamInterceptor(r.streamStatus),
	)
	healthpb.RegisterHealthServer(r.grpc, checks)
	reflection.Register(r.grpc)
	broodv1.RegisterBroodServiceServer(r.grpc, service)
	broodv1.RegisterChatServiceServer(r.grpc, chats)
	broodv1.RegisterFileServiceServer(r.grpc, r.files)
	broodv1.RegisterJobServiceServer(r.grpc, jobs)
	broodv1.RegisterKeyServiceServer(r.grpc, keys)
	broodv1.RegisterLessonServiceServer(r.grpc, lessons)
	broodv1.RegisterModelServiceServer(r.grpc, models)
	broodv1.RegisterRecordServiceServer(r.grpc, records)
	broodv1.RegisterUserServiceServer(r.grpc, users)
	broodv1.RegisterWorkflowServiceServer(r.grpc, workflows)
	return errors.Join(
		r.openAI.Register(ctx, r.mux),
		broodv1.RegisterBroodServiceHandlerServer(ctx, r.gateway, service),
		broodv1.RegisterChatServiceHandlerServer(ctx, r.gateway, chats),
		broodv1.RegisterJobServiceHandlerServer(ctx, r.gateway, jobs),
		broodv1.RegisterKeyServiceHandlerServer(ctx, r.gateway, keys),
		broodv1.RegisterLessonServiceHandlerServer(ctx, r.gateway, lessons),
		broodv1.RegisterModelServiceHandlerServer(ctx, r.gateway, models),
		broodv1.RegisterRecordServiceHandlerServer(ctx, r.gateway, records),
		broodv1.RegisterUserServiceHandlerServer(ctx, r.gateway, users),
		broodv1.RegisterWorkflowServiceHandlerServer(ctx, r.gateway, workflows),
	)
}

// newServer gives every call a context that comes from base.
func (r *Router) newServer(base context.Context) *http.Server {
	stalls := &stall.Guard{Grace: stallGrace, Timeout: stallTimeout, MaxBytes: maxStalledBytes}
	protocols := &http.Protocols{}
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Handler:           stalls.Wrap(r.allowOrigins(http.HandlerFunc(r.guard))),
		BaseContext:       func(net.Listener) context.Context { return base },
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       5 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		Protocols:         protocols,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: 10_000,
			SendPingTimeout:      30 * time.Second,
			WriteByteTimeout:     stallTimeout,
		},
		ErrorLog: slog.NewLogLogger(r.Log.Handler(), slog.LevelDebug),
	}
}

func (r *Router) serve(ctx context.Context) error {
	calls, cutCalls := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cutCalls(errShuttingDown)
	server := r.newServer(calls)
	served := make(chan error, 1)
	go func() {
		tls := r.Config.Current().Gateway
		if tls.CertFile != "" {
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
	// Calls get one grace to finish, and those that are then cut get another to say so.
	cutLater := time.AfterFunc(shutdownGrace, func() { cutCalls(errShuttingDown) })
	defer cutLater.Stop()
	shutdownCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*shutdownGrace)
	defer cancel()
	_ = server.Shutdown(shutdownCtx) // Close ends what is left
	return server.Close()
}
