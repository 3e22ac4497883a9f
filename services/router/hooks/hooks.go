// Package hooks serves /hooks/wake and /hooks/agent, which have a token of their own.
package hooks

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/job"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/services/router/trees"
)

const (
	maxBodyBytes = 256 << 10
	// The events that may wait for one agent's beat.
	maxEvents, maxEventBytes = 1000, 512 << 10
	// wakeGap is the least time between two beats that events start.
	wakeGap = 30 * time.Second
	// maxGuesses is how many wrong tokens one address may send in a minute.
	maxGuesses = 20
)

// Server is safe for concurrent use.
type Server struct {
	Config *config.Source
	Trees  *trees.Trees
	// Explain gives an error's HTTP status and the words that are safe to show.
	Explain func(*http.Request, error) (status int, message string)

	mu      sync.Mutex
	minute  time.Time
	guesses map[string]int
}

type request struct {
	Text, Mode                              string
	Message, Name, AgentID, SessionKey      string
	Channel, To, AccountID, Model, Thinking string
	Deliver                                 *bool
	TimeoutSeconds                          int32
	WaitForCompletion                       bool

	key trees.Key
}

type answer struct {
	OK           bool   `json:"ok"`
	Error        string `json:"error,omitempty"`
	Mode         string `json:"mode,omitempty"`
	EventOutcome string `json:"eventOutcome,omitempty"`
	RunID        string `json:"runId,omitempty"`
	Status       string `json:"status,omitempty"`
}

// Register adds the routes to a mux that asks for no API token.
func (s *Server) Register(mux *http.ServeMux) {
	mux.Handle("POST /hooks/wake", s.handler(s.wake))
	mux.Handle("POST /hooks/agent", s.handler(s.agent))
}

type hook func(*http.Request, *config.Config, *config.Agent, *request) (answer, error)

func (s *Server) handler(do hook) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		cfg, status := s.Config.Current(), http.StatusOK
		var out answer
		err := s.admit(req, cfg.Hooks)
		if err == nil {
			out, err = serve(req, cfg, do)
		}
		if out.OK = err == nil; !out.OK {
			out = answer{}
			status, out.Error = s.Explain(req, err)
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(out) // the caller may be gone
	}
}

func (s *Server) admit(req *http.Request, hooks config.Hooks) error {
	switch {
	case !hooks.Enabled:
		return refusal.New(refusal.NotFound, "hooks are off; set hooks.enabled and hooks.token")
	case req.URL.Query().Has("token"):
		return refusal.New(refusal.Invalid, "send the token in a header, since URLs get logged")
	}
	token := req.Header.Get("X-Openclaw-Token")
	if scheme, bearer, _ := strings.Cut(req.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		token = bearer
	}
	host, _, _ := net.SplitHostPort(req.RemoteAddr)
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.minute) > time.Minute {
		s.minute, s.guesses = time.Now(), map[string]int{}
	}
	switch {
	case s.guesses[host] >= maxGuesses:
		return refusal.New(refusal.QueueFull, "too many wrong tokens; wait a minute")
	case subtle.ConstantTimeCompare([]byte(strings.TrimSpace(token)), []byte(hooks.Token)) != 1:
		s.guesses[host]++
		return refusal.New(refusal.Unauthenticated, "this call needs hooks.token: send Authorization: Bearer TOKEN")
	}
	return nil
}

func serve(req *http.Request, cfg *config.Config, do hook) (answer, error) {
	body, err := io.ReadAll(io.LimitReader(req.Body, maxBodyBytes+1))
	if err != nil || len(body) > maxBodyBytes {
		return answer{}, refusal.New(refusal.Invalid, "the body is cut short, or longer than the limit of 256 KiB")
	}
	in := &request{}
	if err := json.Unmarshal(body, in); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
			return answer{}, refusal.New(refusal.Invalid, "%s cannot be this %s", wrong.Field, wrong.Value)
		}
		return answer{}, refusal.New(refusal.Invalid, "the body is not a JSON object: %v", err)
	}
	key := record.Clean(req.Header.Get("Idempotency-Key"))
	agent, err := validate.Agent(cfg, in.AgentID, cfg.DefaultAgent)
	if err := cmp.Or(err, validate.Key("Idempotency-Key", key)); err != nil {
		return answer{}, err
	}
	if !cfg.Hooks.Allow(agent) {
		return answer{}, refusal.New(refusal.Forbidden, "hooks.allowedAgentIds does not have the agent %s", agent.ID)
	}
	if digest := sha256.Sum256(body); key != "" {
		in.key = trees.Key{Name: "hook:" + key, Digest: digest[:]}
	}
	return do(req, cfg, agent, in)
}

// wake stores an event for the agent's next beat.
func (s *Server) wake(req *http.Request, _ *config.Config, agent *config.Agent, in *request) (answer, error) {
	out, text := answer{Mode: cmp.Or(in.Mode, "now")}, strings.TrimSpace(in.Text)
	switch err := validate.Text("text", text); {
	case err != nil:
		return out, err
	case out.Mode != "now" && out.Mode != "next-heartbeat":
		return out, refusal.New(refusal.Invalid, "mode must be now or next-heartbeat")
	case in.SessionKey != "":
		return out, refusal.New(refusal.Invalid, "a wake goes to the heartbeat's session; for another, use /hooks/agent")
	}
	_, err := s.Trees.DB.ChangeHeartbeat(req.Context(), agent.ID, func(rec *storev1.HeartbeatRecord) error {
		if out.Mode == "now" && rec.GetWakeAt() == nil {
			rec.WakeAt = timestamppb.New(time.Now().Add(max(0, wakeGap-time.Since(rec.GetWokenAt().AsTime()))))
		}
		if out.EventOutcome = "coalesced"; slices.Contains(rec.GetEvents()[rec.GetTaken():], text) {
			return nil
		}
		out.EventOutcome, rec.Events = "queued", append(rec.Events, text)
		if len(rec.GetEvents()) > maxEvents || len(strings.Join(rec.GetEvents(), "")) > maxEventBytes {
			return refusal.New(refusal.QueueFull, "%d events or 512 KiB already wait for a beat; try again later", maxEvents)
		}
		return nil
	})
	return out, err
}

// agent starts a run. The answer never holds its reply.
func (s *Server) agent(req *http.Request, cfg *config.Config, agent *config.Agent, in *request) (answer, error) {
	key, err := submit.OwnSession(agent, cmp.Or(in.SessionKey, cfg.Hooks.DefaultSession, "hook:"+uid.New()))
	var target *broodv1.ChatTarget
	if in.Deliver == nil || *in.Deliver {
		target = &broodv1.ChatTarget{Channel: in.Channel, To: in.To, AccountId: in.AccountID}
	}
	if err := cmp.Or(err, validate.Text("message", in.Message), job.CheckChat(target), checkSession(cfg.Hooks, in.SessionKey)); err != nil {
		return answer{}, err
	}
	replyTo, err := job.ReplyTo(req.Context(), cfg, s.Trees.DB, target, agent.ID, key)
	if err != nil {
		return answer{}, err
	}
	submission, err := submit.Root(cfg, submit.Message{
		Agent: agent, SessionKey: key, Text: in.Message, Label: cmp.Or(in.Name, "hook"), ReplyTo: replyTo, Model: in.Model, Thinking: in.Thinking,
	})
	if err != nil {
		return answer{}, err
	}
	if limit := submission.GetSpec().GetTimeoutSeconds(); in.TimeoutSeconds > 0 && (limit == 0 || in.TimeoutSeconds < limit) {
		submission.Spec.TimeoutSeconds = in.TimeoutSeconds
	}
	run, err := s.Trees.Start(req.Context(), in.key, submission, in.WaitForCompletion)
	return answer{RunID: run.GetId(), Status: record.Word(run.GetState())}, err
}

func checkSession(hooks config.Hooks, asked string) error {
	fits := func(prefix string) bool { return strings.HasPrefix(asked, prefix) }
	switch {
	case asked == "":
	case !hooks.AllowSessionKey:
		return refusal.New(refusal.Invalid, "sessionKey needs hooks.allowRequestSessionKey")
	case hooks.SessionKeyPrefixes != nil && !slices.ContainsFunc(hooks.SessionKeyPrefixes, fits):
		return refusal.New(refusal.Invalid, "sessionKey starts with none of hooks.allowedSessionKeyPrefixes")
	}
	return nil
}
