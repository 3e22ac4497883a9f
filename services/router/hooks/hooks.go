// Package hooks serves /hooks/wake and /hooks/agent, which have a token of their own.
package hooks

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/reload"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/services/router/auth"
	"github.com/brood-agents/brood/services/router/trees"
)

const maxBodyBytes = 256 << 10

// Server is safe for concurrent use.
type Server struct {
	Config      *reload.Source
	Trees       *trees.Trees
	WrongTokens *auth.WrongTokens
	// Explain gives an error's HTTP status and the words that are safe to show.
	Explain func(*http.Request, error) (status int, message string)
}

// A body is what either hook is sent.
type body struct {
	AgentID, SessionKey string

	// For /hooks/wake.
	Text string
	Mode wakeMode

	// For /hooks/agent.
	Message, Name          string
	Model, Thinking        string
	Channel, To, AccountID string
	Deliver                *bool
	TimeoutSeconds         int32
	WaitForCompletion      bool
}

// A call is a request that has been let in and read.
type call struct {
	body
	cfg   *config.Config
	agent *config.Agent
	key   trees.Key
}

type answer struct {
	OK           bool     `json:"ok"`
	Error        string   `json:"error,omitempty"`
	Mode         wakeMode `json:"mode,omitempty"`
	EventOutcome string   `json:"eventOutcome,omitempty"`
	RunID        string   `json:"runId,omitempty"`
	Status       string   `json:"status,omitempty"`
}

// Register adds the routes.
func (s *Server) Register(mux *http.ServeMux) {
	mux.Handle("POST /hooks/wake", s.handler(s.wake))
	mux.Handle("POST /hooks/agent", s.handler(s.startRun))
}

type hook func(context.Context, *call) (answer, error)

func (s *Server) handler(do hook) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		status := http.StatusOK
		out, err := s.serve(req, do)
		out.OK = out.Error == ""
		if err != nil {
			out = answer{}
			status, out.Error = s.Explain(req, err)
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(out) // the caller may be gone
	}
}

func (s *Server) serve(req *http.Request, do hook) (answer, error) {
	cfg := s.Config.Current()
	err := s.admit(req, cfg.Hooks)
	if err != nil {
		return answer{}, err
	}
	in, err := readCall(req, cfg)
	if err != nil {
		return answer{}, err
	}
	return do(req.Context(), in)
}

func readCall(req *http.Request, cfg *config.Config) (*call, error) {
	data, err := io.ReadAll(io.LimitReader(req.Body, maxBodyBytes+1))
	if err != nil || len(data) > maxBodyBytes {
		return nil, refusal.New(refusal.Invalid, "the body is cut short, or longer than the limit of 256 KiB")
	}
	in := &call{cfg: cfg}
	err = json.Unmarshal(data, &in.body)
	wrongType, isWrongType := errors.AsType[*json.UnmarshalTypeError](err)
	if isWrongType && wrongType.Field != "" {
		return nil, refusal.New(refusal.Invalid, "%s cannot be this %s", wrongType.Field, wrongType.Value)
	}
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "the body is not a JSON object: %v", err)
	}
	in.agent, err = validate.Agent(cfg, in.AgentID, cfg.DefaultAgent)
	if err != nil {
		return nil, err
	}
	key := record.Clean(req.Header.Get("Idempotency-Key"))
	err = validate.Key("Idempotency-Key", key)
	if err != nil {
		return nil, err
	}
	if !cfg.Hooks.Allow(in.agent) {
		return nil, refusal.New(refusal.Forbidden, "hooks.allowedAgentIds does not have the agent %s", in.agent.ID)
	}
	if key != "" {
		digest := sha256.Sum256(data)
		in.key = trees.Key{Name: "hook:" + key, Digest: digest[:]}
	}
	return in, nil
}
