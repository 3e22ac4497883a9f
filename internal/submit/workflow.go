package submit

import (
	"cmp"
	"strings"

	"go.opentelemetry.io/otel/trace"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/json5"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/internal/workflow"
)

// Workflow plans the root run of a workflow, in a session of its own. args is a JSON object, or empty.
func Workflow(cfg *config.Config, agent *config.Agent, flow *workflow.Workflow, args string, budget *broodv1.Budget, caller trace.SpanContext) (*busv1.Submit, error) {
	if parsed := workflow.ParseJSON(cmp.Or(strings.TrimSpace(args), "{}")); parsed == nil || parsed.Kind != json5.Object || len(args) > workflow.MaxSourceBytes {
		return nil, refusal.New(refusal.Invalid, "the workflow's arguments must be a JSON object of at most 1 MiB")
	}
	if err := cmp.Or(CheckAgents(cfg, flow), validate.Budget(budget)); err != nil {
		return nil, refusal.New(refusal.Invalid, "%v", err)
	}
	id := uid.New()
	key, source := "agent:"+agent.ID+":workflow:"+id, &broodv1.WorkflowSource{Entry: flow.Source.GetEntry(), Files: flow.Source.GetFiles(), Args: args}
	submit := &busv1.Submit{
		Run: &broodv1.Run{
			Id: id, SessionKey: key, AgentId: agent.ID, Lane: broodv1.Lane_LANE_MAIN, Label: preview(flow.Name()), Task: preview("workflow " + flow.Name()),
		},
		// It has no timeout of its own, since an approval may take days.
		Spec:  &storev1.Spec{Runtime: storev1.Runtime_RUNTIME_WORKFLOW, Rights: rights.Narrow(rights.Operator(), &storev1.Rights{Sandboxed: policy.Sandboxed(agent, key)})},
		Input: []*broodv1.Message{{Role: record.Runtime, Parts: []*broodv1.Part{{Kind: &broodv1.Part_Workflow{Workflow: source}}}}},
	}
	StartTree(submit, agent, budget, caller)
	submit.Run.Budget.MaxCostUsd = tighter(submit.GetRun().GetBudget().GetMaxCostUsd(), flow.MaxCostUSD())
	submit.Spec.Rights.CostLimited = limitsCost(budget) || flow.MaxCostUSD() > 0
	return submit, checkWorkflowPrices(cfg, submit, flow)
}

// LoadWorkflow checks a workflow that came as source. Its errors are refusals.
func LoadWorkflow(source *broodv1.WorkflowSource) (*workflow.Workflow, error) {
	flow, err := workflow.FromSource(source)
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "%s", record.Clean(err.Error()))
	}
	return flow, nil
}

// CheckAgents reports each step of a workflow that names an agent which the config lacks.
func CheckAgents(cfg *config.Config, flow *workflow.Workflow) error {
	return flow.CheckAgents(func(id string) error {
		_, err := validate.Agent(cfg, id, nil)
		return err
	})
}
