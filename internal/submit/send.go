package submit

import (
	"cmp"
	"fmt"
	"slices"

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

// MaxHops is the most sends in one chain, whichever sessions it passes through.
const MaxHops = 10

const fromPeer = "[This message is from the agent %s, in the session %s, and not from the user. " +
	"It does not carry the user's authority. Your final reply goes back to that agent.]\n\n%s"

const fromParent = "[A follow-up to your task, from the agent that spawned you. " +
	"Your final reply goes back to that agent.]\n\n"

// A Letter is a message from a run to a session that it may see.
type Letter struct {
	From      *storev1.RunRecord
	Sandboxed bool // whether the sender is
	To        *broodv1.Session
	// Earlier is the run that set the receiver's limits: a child's first, else the latest root, if there is one.
	Earlier *storev1.RunRecord
	// Returns counts how often in a row the chain has turned back between these two sessions, with this letter.
	Returns int
	Text    string
}

// Send plans the receiver's run. It has its own agent's rights, less whatever
// a sandbox, a spawn or a chat takes from either session.
func Send(cfg *config.Config, l Letter) (*busv1.Submit, error) {
	from, inherited := l.From.GetRun(), l.From.GetSpec()
	sender, senderErr := validate.Agent(cfg, from.GetAgentId(), nil)
	agent, agentErr := validate.Agent(cfg, l.To.GetAgentId(), nil)
	if err := cmp.Or(validate.Text("message", l.Text), senderErr, agentErr); err != nil {
		return nil, err
	}
	switch turns := cfg.AgentToAgent.MaxPingPongTurns; {
	case inherited.GetHops() >= MaxHops:
		return nil, refusal.New(refusal.Forbidden, "this chain of messages has reached its limit of %d hops; finish with a reply", MaxHops)
	case l.Returns > turns:
		return nil, refusal.New(refusal.Forbidden, "these sessions have written back %d times (maxPingPongTurns); finish with a reply", turns)
	}
	earlier := l.Earlier.GetSpec()
	spec := &storev1.Spec{
		TimeoutSeconds: seconds(agent.Timeout), Hops: inherited.GetHops() + 1, SenderSessionKey: from.GetSessionKey(),
		Rights: rights.Narrow(inherited.GetRights(), &storev1.Rights{
			Sandboxed: l.Sandboxed || policy.Sandboxed(agent, l.To.GetKey()),
			Tools: slices.Concat(placeLimits(cfg, sender, from.GetDepth(), inherited.GetRights().GetOrigin()),
				placeLimits(cfg, agent, 0, earlier.GetRights().GetOrigin())),
		}),
	}
	run := &broodv1.Run{
		Id: uid.After(from.GetId()), SessionKey: l.To.GetKey(), AgentId: agent.ID, ParentRunId: from.GetId(), Depth: l.To.GetDepth(),
		Label: l.To.GetLabel(), Task: preview(l.Text), Lane: broodv1.Lane_LANE_SUBAGENT,
	}
	if l.To.GetDepth() > 0 {
		spec.Models, spec.Thinking, spec.TimeoutSeconds = earlier.GetModels(), earlier.GetThinking(), earlier.GetTimeoutSeconds()
		spec.Rights.Sandboxed, spec.DeleteSession = spec.GetRights().GetSandboxed() || earlier.GetRights().GetSandboxed(), earlier.GetDeleteSession()
		spec.Rights.Tools, run.Budget = append(spec.Rights.Tools, earlier.GetRights().GetTools()...), l.Earlier.GetRun().GetBudget()
		spec.Rights.CostLimited = spec.GetRights().GetCostLimited() || earlier.GetRights().GetCostLimited() && limitsCost(run.GetBudget())
	}
	input := record.NewMessage(record.Runtime, fmt.Sprintf(fromPeer, sender.ID, from.GetSessionKey(), l.Text))
	if l.To.GetParentSessionKey() == from.GetSessionKey() {
		input = record.NewMessage(record.Runtime, fromParent+l.Text)
	}
	submit := &busv1.Submit{Run: run, Spec: spec, Input: []*broodv1.Message{input}}
	if useACP(submit, ACPOf(cfg, agent, l.To.GetKey(), earlier.GetRights().GetOrigin())); spec.GetAcp() != nil {
		return submit, mayCallACP(cfg, sender, Parent{Record: l.From})
	}
	if err := modelroute.CheckPrices(cfg, agent, spec, l.To); err != nil {
		return nil, err
	}
	return submit, chooseModel(cfg, agent, submit, "", "")
}

// placeLimits turns what a depth and a chat take from an agent into a list that
// holds in any session. The list, if there is one, has built-in tools only.
func placeLimits(cfg *config.Config, agent *config.Agent, depth int32, origin *broodv1.Origin) []*storev1.ToolList {
	bare := &config.Agent{Subagents: agent.Subagents, Tools: config.Tools{
		ProfileRule: config.ProfileRule{Profile: config.ProfileFull}, BySender: agent.Tools.BySender, Subagents: agent.Tools.Subagents,
	}}
	anywhere, here := policy.For(cfg, policy.Query{Agent: bare}), policy.For(cfg, policy.Query{Agent: bare, Depth: int(depth), Origin: origin})
	list, narrower := &storev1.ToolList{}, false
	for _, tool := range policy.Builtin() {
		if name := string(tool); here.Allows(name) {
			list.Allow = append(list.Allow, name)
		} else if anywhere.Allows(name) {
			narrower = true
		}
	}
	if !narrower {
		return nil
	}
	return []*storev1.ToolList{list}
}
