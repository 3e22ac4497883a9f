package agent

import (
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/services/worker/tools"
)

// A fork's request starts as its parent's did, so that the provider has it cached: it is shown the parent's
// tools and system prompt. Its own role comes with its task, and its own policy decides what it can call.

// shown returns the run whose prompt the model gets, and the tools in that.
func (s *stepMaker) shown() (*tools.Env, []*tools.Tool) {
	parent := s.asParent()
	if parent == nil {
		return s.Env, s.offered
	}
	return parent, s.toolsOf(parent)
}

// asParent returns nil unless the run is shown its parent's prompt. The result is only for writing that.
func (s *stepMaker) asParent() *tools.Env {
	from := s.Record.GetSpec().GetForkedFrom()
	if from == nil {
		return nil
	}
	run := &broodv1.Run{
		AgentId: s.Agent.ID, SessionKey: from.GetSessionKey(), Depth: from.GetDepth(), HasOwnCopy: from.GetHasOwnCopy(),
	}
	query := policy.QueryFor(s.Agent, run, from.GetSpec().GetRights(), s.Model.Ref())
	if query.Sandboxed != s.Sandboxed {
		return nil
	}
	parent := *s.Env
	parent.Record = &storev1.RunRecord{Run: run, Spec: from.GetSpec()}
	parent.Session = &broodv1.Session{Key: run.GetSessionKey(), AgentId: run.GetAgentId(), Depth: run.GetDepth()}
	parent.Policy = policy.For(s.Config, query)
	return &parent
}
