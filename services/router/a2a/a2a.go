// Package a2a serves each agent over A2A 1.0, in its JSON-RPC binding.
//
// A task is a tree, and a context is a session. The package keeps nothing of its own, so any router can answer for
// any task. The SDK decodes requests and encodes answers; its executor, task store and queues are not used.
package a2a

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	sdklog "github.com/a2aproject/a2a-go/v2/log"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/reload"
	"github.com/brood-agents/brood/internal/header"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/services/router/api"
	"github.com/brood-agents/brood/services/router/auth"
)

const keepAliveEvery = 15 * time.Second

// Server serves the routes that Register adds.
type Server struct {
	Config *reload.Source
	API    *api.Server
	// Refuse answers an HTTP request with an error, and Explain gives an error's status and the words that are safe.
	Refuse  func(http.ResponseWriter, *http.Request, error)
	Explain func(*http.Request, error) (int, string)
}

// Register adds the routes. Those that name no agent stand for the caller's default one.
func (s *Server) Register(mux *http.ServeMux) {
	mux.HandleFunc("GET /.well-known/agent-card.json", s.serveCard)
	mux.HandleFunc("GET /a2a/{agent}/.well-known/agent-card.json", s.serveCard)
	mux.HandleFunc("GET /a2a/{agent}", s.serveCard)
	mux.HandleFunc("POST /a2a/{agent}", s.serveCall)
	mux.HandleFunc("POST /a2a", s.serveCall)
}

func (s *Server) serveCall(w http.ResponseWriter, req *http.Request) {
	c, err := s.newCall(req)
	if err != nil {
		s.Refuse(w, req, err)
		return
	}
	// The SDK logs only that a client has gone.
	ctx := sdklog.AttachLogger(req.Context(), slog.New(slog.DiscardHandler))
	handler := a2asrv.NewJSONRPCHandler(methods{c}, a2asrv.WithTransportKeepAlive(keepAliveEvery))
	handler.ServeHTTP(w, req.WithContext(ctx))
}

// A call is one request to one agent.
type call struct {
	*Server
	http   *http.Request
	cfg    *config.Config
	caller *auth.Caller
	agent  *config.Agent
	user   string // as the request names it; may be empty
}

func (s *Server) newCall(req *http.Request) (*call, error) {
	c := &call{Server: s, http: req, cfg: s.Config.Current(), caller: auth.From(req.Context())}
	agentID := cmp.Or(strings.TrimSpace(req.PathValue("agent")), c.caller.DefaultAgentID(c.cfg))
	var err error
	c.agent, err = c.caller.Agent(c.cfg, agentID)
	if err != nil {
		return nil, err
	}
	c.user, err = header.Decode(req.Header.Get(header.User))
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "the header %s must be percent-encoded", header.User)
	}
	for name := range req.URL.Query() {
		if name != sdk.SvcParamVersion {
			return nil, refusal.New(refusal.Invalid, "this call has no query parameter %.64q", name)
		}
	}
	return c, nil
}

// check refuses what no method can serve.
func (c *call) check(tenant string) error {
	version := cmp.Or(c.http.Header.Get(sdk.SvcParamVersion), c.http.URL.Query().Get(sdk.SvcParamVersion))
	switch {
	case version != "" && !strings.HasPrefix(version+".", string(sdk.Version)+"."):
		return fault(sdk.ErrVersionNotSupported, "brood speaks A2A %s, and not %.16q", sdk.Version, version)
	case tenant != "":
		return fault(sdk.ErrInvalidParams, "brood takes no tenant: the key decides the project")
	default:
		return nil
	}
}

// narrow returns a context in which the store shows only the work of the request's user, if it names one.
func (c *call) narrow(ctx context.Context) (context.Context, error) {
	return auth.Narrow(ctx, c.API.Trees.DB, "", c.user)
}

func fault(kind error, format string, args ...any) error {
	return sdk.NewError(kind, fmt.Sprintf(format, args...))
}

// protocolError gives any error one of the protocol's codes.
func (c *call) protocolError(err error) error {
	_, isProtocols := errors.AsType[*sdk.Error](err)
	if err == nil || isProtocols {
		return err
	}
	kind := sdk.ErrServerError
	switch refusal.Reason(err) {
	case refusal.Invalid, refusal.KeyReused, refusal.TooLarge:
		kind = sdk.ErrInvalidParams
	case refusal.NotFound:
		kind = sdk.ErrTaskNotFound
	case refusal.RunEnded, refusal.WrongState:
		kind = sdk.ErrUnsupportedOperation
	case refusal.Forbidden:
		kind = sdk.ErrUnauthorized
	case refusal.Unauthenticated:
		kind = sdk.ErrUnauthenticated
	}
	_, words := c.Explain(c.http, err)
	return sdk.NewError(kind, words)
}
