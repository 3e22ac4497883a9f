// Package submit turns a request for a run into the command that starts it. All
// that the config decides about a new run is decided here, whoever asks.
package submit

import (
	"cmp"
	"math"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/modelroute"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/telemetry"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/internal/validate"
)

const (
	previewBytes = 200
	// promptAllowance stands in for the system prompt and tools in a run's
	// first reservation. A worker that needs more asks for it.
	promptAllowance = 8192
	usualPrompt     = 3000
)

// A Message asks for a root run.
type Message struct {
	Agent      *config.Agent
	SessionKey string
	Text       string
	Images     []*broodv1.Image
	Label      string
	Lane       broodv1.Lane // the default is the main lane
	Origin     *broodv1.Origin
	ReplyTo    *storev1.Address
	Budget     *broodv1.Budget   // narrows the agent's
	Session    *broodv1.Session  // needed only with a dollar limit, as it may have a model of its own
	Model      string            // in place of the session's or the agent's
	Thinking   string            // likewise
	Caller     trace.SpanContext // the trace to continue, if valid
}

// Root plans the run for a message.
func Root(cfg *config.Config, m Message) (*busv1.Submit, error) {
	if err := cmp.Or(validate.Key("label", m.Label), validate.Budget(m.Budget), validate.Origin(m.Origin)); err != nil {
		return nil, err
	}
	input := &broodv1.Message{Role: record.User}
	if m.Text != "" || len(m.Images) == 0 {
		if err := validate.Text("text", m.Text); err != nil {
			return nil, err
		}
		input.Parts = append(input.Parts, record.TextPart(m.Text))
	}
	for _, image := range m.Images {
		input.Parts = append(input.Parts, &broodv1.Part{Kind: &broodv1.Part_Image{Image: image}})
	}
	submit := &busv1.Submit{
		Run: &broodv1.Run{
			Id: uid.New(), SessionKey: m.SessionKey, AgentId: m.Agent.ID, Label: m.Label, Task: preview(m.Text),
			Lane: cmp.Or(m.Lane, broodv1.Lane_LANE_MAIN),
		},
		Spec: &storev1.Spec{
			TimeoutSeconds: seconds(m.Agent.Timeout), ReplyTo: m.ReplyTo, Chat: m.ReplyTo.GetChat(),
			Rights: rights.Narrow(rights.Operator(), &storev1.Rights{
				Sandboxed: policy.Sandboxed(m.Agent, m.SessionKey), Origin: m.Origin, CostLimited: limitsCost(m.Budget),
			}),
		},
		Input: []*broodv1.Message{input},
	}
	StartTree(submit, m.Agent, m.Budget, m.Caller)
	useACP(submit, ACPOf(cfg, m.Agent, m.SessionKey, m.Origin))
	if err := chooseModel(cfg, m.Agent, submit, m.Model, m.Thinking); err != nil {
		return nil, err
	}
	return submit, modelroute.CheckPrices(cfg, m.Agent, submit.GetSpec(), m.Session)
}

// StartTree makes a run the root of a tree, with a budget and a trace of its own.
func StartTree(submit *busv1.Submit, agent *config.Agent, asked *broodv1.Budget, caller trace.SpanContext) {
	submit.Run.ParentRunId, submit.Spec.ParentSpanId = "", nil
	submit.Run.Budget = &broodv1.Budget{
		MaxRuns:    tighter(int32(min(agent.Budget.MaxRuns, math.MaxInt32)), asked.GetMaxRuns()),
		MaxTokens:  tighter(agent.Budget.MaxTokens, asked.GetMaxTokens()),
		MaxCostUsd: tighter(agent.Budget.MaxCostUSD, asked.GetMaxCostUsd()),
	}
	submit.Run.TraceId = telemetry.NewTraceID().String()
	if span := caller.SpanID(); caller.IsValid() {
		submit.Run.TraceId, submit.Spec.ParentSpanId = caller.TraceID().String(), span[:]
	}
}

// tighter returns the lower of two limits, of which zero is none.
func tighter[N int32 | int64 | float64](a, b N) N {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}

// chooseModel applies the asker's choices, and estimates the first call.
func chooseModel(cfg *config.Config, agent *config.Agent, submit *busv1.Submit, ref, thinking string) error {
	if submit.GetSpec().GetRuntime() == storev1.Runtime_RUNTIME_ACP { // it has models of its own
		return nil
	}
	if thinking = strings.TrimSpace(thinking); thinking != "" {
		level, err := config.ParseThinking(thinking)
		if err != nil {
			return refusal.New(refusal.Invalid, "thinking: %v", err)
		}
		submit.Spec.Thinking = string(level)
	}
	if ref = strings.TrimSpace(ref); ref != "" {
		if err := validate.Key("model", ref); err != nil {
			return err
		}
		model, err := cfg.Model(agent, ref)
		if err != nil {
			return refusal.New(refusal.Invalid, "model: %v", err)
		}
		submit.Spec.Models = []string{model.Ref()}
	}
	return ExpectFirstCall(cfg, agent, submit)
}

// ExpectFirstCall estimates what a run's first model call will need.
func ExpectFirstCall(cfg *config.Config, agent *config.Agent, submit *busv1.Submit) error {
	if submit.GetSpec().GetRuntime() == storev1.Runtime_RUNTIME_ACP {
		return nil
	}
	size := 0
	for _, m := range submit.GetInput() {
		size += len(record.Text(m))
	}
	// Without a usable model there is nothing to reserve, and the worker says what is wrong.
	if refs := modelroute.Models(agent, submit.GetSpec(), nil); len(refs) > 0 {
		if model, err := cfg.Model(agent, refs[0]); err == nil {
			submit.Needed = modelroute.Reservation(model, promptAllowance+size/2, model.MaxTokens)
			submit.ModelRoutes = modelroute.For(cfg, agent, refs).List
			submit.Prompt = &storev1.PromptSize{Tokens: usualPrompt, Bound: promptAllowance}
		}
	}
	return nil
}

// PolicyQuery describes a run to the tool policy, all but its model and its sandbox.
func PolicyQuery(agent *config.Agent, run *broodv1.Run, spec *storev1.Spec) policy.Query {
	query := policy.Query{Agent: agent, Depth: int(run.GetDepth()), Origin: spec.GetRights().GetOrigin()}
	for _, list := range spec.GetRights().GetTools() {
		query.Lists = append(query.Lists, list.GetAllow())
	}
	return query
}

func seconds(d time.Duration) int32 { return int32(min(math.Ceil(d.Seconds()), math.MaxInt32)) }

func preview(text string) string {
	return record.Clip(strings.Join(strings.Fields(record.Clip(text, 2*previewBytes)), " "), previewBytes)
}
