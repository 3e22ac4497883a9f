// Package agent is the model loop: it builds the prompt, calls the model, and runs the tools
// that the model asks for. Each step holds at most one model call.
package agent

import (
	"context"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.opentelemetry.io/otel/metric"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/model"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/sent"
	"github.com/brood-agents/brood/internal/telemetry"
	"github.com/brood-agents/brood/services/worker/runtime"
	"github.com/brood-agents/brood/services/worker/tools"
)

const (
	cachedPreambles = 512
	cachedFormats   = 64
)

// Shared is what all the model loops of one worker have in common.
type Shared struct {
	client    *model.Client
	preambles *lru.Cache[preambleKey, *model.Preamble]
	formats   *lru.Cache[string, *model.Format] // by schema
	prompts   *sent.Prompts
	callTime  metric.Float64Histogram
	toolCalls metric.Int64Counter
}

// NewShared sets up the connections, caches and metrics.
func NewShared() (*Shared, error) {
	preambles, err := lru.New[preambleKey, *model.Preamble](cachedPreambles)
	if err != nil {
		return nil, err
	}
	formats, err := lru.New[string, *model.Format](cachedFormats)
	if err != nil {
		return nil, err
	}
	instruments := telemetry.NewInstruments()
	shared := &Shared{
		client:    model.NewClient(),
		preambles: preambles,
		formats:   formats,
		prompts:   sent.NewPrompts(),
		callTime:  instruments.Seconds("brood.model.call.duration", "Model calls, by model and outcome"),
		toolCalls: instruments.Counter("brood.tool.calls", "Tool calls that a worker ran, by tool and outcome"),
	}
	return shared, instruments.Err()
}

// CloseConnections closes those that are idle.
func (s *Shared) CloseConnections() { s.client.Close() }

// ForgetUser drops the prompts that hold a user's notes.
func (s *Shared) ForgetUser(userID string) {
	for _, key := range s.preambles.Keys() {
		if key.userID == userID {
			s.preambles.Remove(key)
		}
	}
}

// A Runtime lasts one turn.
type Runtime struct {
	*Shared
	turn runtime.Turn
	// intent is the call with side effects that the last step announced.
	intent *tools.Call
	// afterCommit is what the last step's calls have left to do. A turn goes on only once its step is committed.
	afterCommit []func(context.Context)
}

// New returns the runtime for one turn.
func New(shared *Shared, turn runtime.Turn) *Runtime { return &Runtime{Shared: shared, turn: turn} }

// Close does nothing, since no work outlasts its step.
func (*Runtime) Close() {}

// A stepMaker holds all that one step is made from.
type stepMaker struct {
	*Runtime
	*tools.Env
	ctx        context.Context
	transcript []*broodv1.Message

	models     []string // the run's model and its fallbacks
	onFallback bool     // whether Env.Model is one of those fallbacks
	offered    []*tools.Tool
}

// Step works on the open calls of the last reply if there are any, and otherwise turns to the model.
func (r *Runtime) Step(ctx context.Context, env *tools.Env, transcript []*broodv1.Message) *busv1.Step {
	for _, tidy := range r.afterCommit {
		tidy(ctx)
	}
	r.afterCommit = nil
	s := &stepMaker{Runtime: r, Env: env, ctx: ctx, transcript: transcript}
	s.Transcript = transcript
	s.Record = s.afterEscalation()
	err := s.setUp()
	if err != nil {
		return runtime.Fail(&busv1.Step{}, broodv1.EndReason_END_REASON_CONFIG, "%v", err)
	}
	if s.Record.GetKeepingAlive() {
		return s.keepAlive()
	}
	if calls := s.openCalls(); len(calls) > 0 {
		return s.addCalls(&busv1.Step{}, calls)
	}
	step := s.withChatFiles(s.think())
	if step == nil || step.GetNext() != nil {
		return step
	}
	return s.addCalls(step, record.Calls(step.GetMessage()))
}
