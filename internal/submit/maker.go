package submit

import (
	"cmp"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/modelroute"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/trait"
	"github.com/brood-agents/brood/internal/validate"
)

// A Maker is a run that makes something: a child, a message to another session, a workflow or a job.
// With no record it is no run, but a caller of the API.
type Maker struct {
	// Caller has the rights of a caller of the API. With a record, their limits hold too.
	Caller  *storev1.Rights
	Record  *storev1.RunRecord
	Session *broodv1.Session
	// Model is the one that asks, as provider/model. If it is empty, the record says which the run uses.
	Model string
	// AnyAgent is set where a person chose the agent and its model, and no model did. It lifts allowAgents.
	AnyAgent bool
}

// agent returns nil for a caller of the API.
func (m Maker) agent(cfg *config.Config) (*config.Agent, error) {
	return validate.Agent(cfg, m.Record.GetRun().GetAgentId(), nil)
}

// model returns the model that the run uses, or "" for a run that calls none of brood's.
func (m Maker) model(agent *config.Agent) string {
	spec := m.Record.GetSpec()
	if spec.GetRuntime() == storev1.Runtime_RUNTIME_WORKFLOW || trait.Unforeseeable(spec) {
		return ""
	}
	return cmp.Or(m.Model, m.Record.GetModelCall().GetModel(), cmp.Or(modelroute.Models(agent, spec, m.Session)...))
}

// effectiveRights returns all that limits the run now: the rights that it was made with, and what its
// session, its budget, its model, its chat and its depth add. Whatever it makes starts from these.
func (m Maker) effectiveRights(agent *config.Agent) *storev1.Rights {
	return m.rightsAtDepth(agent, m.Record.GetRun().GetDepth())
}

// rightsForChild is effectiveRights less the depth. A child lies deeper than its parent, so it is held to its
// own agent's rules for that depth. With the same agent those take at least as much.
func (m Maker) rightsForChild(agent *config.Agent) *storev1.Rights { return m.rightsAtDepth(agent, 0) }

func (m Maker) rightsAtDepth(agent *config.Agent, depth int32) *storev1.Rights {
	if m.Record == nil {
		return m.Caller
	}
	run, held := m.Record.GetRun(), m.Record.GetSpec().GetRights()
	place := &storev1.Maker{
		AgentId: agent.ID,
		Model:   m.model(agent),
		Depth:   depth,
		InChat:  len(rights.Origins(held)) > 0,
	}
	return rights.Narrow(held, m.Caller, &storev1.Rights{
		Sandboxed: policy.Sandboxed(agent, run.GetSessionKey()),
		Budget:    run.GetBudget(),
		Makers:    []*storev1.Maker{place},
	})
}

// policy returns the run's own tool policy while it uses a model.
func (m Maker) policy(cfg *config.Config, agent *config.Agent, modelRef string) *policy.Policy {
	return policy.For(cfg, policy.QueryFor(agent, m.Record.GetRun(), m.Record.GetSpec().GetRights(), modelRef))
}

// sandboxOf is the limit that an agent's sandbox.mode sets on one of its sessions, for rights.Narrow.
func sandboxOf(agent *config.Agent, sessionKey string) *storev1.Rights {
	return &storev1.Rights{Sandboxed: policy.Sandboxed(agent, sessionKey)}
}
