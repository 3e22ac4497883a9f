package model

import (
	"context"
	"encoding/json"
	"errors"
	"hash/maphash"
	"slices"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
)

const (
	rememberedRefusals = 1024
	// refusalLife is how long a constraint that a provider has refused is not sent to it again.
	refusalLife = time.Hour
)

// A ToolDemand says that a reply must call a tool: the one that it names, or else any.
type ToolDemand struct{ Name string }

// Words puts the demand to a model.
func (d *ToolDemand) Words() string {
	if d.Name == "" {
		return "[Your next reply must call one of your tools.]"
	}
	return "[Your next reply must call the tool " + d.Name + ".]"
}

// A constraint is what a provider is asked to enforce. At most one of its fields is set.
type constraint struct {
	schema json.RawMessage
	demand *ToolDemand
}

// A refusalKey names a constraint at one model.
type refusalKey struct {
	baseURL, model string
	schema         uint64 // a hash; that of no bytes for a demand
}

var schemaSeed = maphash.MakeSeed()

// constrained returns the request as it is sent to a provider that enforces what it asks, if there is hope of that.
func constrained(req Request) (_ Request, enforces bool) {
	if req.Demand != nil {
		req.enforced.demand = req.Demand
		return req, req.Model.API != config.Ollama
	}
	req.enforced.schema = req.Format.strictFor(req.Model)
	toolsInTheWay := len(req.Preamble.tools) > 0 && !callsToolsUnderFormat(req.Model)
	if req.enforced.schema == nil || toolsInTheWay && !req.FormatBeforeTools {
		return req, false
	}
	if toolsInTheWay {
		req.Preamble = NewPreamble(req.Preamble.wholeSystem(), nil)
	}
	return req, true
}

// unconstrained returns the request with its demand in words. The system prompt is to describe its format.
func unconstrained(req Request) Request {
	if req.Demand != nil {
		words := record.NewMessage(record.User, req.Demand.Words())
		req.Messages = slices.Concat(req.Messages, []*broodv1.Message{words})
	}
	return req
}

// attemptConstrained has the provider enforce a request's format or demand. Which models take what changes from
// month to month, and a refusal costs nothing. So it asks, and if it is refused, makes the call without.
func (c *Client) attemptConstrained(ctx context.Context, req Request) (*draft, error) {
	strict, enforces := constrained(req)
	key := refusalKey{req.Model.BaseURL, req.Model.ID, maphash.Bytes(schemaSeed, strict.enforced.schema)}
	refusedAt, _ := c.refusals.Get(key)
	if !enforces || time.Since(refusedAt) < refusalLife {
		return c.attempt(ctx, unconstrained(req))
	}
	d, err := c.attempt(ctx, strict)
	failure, refused := errors.AsType[*Error](err)
	if !refused || failure.Kind != Rejected || d.answering {
		return d, err
	}
	d, err = c.attempt(ctx, unconstrained(req))
	if err == nil {
		c.refusals.Add(key, time.Now())
	}
	return d, err
}

// A namedTool is a choice of tool in Anthropic's protocol and in Responses.
type namedTool struct {
	Type string `json:"type"`
	Name string `json:"name,omitempty"`
}

func (d *ToolDemand) forMessages() *namedTool {
	switch {
	case d == nil:
		return nil
	case d.Name == "":
		return &namedTool{Type: "any"}
	default:
		return &namedTool{Type: "tool", Name: d.Name}
	}
}

// forOpenAI returns the tool_choice of chat completions or of Responses.
func (d *ToolDemand) forOpenAI(api config.API) json.RawMessage {
	switch {
	case d == nil:
		return nil
	case d.Name == "":
		return mustMarshal("required")
	case api == config.OpenAIResponses:
		return mustMarshal(namedTool{Type: "function", Name: d.Name})
	default:
		return json.RawMessage(`{"type":"function","function":{"name":` + string(mustMarshal(d.Name)) + `}}`)
	}
}
