package submit

import (
	"cmp"
	"slices"
	"strings"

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
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/internal/validate"
)

// A Parent is the run that spawns. Its zero value is none: the spawn starts a tree.
type Parent struct {
	Record  *storev1.RunRecord
	Session *broodv1.Session
	// AnyAgent lifts allowAgents, for a choice that no model made.
	AnyAgent bool
}

// Spawn plans a sub-agent. The scheduler checks what depends on other runs:
// depth, live children and budgets.
func Spawn(cfg *config.Config, parent Parent, req *broodv1.SpawnRequest, caller trace.SpanContext) (*busv1.Submit, error) {
	above, inherited := parent.Record.GetRun(), parent.Record.GetSpec()
	label := strings.Join(strings.Fields(req.GetLabel()), " ")
	fork, forkErr := choose("context", req.GetContext(), "isolated", "fork")
	remove, removeErr := choose("cleanup", req.GetCleanup(), "keep", "delete")
	mustSandbox, sandboxErr := choose("sandbox", req.GetSandbox(), "inherit", "require")
	if err := cmp.Or(validate.Text("task", req.GetTask()), validate.Key("label", label), validate.Budget(req.GetBudget()),
		validate.ToolNames(req.GetTools()), forkErr, removeErr, sandboxErr); err != nil {
		return nil, err
	}
	if req.GetRunTimeoutSeconds() < 0 {
		return nil, refusal.New(refusal.Invalid, "runTimeoutSeconds cannot be negative")
	}
	spawner, err := validate.Agent(cfg, above.GetAgentId(), nil)
	if err != nil {
		return nil, err
	}
	agent, outside, err := spawnRuntime(cfg, spawner, req, parent.AnyAgent)
	if err != nil {
		return nil, err
	}

	id, task := uid.After(above.GetId()), req.GetTask()
	key := "agent:" + agent.ID + ":subagent:" + id
	if outside != nil {
		key = acpPrefix(agent) + outside.GetName() + ":" + id
	}
	spec := &storev1.Spec{
		Models: agent.Subagents.Models, Thinking: string(agent.Subagents.Thinking),
		TimeoutSeconds: seconds(cmp.Or(spawner, agent).Subagents.Timeout),
		DeleteSession:  remove, Chat: inherited.GetChat(), Hops: inherited.GetHops(),
		Rights: rights.Narrow(cmp.Or(inherited.GetRights(), rights.Operator()), &storev1.Rights{
			Sandboxed: policy.Sandboxed(agent, key), CostLimited: limitsCost(req.GetBudget()),
		}),
	}
	if req.RunTimeoutSeconds != nil {
		spec.TimeoutSeconds = req.GetRunTimeoutSeconds()
	}
	if len(req.GetTools()) > 0 {
		spec.Rights.Tools = append(spec.Rights.Tools, &storev1.ToolList{Allow: req.GetTools()})
	}
	if agent == spawner {
		if len(spec.GetModels()) == 0 {
			spec.Models = modelroute.Models(agent, inherited, parent.Session)
		}
		spec.Thinking = cmp.Or(spec.GetThinking(), inherited.GetThinking())
	}
	switch {
	case agent != spawner && !policy.Sandboxed(agent, key) && inherited.GetRights().GetSandboxed():
		return nil, refusal.New(refusal.Forbidden, "a sandboxed session cannot spawn agent %s, which is not sandboxed", agent.ID)
	case !spec.GetRights().GetSandboxed() && mustSandbox:
		return nil, refusal.New(refusal.Forbidden, `sandbox is "require", but agent %s is not sandboxed (sandbox.mode)`, agent.ID)
	case fork && agent != spawner:
		return nil, refusal.New(refusal.Invalid, `context "fork" needs a parent run of the same agent`)
	case fork:
		task = "[Subagent Task] The conversation above is your parent's. Leave its work to it. Your task:\n\n" + task
	}

	submit := &busv1.Submit{
		Run: &broodv1.Run{
			Id: id, SessionKey: key, AgentId: agent.ID, ParentRunId: above.GetId(), Depth: above.GetDepth() + 1,
			Label: label, Task: preview(req.GetTask()), Lane: broodv1.Lane_LANE_SUBAGENT, Budget: req.GetBudget(),
		},
		Spec: spec, Input: []*broodv1.Message{record.NewMessage(record.User, task)}, Fork: fork,
	}
	if above == nil {
		StartTree(submit, agent, req.GetBudget(), caller)
	}
	if useACP(submit, outside); outside != nil {
		return submit, cmp.Or(mayCallACP(cfg, spawner, parent), CheckACP(cfg, agent, submit.GetRun(), spec))
	}
	if err := chooseModel(cfg, agent, submit, req.GetModel(), req.GetThinking()); err != nil {
		return nil, err
	}
	return submit, modelroute.CheckPrices(cfg, agent, spec, nil)
}

// spawnTarget returns the agent to spawn, if spawner may. A caller of the API, with no spawner, may name any.
func spawnTarget(cfg *config.Config, spawner *config.Agent, id string, anyAgent bool) (*config.Agent, error) {
	if spawner == nil || anyAgent {
		return validate.Agent(cfg, id, cmp.Or(spawner, cfg.DefaultAgent))
	}
	if strings.TrimSpace(id) == "" {
		if spawner.Subagents.RequireAgentID {
			return nil, refusal.New(refusal.Forbidden, "agentId is required (requireAgentId)")
		}
		return spawner, nil
	}
	targets := SpawnTargets(cfg, spawner)
	if agent := cfg.Agent(config.NormalizeID(id)); agent != nil && slices.Contains(targets, agent) {
		return agent, nil
	}
	ids := make([]string, len(targets))
	for i, agent := range targets {
		ids[i] = agent.ID
	}
	return nil, refusal.New(refusal.Forbidden, "agent %q is not in allowAgents (allowed: %s)",
		record.Clip(id, 64), cmp.Or(strings.Join(ids, ", "), "none by name"))
}

// SpawnTargets lists the agents that spawner may name in a spawn.
func SpawnTargets(cfg *config.Config, spawner *config.Agent) []*config.Agent {
	allowed := spawner.Subagents.AllowAgents
	if len(allowed) == 0 {
		return []*config.Agent{spawner}
	}
	return slices.DeleteFunc(slices.Clone(cfg.Agents), func(agent *config.Agent) bool {
		return !slices.Contains(allowed, "*") && !slices.Contains(allowed, agent.ID)
	})
}

// choose reads an option that has two values, and reports whether it is the second. Blank is the first.
func choose(field, value, first, second string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(value)) {
	case "", first:
		return false, nil
	case second:
		return true, nil
	default:
		return false, refusal.New(refusal.Invalid, "%s is %q, and must be %q or %q", field, record.Clip(value, 64), first, second)
	}
}
