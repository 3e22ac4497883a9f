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
	"github.com/brood-agents/brood/internal/rights"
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
	err = json.Unmarshal(body, in)
	if err != nil {
		return nil, invalid("the body is not a chat completion request: %v", err)
	}
	toolChoice := string(in.ToolChoice)
	switch {
	case in.N > 1:
		return nil, invalid("n must be 1")
	case toolChoice == `"required"` || strings.HasPrefix(toolChoice, "{"):
		return nil, invalid("tool_choice cannot force a call: an agent uses its own tools, not the caller's")
	}
	return in, nil
}

// agentOf finds the agent that a model's name stands for. It is nil where the name leaves that open.
func agentOf(cfg *config.Config, model string) (*config.Agent, error) {
	name := strings.ToLower(strings.TrimSpace(model))
	prefix, id, _ := strings.Cut(strings.Replace(name, ":", "/", 1), "/")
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
	agentID := header(req, agentHeader)
	if agentID == "" && named != nil {
		agentID = named.ID
	}
	agent, key, err := api.Destination(cfg, agentID, sessionName(req, in.User), nil)
	if err != nil {
		return nil, "", err
	}
	kind, _, _ := strings.Cut(strings.TrimPrefix(key, "agent:"+agent.ID+":"), ":")
	if kind == "subagent" || kind == "cron" || kind == "acp" {
		return nil, "", invalid("%s cannot name a %s session", strings.ToLower(sessionHeader), kind)
	}
	return agent, key, nil
}

func sessionName(req *http.Request, user string) string {
	named := header(req, sessionHeader)
	switch {
	case named != "":
		return named
	case len(user) > maxUserBytes:
		return fmt.Sprintf("openai-user:%x", sha256.Sum256([]byte(user)))
	case user != "":
		return "openai-user:" + user
	default:
		return "openai:" + uid.New()
	}
}

// submission describes the run that a request starts.
func (s *Server) submission(req *http.Request, in *request) (*busv1.Submit, error) {
	cfg := s.Config.Current()
	agent, sessionKey, err := destination(cfg, req, in)
	if err != nil {
		return nil, err
	}
	session, err := s.Trees.Session(req.Context(), record.SessionNamed(rights.Operator(), sessionKey))
	if err != nil {
		return nil, err
	}
	input, err := convert(in.Messages, session == nil)
	if err != nil {
		return nil, err
	}
	lastText := strings.TrimSpace(record.Text(input[len(input)-1]))
	traced := propagation.TraceContext{}.Extract(req.Context(), propagation.HeaderCarrier(req.Header))
	message := submit.Message{
		Rights:     rights.Operator(),
		Agent:      agent,
		SessionKey: sessionKey,
		Text:       cmp.Or(lastText, "(an image)"),
		Model:      header(req, modelHeader),
		Caller:     trace.SpanContextFromContext(traced),
	}
	channel := header(req, channelHeader)
	if channel != "" {
		message.Origin = &broodv1.Origin{Channel: channel}
	}
	submission, err := submit.Root(cfg, message)
	if err != nil {
		return nil, err
	}
	submission.Input = input
	return submission, nil
}

// keyFor gives a request its key. Without one from the caller, the key starts with the
// request's digest, so that a client's own repeat after a timeout finds the run it started.
func (s *Server) keyFor(req *http.Request, in *request, runID string) (trees.Key, error) {
	meaning, err := json.Marshal([]any{
		in.Model, in.User, in.Messages, header(req, agentHeader), header(req, sessionHeader), header(req, modelHeader),
	})
	if err != nil {
		return trees.Key{}, err
	}
	digest := sha256.Sum256(meaning)
	name := header(req, keyHeader)
	if name != "" {
		return trees.Key{Name: "openai:" + name, Digest: digest[:]}, validate.Key(keyHeader, name)
	}
	prefix := fmt.Sprintf("openai-digest:%x:", digest[:16])
	repeats := header(req, retryHeader)
	if repeats == "" || repeats == "0" {
		return trees.Key{Name: prefix + runID}, nil
	}
	earlier, err := s.Trees.DB.LatestKey(req.Context(), prefix, time.Now().Add(-retryWindow))
	return trees.Key{Name: cmp.Or(earlier, prefix+runID)}, err
}
