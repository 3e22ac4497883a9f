// Package submit turns a request for a run into the command that starts it. All that
// the config decides about a new run is decided here, whoever asks. Its errors are refusals.
package submit

import (
	"cmp"
	"math"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/types/known/structpb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/modelroute"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/schema"
	"github.com/brood-agents/brood/internal/telemetry"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/internal/validate"
)

const previewBytes = 200

// A Message asks for a root run.
type Message struct {
	Rights     *storev1.Rights // of whoever asks
	Agent      *config.Agent
	SessionKey string
	Text       string
	Images     []*broodv1.Image
	HasFiles   bool // attachments will be added to it, so it needs no text
	Label      string
	Lane       broodv1.Lane // the default is the main lane
	Origin     *broodv1.Origin
	ReplyTo    *storev1.Address
	Budget     *broodv1.Budget   // each limit that is set takes the place of the agent's
	Session    *broodv1.Session  // needed only with a dollar limit, as it may have a model of its own
	Model      string            // in place of the session's or the agent's
	Thinking   string            // likewise
	Caller     trace.SpanContext // the trace to continue, if valid
	Metadata   map[string]string
	Priority   broodv1.Priority
	Asking     storev1.Asking // where a person can answer a question
	// OutputSchema is a JSON Schema that the reply must fit.
	OutputSchema string
	// These three hold for the root's own model calls. See storev1.Spec.
	ToolChoice      *storev1.ToolChoice
	MaxOutputTokens int32
	MinimalPrompt   bool
}

// SessionName names the session that the message is for.
func (m Message) SessionName() record.SessionName { return record.SessionNamed(m.Rights, m.SessionKey) }

// Root makes the run for a message.
func Root(cfg *config.Config, m Message) (*busv1.Submit, error) {
	return root(cfg, m, m.Rights)
}

// root makes the run for a message, with at most the rights that are given.
func root(cfg *config.Config, m Message, inherited *storev1.Rights) (*busv1.Submit, error) {
	if err := m.check(); err != nil {
		return nil, err
	}
	own := &storev1.Rights{Sandboxed: policy.Sandboxed(m.Agent, m.SessionKey), Origin: m.Origin}
	submit := &busv1.Submit{
		Run: &broodv1.Run{
			Id:         uid.New(),
			SessionKey: m.SessionKey,
			AgentId:    m.Agent.ID,
			Label:      m.Label,
			Task:       Preview(m.Text),
			Lane:       cmp.Or(m.Lane, broodv1.Lane_LANE_MAIN),
			Metadata:   m.Metadata,
		},
		Spec: &storev1.Spec{
			TimeoutSeconds:  seconds(m.Agent.Timeout),
			ReplyTo:         m.ReplyTo,
			Chat:            m.ReplyTo.GetChat(),
			Rights:          rights.Narrow(inherited, own, rights.AskedBudget(m.Budget)),
			LowPriority:     m.Priority == broodv1.Priority_PRIORITY_BACKGROUND,
			OutputSchema:    m.OutputSchema,
			ToolChoice:      m.ToolChoice,
			MaxOutputTokens: m.MaxOutputTokens,
			MinimalPrompt:   m.MinimalPrompt,
		},
		Input: []*broodv1.Message{m.input()},
	}
	if m.Asking != storev1.Asking_ASKING_UNSPECIFIED {
		submit.Spec.Caller = &storev1.Caller{Asking: m.Asking}
	}
	budget, err := requestedBudget(m.Agent, m.Budget)
	if err != nil {
		return nil, err
	}
	StartTree(submit, budget, m.Caller)
	useACP(submit, ACPOf(cfg, m.Agent, m.SessionKey, m.Origin))
	if err := chooseModel(cfg, m.Agent, submit, m.Model, m.Thinking); err != nil {
		return nil, err
	}
	if m.steersModel() && submit.GetSpec().GetRuntime() != storev1.Runtime_RUNTIME_UNSPECIFIED {
		const format = "agent %s is an outside agent, with its own tools and settings, so a choice of tools, " +
			"a limit on output tokens and a minimal prompt cannot apply"
		return nil, refusal.New(refusal.Invalid, format, m.Agent.ID)
	}
	return submit, modelroute.CheckPrices(cfg, m.Agent, submit.GetSpec(), m.Session)
}

func (m Message) steersModel() bool {
	return m.ToolChoice.GetMode() != storev1.ToolMode_TOOL_MODE_UNSPECIFIED || m.MaxOutputTokens > 0 || m.MinimalPrompt
}

func (m Message) check() error {
	if m.MaxOutputTokens < 0 {
		return refusal.New(refusal.Invalid, "the limit on output tokens cannot be negative")
	}
	if err := validate.Key("label", m.Label); err != nil {
		return err
	}
	if err := validate.Budget(m.Budget); err != nil {
		return err
	}
	if err := validate.Origin(m.Origin); err != nil {
		return err
	}
	if err := validate.Metadata(m.Metadata); err != nil {
		return err
	}
	if broodv1.Priority_name[int32(m.Priority)] == "" {
		return refusal.New(refusal.Invalid, "priority must be PRIORITY_INTERACTIVE or PRIORITY_BACKGROUND")
	}
	if err := validate.Schema("outputSchema", m.OutputSchema); err != nil {
		return err
	}
	if m.Text == "" && (len(m.Images) > 0 || m.HasFiles) {
		return nil
	}
	return validate.Text("text", m.Text)
}

func (m Message) input() *broodv1.Message {
	input := &broodv1.Message{Role: record.User}
	if m.Text != "" {
		input.Parts = append(input.Parts, record.TextPart(m.Text))
	}
	for _, image := range m.Images {
		input.Parts = append(input.Parts, &broodv1.Part{Kind: &broodv1.Part_Image{Image: image}})
	}
	return input
}

// StartTree makes a run the root of a tree, with a budget and a trace of its own. It continues the caller's
// trace if that is valid.
func StartTree(submit *busv1.Submit, budget *broodv1.Budget, caller trace.SpanContext) {
	submit.Run.ParentRunId = ""
	submit.Run.Budget = budget
	submit.Run.TraceId = telemetry.NewTraceID().String()
	submit.Spec.ParentSpanId = nil
	if caller.IsValid() {
		span := caller.SpanID()
		submit.Run.TraceId = caller.TraceID().String()
		submit.Spec.ParentSpanId = span[:]
	}
}

func seconds(d time.Duration) int32 { return int32(min(math.Ceil(d.Seconds()), math.MaxInt32)) }

// oneLine replaces each stretch of white space by one space.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// Preview is as much of a task as its run shows.
func Preview(text string) string {
	return record.Clip(oneLine(record.Clip(text, 2*previewBytes)), previewBytes)
}

// A SchemaRequest may give an output schema, in either of two forms.
type SchemaRequest interface {
	GetOutputSchema() *structpb.Struct
	GetOutputSchemaJson() string
}

// OutputSchema returns the JSON text of a request's schema, or "" for none.
func OutputSchema(req SchemaRequest) (string, error) {
	if req.GetOutputSchema() != nil && req.GetOutputSchemaJson() != "" {
		return "", refusal.New(refusal.Invalid, "give outputSchema or outputSchemaJson, and not both")
	}
	return cmp.Or(schema.Text(req.GetOutputSchema()), req.GetOutputSchemaJson()), nil
}
