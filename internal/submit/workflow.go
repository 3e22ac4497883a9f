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
	"github.com/brood-agents/brood/internal/modelroute"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/internal/workflow"
)

// Workflow makes the root run of a workflow, in a session of its own. args is a JSON object, or empty.
func Workflow(
	cfg *config.Config, held *storev1.Rights, agent *config.Agent, flow *workflow.Workflow,
	args string, budget *broodv1.Budget, caller trace.SpanContext,
) (*busv1.Submit, error) {
	if err := validate.Budget(budget); err != nil {
		return nil, err
	}
	inherited := rights.Narrow(held, rights.AskedBudget(budget))
	submit, err := workflowRun(cfg, agent, flow, args, inherited)
	if err != nil {
		return nil, err
	}
	requested, err := requestedBudget(agent, budget)
	if err != nil {
		return nil, err
	}
	StartTree(submit, rights.TighterBudget(requested, costLimit(flow)), caller)
	return submit, nil
}

// WorkflowBelow makes a workflow that a model starts. It runs below its maker, and can do nothing that its
// maker could not.
func WorkflowBelow(cfg *config.Config, maker Maker, flow *workflow.Workflow, args string) (*busv1.Submit, error) {
	agent, err := maker.agent(cfg)
	if err != nil {
		return nil, err
	}
	tools := maker.policy(cfg, agent, maker.model(agent))
	const lacks = "the workflow needs %s, which policy does not allow here"
	if flow.RunsCommands && !tools.Allows(string(policy.Exec)) {
		return nil, refusal.New(refusal.Forbidden, lacks, policy.Exec)
	}
	if flow.RunsAgents && !tools.Allows(string(policy.SessionsSpawn)) {
		return nil, refusal.New(refusal.Forbidden, lacks, policy.SessionsSpawn)
	}
	submit, err := workflowRun(cfg, agent, flow, args, maker.effectiveRights(agent))
	if err != nil {
		return nil, err
	}
	from, above := maker.Record.GetRun(), maker.Record.GetSpec()
	run, spec := submit.GetRun(), submit.GetSpec()
	if above.GetHops() >= MaxHops || spec.GetRights().GetSandboxed() {
		return nil, refusal.New(refusal.Forbidden,
			"no workflow can start here: it would be sandboxed, or too deep in a chain of messages")
	}
	run.Id = uid.After(from.GetId())
	run.Lane = broodv1.Lane_LANE_SUBAGENT
	run.Budget = costLimit(flow)
	spec.SenderSessionKey = from.GetSessionKey()
	spec.Hops = above.GetHops() + 1
	spec.Chat = above.GetChat()
	spec.Place = above.GetPlace()
	return submit, nil
}

// costLimit returns the file's cost_limit as a budget, or nil.
func costLimit(flow *workflow.Workflow) *broodv1.Budget {
	if flow.MaxCostUSD() == 0 {
		return nil
	}
	return &broodv1.Budget{MaxCostUsd: flow.MaxCostUSD()}
}

// workflowRun makes a run that has no budget yet. It has no timeout, since an approval may take days.
func workflowRun(
	cfg *config.Config, agent *config.Agent, flow *workflow.Workflow, args string, inherited *storev1.Rights,
) (*busv1.Submit, error) {
	parsed := workflow.ParseJSON(cmp.Or(strings.TrimSpace(args), "{}"))
	if parsed == nil || parsed.Kind != json5.Object || len(args) > workflow.MaxSourceBytes {
		return nil, refusal.New(refusal.Invalid, "the workflow's arguments must be a JSON object of at most 1 MiB")
	}
	if err := CheckAgents(cfg, flow); err != nil {
		return nil, refusal.New(refusal.Invalid, "%v", err)
	}
	id := uid.New()
	key := "agent:" + agent.ID + ":workflow:" + id
	source := &broodv1.WorkflowSource{Entry: flow.Source.GetEntry(), Files: flow.Source.GetFiles(), Args: args}
	submit := &busv1.Submit{
		Run: &broodv1.Run{
			Id:         id,
			SessionKey: key,
			AgentId:    agent.ID,
			Lane:       broodv1.Lane_LANE_MAIN,
			Label:      Preview(flow.Name()),
			Task:       Preview("workflow " + flow.Name()),
		},
		Spec: &storev1.Spec{
			Runtime: storev1.Runtime_RUNTIME_WORKFLOW,
			Rights:  rights.Narrow(inherited, sandboxOf(agent, key), rights.AskedBudget(costLimit(flow))),
		},
		Input: []*broodv1.Message{{
			Role:  record.Runtime,
			Parts: []*broodv1.Part{{Kind: &broodv1.Part_Workflow{Workflow: source}}},
		}},
	}
	return submit, checkStepPrices(cfg, submit, flow)
}

// checkStepPrices refuses at once what a step would refuse only after earlier steps had been paid for.
func checkStepPrices(cfg *config.Config, submit *busv1.Submit, flow *workflow.Workflow) error {
	limits := submit.GetSpec().GetRights()
	if !limits.GetCostLimited() {
		return nil
	}
	// A step is tried with no limit first, to tell a missing price from the faults that are the step's to report.
	unlimited := Maker{Record: &storev1.RunRecord{Run: submit.GetRun()}, AnyAgent: true}
	for _, choice := range flow.ModelChoices() {
		request := &broodv1.SpawnRequest{Task: "a trial", AgentId: choice.Agent.Text, Model: choice.Model}
		trial, err := Spawn(cfg, unlimited, request, trace.SpanContext{})
		if err != nil {
			continue
		}
		trial.Spec.Rights = rights.Narrow(limits, trial.GetSpec().GetRights())
		err = modelroute.CheckPrices(cfg, cfg.Agent(trial.GetRun().GetAgentId()), trial.GetSpec(), nil)
		if err != nil {
			return err
		}
	}
	return nil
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
