package core

import (
	"cmp"
	"maps"
	"slices"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/rights"
)

// newSubmit makes a run in a session, or with "" in one of its own.
func (s *simulation) newSubmit(lane broodv1.Lane, session string) *busv1.Submit {
	id := s.name("r")
	submit := submitOf(id, lane, nil)
	submit.Run.SessionKey = cmp.Or(session, "s"+id)
	submit.Fork = s.chance(20)
	submit.Spec.DeleteSession = session == "" && s.chance(15)
	if s.chance(20) {
		submit.Spec.Runtime = storev1.Runtime_RUNTIME_ACP
	} else {
		submit.Needed = &storev1.Amount{Usd: 1, Least: pick(s, nil, &storev1.Amount{Usd: 0.25})}
		submit.ModelRoutes = s.someRoutes()
		submit.Prompt = &storev1.PromptSize{Tokens: 512, Bound: 1024}
	}
	if s.chance(15) {
		submit.Spec.TimeoutSeconds = 1 + s.rand.Int32N(8)
	}
	if s.chance(40) {
		submit.Run.Budget = &broodv1.Budget{MaxCostUsd: float64(1+s.rand.IntN(12)) / 2, MaxRuns: 2 + s.rand.Int32N(8)}
	}
	return submit
}

func (s *simulation) someSession() string { return pick(s, "chat0", "chat1", "chat2") }

// someUser is the operator half the time. The others have the same keys for their sessions.
func (s *simulation) someUser() *storev1.Rights {
	if s.chance(50) {
		return rights.Operator()
	}
	id := pick(s, "ann", "bob", "cat")
	return rights.User{Project: map[string]string{"ann": "shop", "bob": "shop", "cat": "desk"}[id]}.Rights(id)
}

func (s *simulation) playClients() {
	live := slices.AppendSeq(slices.Collect(maps.Keys(s.core.runs)), maps.Keys(s.core.dormant.byRun))
	slices.Sort(live)
	if cmd := s.someCommand(live); cmd.GetKind() != nil {
		s.unanswered = append(s.unanswered, cmd)
	}
	for _, cmd := range s.unanswered {
		s.send(cmd, func(answer *busv1.Answer) { s.takeAnswer(cmd, answer) })
	}
	for _, id := range live {
		for _, wait := range s.runs[id].GetWaits() {
			if isOpen(wait) && wait.GetRunId() == "" && s.chance(30) {
				s.send(&busv1.Command{Key: wait.GetId(), Kind: approve(id, wait.GetId())}, nil)
			}
		}
	}
}

// someCommand often returns one with no kind, which is not sent.
func (s *simulation) someCommand(liveRuns []string) *busv1.Command {
	cmd := &busv1.Command{Key: s.name("k")}
	switch {
	case s.fault(18):
		cmd.Kind = &busv1.Command_Submit{Submit: s.someMessage()}
	case len(liveRuns) > 0 && s.fault(3):
		cmd.Kind = &busv1.Command_Cancel{Cancel: &busv1.Cancel{Target: pick(s, liveRuns...)}}
	case len(liveRuns) > 0 && s.fault(6):
		cmd.Kind = &busv1.Command_Steer{Steer: &busv1.Steer{Target: pick(s, liveRuns...), Text: cmd.GetKey()}}
	case s.fault(8):
		if submit := s.someRetry(); submit != nil {
			cmd.Kind = &busv1.Command_Submit{Submit: submit}
		}
	case s.fault(2):
		cmd.Kind = &busv1.Command_Erase{Erase: &busv1.Erase{UserId: s.someUser().GetUserId()}}
	case s.fault(1):
		cmd.Kind = &busv1.Command_Patch{Patch: &busv1.Patch{
			SessionKey: s.someSession(), SessionId: cmd.GetKey(), AgentId: "a", Fresh: true, Rights: s.someUser(),
		}}
	}
	return cmd
}

func (s *simulation) someMessage() *busv1.Submit {
	submit := s.newSubmit(broodv1.Lane_LANE_MAIN, s.someSession())
	submit.Spec.Rights = s.someUser()
	if s.chance(30) {
		submit.Mode = busv1.QueueMode(s.rand.IntN(len(busv1.QueueMode_name)))
	}
	if s.chance(50) {
		chat := &storev1.ChatAddress{PeerId: s.someSession()}
		submit.Spec.ReplyTo = &storev1.Address{Kind: &storev1.Address_Chat{Chat: chat}}
	}
	return submit
}

func (s *simulation) takeAnswer(cmd *busv1.Command, answer *busv1.Answer) {
	s.unanswered = without(slices.Clone(s.unanswered), cmd)
	id := answer.GetRun().GetId()
	if cmd.GetSubmit() == nil || id == "" {
		return
	}
	if earlier := s.accepted[cmd.GetKey()]; earlier != "" && earlier != id {
		s.complain("key %s gave the runs %s and %s", cmd.GetKey(), earlier, id)
	}
	s.accepted[cmd.GetKey()] = id
}

// someRetry resumes an ended run, with all below it that did not end well. It returns nil if there is none.
func (s *simulation) someRetry() *busv1.Submit {
	ids := slices.Sorted(maps.Keys(s.runs))
	resumable := func(id string) bool {
		rec := s.runs[id]
		return rec.GetRun().GetState() > record.OK && s.sessions[record.SessionOf(rec)] != nil
	}
	if len(ids) == 0 {
		return nil
	}
	oldID := pick(s, ids...)
	if !resumable(oldID) {
		return nil
	}
	parentID := s.runs[oldID].GetRun().GetParentRunId()
	if s.core.liveRun(parentID) == nil {
		parentID = ""
	}
	top := s.retryOf(oldID, s.name("r"), parentID)
	successors := map[string]string{oldID: top.GetRun().GetId()}
	for _, id := range ids {
		if parentID := successors[s.runs[id].GetRun().GetParentRunId()]; parentID != "" && resumable(id) {
			successors[id] = s.name("r")
			top.Below = append(top.Below, s.retryOf(id, successors[id], parentID))
		}
	}
	return top
}
