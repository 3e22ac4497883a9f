package openai

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/services/router/api"
	"github.com/brood-agents/brood/services/router/trees"
)

const (
	keyHeader     = "Idempotency-Key"
	agentHeader   = "X-Openclaw-Agent-Id"
	sessionHeader = "X-Openclaw-Session-Key"
	modelHeader   = "X-Openclaw-Model"
	channelHeader = "X-Openclaw-Message-Channel"
	// retryHeader is how the official clients count their own repeats of a request.
	retryHeader = "X-Stainless-Retry-Count"
	// retryWindow is how long after a run's end such a repeat can still be meant for it.
	retryWindow  = 2 * time.Minute
	maxUserBytes = 256
)

type request struct {
	Model, User   string
	Messages      []message
	N             int
	Stream        bool
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	ToolChoice json.RawMessage `json:"tool_choice"`
}

func invalid(format string, args ...any) error { return refusal.New(refusal.Invalid, format, args...) }

func header(req *http.Request, name string) string { return record.Clean(req.Header.Get(name)) }

func readRequest(req *http.Request) (*request, error) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, invalid("the body is cut short, or longer than the limit of 8 MiB")
	}
	in := &request{}
	if err := json.Unmarshal(body, in); err != nil {
		return nil, invalid("the body is not a chat completion request: %v", err)
	}
	switch choice := string(in.ToolChoice); {
	case in.N > 1:
		return nil, invalid("n must be 1")
	case choice == `"required"` || strings.HasPrefix(choice, "{"):
		return nil, invalid("tool_choice cannot force a call: an agent uses its own tools, not the caller's")
	}
	return in, nil
}

// agentOf finds the agent that a model's name stands for. It is nil where the name leaves that open.
func agentOf(cfg *config.Config, model string) (*config.Agent, error) {
	prefix, id, _ := strings.Cut(strings.Replace(strings.ToLower(strings.TrimSpace(model)), ":", "/", 1), "/")
	switch {
	case prefix != "" && prefix != "brood" && prefix != "openclaw" && prefix != "agent":
		return nil, refusal.New(refusal.NotFound, "there is no model %.100q; use brood, or brood/AGENT", model)
	case id == "default" && cfg.Agent(id) == nil:
		return nil, nil
	}
	return validate.Agent(cfg, id, nil)
}

// destination finds the agent and the session, which is a new one unless the caller names it or a user.
func destination(cfg *config.Config, req *http.Request, in *request) (*config.Agent, string, error) {
	named, err := agentOf(cfg, in.Model)
	if err != nil {
		return nil, "", err
	}
	agentID, session := header(req, agentHeader), header(req, sessionHeader)
	if agentID == "" && named != nil {
		agentID = named.ID
	}
	switch {
	case session != "":
	case len(in.User) > maxUserBytes:
		session = fmt.Sprintf("openai-user:%x", sha256.Sum256([]byte(in.User)))
	case in.User != "":
		session = "openai-user:" + in.User
	default:
		session = "openai:" + uid.New()
	}
	agent, key, err := api.Destination(cfg, agentID, session, nil)
	if err != nil {
		return nil, "", err
	}
	if kind, _, _ := strings.Cut(strings.TrimPrefix(key, "agent:"+agent.ID+":"), ":"); kind == "subagent" || kind == "cron" || kind == "acp" {
		return nil, "", invalid("%s cannot name a %s session", strings.ToLower(sessionHeader), kind)
	}
	return agent, key, nil
}

func (s *Server) plan(req *http.Request, in *request) (*busv1.Submit, error) {
	cfg := s.Config.Current()
	agent, key, err := destination(cfg, req, in)
	if err != nil {
		return nil, err
	}
	session, err := s.Trees.DB.Session(req.Context(), key)
	if err != nil && refusal.Reason(err) != refusal.NotFound {
		return nil, err
	}
	input, err := convert(in.Messages, session == nil)
	if err != nil {
		return nil, err
	}
	m := submit.Message{
		Agent: agent, SessionKey: key, Text: cmp.Or(strings.TrimSpace(record.Text(input[len(input)-1])), "(an image)"), Model: header(req, modelHeader),
		Caller: trace.SpanContextFromContext(propagation.TraceContext{}.Extract(req.Context(), propagation.HeaderCarrier(req.Header))),
	}
	if channel := header(req, channelHeader); channel != "" {
		m.Origin = &broodv1.Origin{Channel: channel}
	}
	submission, err := submit.Root(cfg, m)
	if err != nil {
		return nil, err
	}
	submission.Input = input
	return submission, nil
}

// keyFor gives a request its key. Without one from the caller, the key starts with the
// request's digest, so that a client's own repeat after a timeout finds the run it started.
func (s *Server) keyFor(req *http.Request, in *request, runID string) (trees.Key, error) {
	data, err := json.Marshal([]any{in.Model, in.User, in.Messages, header(req, agentHeader), header(req, sessionHeader), header(req, modelHeader)})
	if err != nil {
		return trees.Key{}, err
	}
	digest := sha256.Sum256(data)
	if name := header(req, keyHeader); name != "" {
		return trees.Key{Name: "openai:" + name, Digest: digest[:]}, validate.Key(keyHeader, name)
	}
	prefix, earlier := fmt.Sprintf("openai-digest:%x:", digest[:16]), ""
	if count := header(req, retryHeader); count != "" && count != "0" {
		earlier, err = s.Trees.DB.LatestKey(req.Context(), prefix, time.Now().Add(-retryWindow))
	}
	return trees.Key{Name: cmp.Or(earlier, prefix+runID)}, err
}
