package submit

import (
	"fmt"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/modelroute"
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

const inExchange = "\n\n[That agent may answer you in turn. Reply " + record.ReplySkip + " if you have nothing to add.]"

// A PeerMessage goes from a run to a session that it may see.
type PeerMessage struct {
	From Maker
	To   *broodv1.Session
	// Earlier is the run that set the receiver's limits: a child's first, else the latest root, if there is one.
	Earlier *storev1.RunRecord
	// Returns counts how often in a row the chain has turned back between these two sessions, with this message.
	Returns int
	Text    string
	// InExchange says that the sender may answer the reply.
	InExchange bool
}

// Send makes the receiver's run. It has its own agent's tools, less whatever either session has lost.
func Send(cfg *config.Config, m PeerMessage) (*busv1.Submit, error) {
	if err := m.check(cfg); err != nil {
		return nil, err
	}
	sender, err := m.From.agent(cfg)
	if err != nil {
		return nil, err
	}
	agent, err := validate.Agent(cfg, m.To.GetAgentId(), nil)
	if err != nil {
		return nil, err
	}
	from, earlier := m.From.Record.GetRun(), m.Earlier.GetSpec()
	run := &broodv1.Run{
		Id:          uid.After(from.GetId()),
		SessionKey:  m.To.GetKey(),
		AgentId:     agent.ID,
		ParentRunId: from.GetId(),
		Depth:       m.To.GetDepth(),
		Label:       m.To.GetLabel(),
		Task:        Preview(m.Text),
		Lane:        broodv1.Lane_LANE_SUBAGENT,
	}
	held := rights.Narrow(m.From.effectiveRights(sender), m.receiversLimits(), sandboxOf(agent, m.To.GetKey()))
	spec := &storev1.Spec{
		Rights:           held,
		TimeoutSeconds:   seconds(agent.Timeout),
		Hops:             m.From.Record.GetSpec().GetHops() + 1,
		SenderSessionKey: from.GetSessionKey(),
	}
	if m.To.GetDepth() > 0 {
		run.Budget = m.Earlier.GetRun().GetBudget()
		spec.Models = earlier.GetModels()
		spec.Thinking = earlier.GetThinking()
		spec.TimeoutSeconds = earlier.GetTimeoutSeconds()
		spec.DeleteSession = earlier.GetDeleteSession()
		spec.Place = earlier.GetPlace()
		run.HasOwnCopy = m.Earlier.GetRun().GetHasOwnCopy()
	}
	submit := &busv1.Submit{Run: run, Spec: spec, Input: []*broodv1.Message{m.input()}}
	if outside := ACPOf(cfg, agent, m.To.GetKey(), earlier.GetRights().GetOrigin()); outside != nil {
		useACP(submit, outside)
		return submit, mayCallACP(cfg, sender, m.From)
	}
	if agent.Remote != nil {
		return submit, useRemote(agent, submit, "", "")
	}
	if err := modelroute.CheckPrices(cfg, agent, spec, m.To); err != nil {
		return nil, err
	}
	return submit, ExpectFirstCall(cfg, agent, submit)
}

func (m PeerMessage) check(cfg *config.Config) error {
	if err := validate.Text("message", m.Text); err != nil {
		return err
	}
	if m.From.Record.GetSpec().GetHops() >= MaxHops {
		const format = "this chain of messages has reached its limit of %d hops; finish with a reply"
		return refusal.New(refusal.Forbidden, format, MaxHops)
	}
	if turns := cfg.AgentToAgent.MaxPingPongTurns; m.Returns > turns {
		const format = "these sessions have written back %d times (maxPingPongTurns); finish with a reply"
		return refusal.New(refusal.Forbidden, format, turns)
	}
	return nil
}

// receiversLimits returns all those of a child's spawn, or else those of the chat of the session's latest message.
func (m PeerMessage) receiversLimits() *storev1.Rights {
	earlier := m.Earlier.GetSpec().GetRights()
	if m.To.GetDepth() == 0 {
		return rights.ChatOf(earlier.GetOrigin())
	}
	// The run is still on behalf of the sender's chat, if it has one.
	return rights.Narrow(earlier, &storev1.Rights{Origin: m.From.Record.GetSpec().GetRights().GetOrigin()})
}

func (m PeerMessage) input() *broodv1.Message {
	from, text := m.From.Record.GetRun(), m.Text
	if m.InExchange {
		text += inExchange
	}
	if m.To.GetParentSessionKey() == from.GetSessionKey() {
		return record.NewMessage(record.Runtime, fromParent+text)
	}
	return record.NewMessage(record.Runtime, fmt.Sprintf(fromPeer, from.GetAgentId(), from.GetSessionKey(), text))
}
