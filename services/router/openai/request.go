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
	"github.com/brood-agents/brood/services/router/auth"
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
	retryWindow    = 2 * time.Minute
	maxTemperature = 2
)

type request struct {
	Model, User      string
	SafetyIdentifier string `json:"safety_identifier"` // the newer name of user
	Messages         []message
	Temperature      *float64
	ReasoningEffort  string `json:"reasoning_effort"`
	Stream           bool
	StreamOptions    struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

func invalid(format string, args ...any) error { return refusal.New(refusal.Invalid, format, args...) }

func header(req *http.Request, name string) string { return record.Clean(req.Header.Get(name)) }

func readRequest(req *http.Request) (*request, error) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, invalid("the body is cut short, or longer than the limit of 8 MiB")
	}
	in := &request{}
	var fields map[string]json.RawMessage
	for _, into := range []any{&fields, in} {
		err = json.Unmarshal(body, into)
		if err != nil {
			return nil, invalid("the body is not a chat completion request: %v", err)
		}
	}
	in.User = cmp.Or(in.User, in.SafetyIdentifier)
	switch {
	case in.SafetyIdentifier != "" && in.SafetyIdentifier != in.User:
		return nil, invalid("user and safety_identifier name two users; give one of them")
	case in.Temperature != nil && (*in.Temperature < 0 || *in.Temperature > maxTemperature):
		return nil, invalid("temperature must be from 0 to %d", maxTemperature)
	}
	return in, checkFields(fields)
}

// thinking translates OpenAI's reasoning_effort.
func (in *request) thinking() string {
	if in.ReasoningEffort == "none" {
		return "off"
	}
	return in.ReasoningEffort
}

// agentOf finds the agent that a model's name stands for. It is nil where the name leaves that open.
func agentOf(caller *auth.Caller, cfg *config.Config, model string) (*config.Agent, error) {
	name := strings.ToLower(strings.TrimSpace(model))
	prefix, id, _ := strings.Cut(strings.Replace(name, ":", "/", 1), "/")
	switch {
	case prefix != "" && prefix != "brood" && prefix != "openclaw" && prefix != "agent":
		return nil, refusal.New(refusal.NotFound, "there is no model %.100q; use brood, or brood/AGENT", model)
	case id == "default" && cfg.Agent(id) == nil:
		return nil, nil
	}
	return caller.Agent(cfg, id)
}

// destination finds the agent and the session, which is a new one unless the caller names it.
func destination(cfg *config.Config, req *http.Request, in *request) (*config.Agent, string, error) {
	caller := auth.From(req.Context())
	named, err := agentOf(caller, cfg, in.Model)
	if err != nil {
		return nil, "", err
	}
	agentID := header(req, agentHeader)
	if agentID == "" && named != nil {
		agentID = named.ID
	}
	session := cmp.Or(header(req, sessionHeader), "openai:"+uid.New())
	agent, key, err := api.DestinationFor(caller, cfg, agentID, session, nil)
	if err != nil {
		return nil, "", err
	}
	kind, _, _ := strings.Cut(strings.TrimPrefix(key, "agent:"+agent.ID+":"), ":")
	if kind == "subagent" || kind == "cron" || kind == "acp" {
		return nil, "", invalid("%s cannot name a %s session", strings.ToLower(sessionHeader), kind)
	}
	return agent, key, nil
}

// submission describes the run that a request starts.
func (s *Server) submission(req *http.Request, in *request) (*busv1.Submit, error) {
	cfg := s.Config.Current()
	agent, sessionKey, err := destination(cfg, req, in)
	if err != nil {
		return nil, err
	}
	origin, err := originOf(req)
	if err != nil {
		return nil, err
	}
	held, err := auth.From(req.Context()).RightsFor(req.Context(), s.Trees.DB, in.User)
	if err != nil {
		return nil, err
	}
	session, err := s.Trees.Session(req.Context(), record.SessionNamed(held, sessionKey))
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
		Rights:     held,
		Agent:      agent,
		SessionKey: sessionKey,
		Text:       cmp.Or(lastText, "(an image)"),
		Model:      header(req, modelHeader),
		Thinking:   in.thinking(),
		Origin:     origin,
		Caller:     trace.SpanContextFromContext(traced),
	}
	submission, err := submit.Root(cfg, message)
	if err != nil {
		return nil, err
	}
	submission.Input = input
	submission.Spec.Temperature = in.Temperature
	return submission, nil
}

// originOf returns the channel whose tool policy a request asks for, or nil.
func originOf(req *http.Request) (*broodv1.Origin, error) {
	channel := header(req, channelHeader)
	if channel == "" {
		return nil, nil
	}
	return &broodv1.Origin{Channel: channel}, auth.From(req.Context()).RequireAdmin(strings.ToLower(channelHeader))
}

// keyFor gives a request its key, among those of its user. Without one from the caller, the key starts with
// the request's digest and API key, so that a client's own repeat after a timeout finds the run it started.
func (s *Server) keyFor(req *http.Request, in *request, submission *busv1.Submit) (trees.Key, error) {
	parts := []any{
		in.Model, in.User, in.Messages, header(req, agentHeader), header(req, sessionHeader), header(req, modelHeader),
	}
	if in.Temperature != nil || in.ReasoningEffort != "" { // stored digests of requests without these must still match
		parts = append(parts, in.Temperature, in.ReasoningEffort)
	}
	meaning, err := json.Marshal(parts)
	if err != nil {
		return trees.Key{}, err
	}
	digest := sha256.Sum256(meaning)
	held := submission.GetSpec().GetRights()
	ofUser := trees.KeyPrefix(held)
	name := header(req, keyHeader)
	if name != "" {
		return trees.Key{Name: ofUser + "openai:" + name, Digest: digest[:]}, validate.Key(keyHeader, name)
	}
	prefix := fmt.Sprintf("%sopenai-digest:%x%s:", ofUser, digest[:16], strings.Join(held.GetKeyIds(), ""))
	runID := submission.GetRun().GetId()
	repeats := header(req, retryHeader)
	if repeats == "" || repeats == "0" {
		return trees.Key{Name: prefix + runID}, nil
	}
	earlier, err := s.Trees.DB.LatestKey(req.Context(), prefix, time.Now().Add(-retryWindow))
	return trees.Key{Name: cmp.Or(earlier, prefix+runID)}, err
}
