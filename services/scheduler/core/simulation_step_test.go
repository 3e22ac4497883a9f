package core

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

// nextStep makes up a step that a runtime might take.
func (s *simulation) nextStep(t *simTask) *busv1.Step {
	rec := t.turn.GetRecord()
	step := &busv1.Step{Lease: t.key.Proto(), Number: rec.GetStep() + 1}
	switch {
	case rec.GetKeepingAlive():
		s.keepAlive(step, rec)
	case len(rec.GetOpenCalls()) > 0:
		s.workOnCall(step, t, rec.GetOpenCalls()[0].GetId())
	case rec.GetSpec().GetRuntime() == storev1.Runtime_RUNTIME_ACP:
		s.followOutsideAgent(step, rec)
	default:
		s.callModel(step, rec)
	}
	return step
}

func (s *simulation) workOnCall(step *busv1.Step, t *simTask, call string) {
	rec := t.turn.GetRecord()
	switch {
	case call == rec.GetStartedCall():
		if t.intent == call {
			s.effects[call]++
		}
		if reserved := rec.GetReservation(); reserved != nil && t.intent == call {
			step.Usage = &broodv1.Usage{CostUsd: reserved.GetUsd()}
		}
		step.Results = []*broodv1.ToolResult{{CallId: call}}
	case rec.GetFolder() == "" && s.chance(60):
		step.Next = &busv1.Step_ClaimFolder{ClaimFolder: pick(s, "f", "g")}
	case record.WaitOn(rec, call) == nil && s.chance(25):
		wait := record.ApprovalWait(call, &broodv1.Approval{Id: s.name("q")})
		if s.chance(50) {
			wait = pendingWait(rec.GetRun().GetId(), call, wait.GetId())
		}
		step.Next = &busv1.Step_WaitFor{WaitFor: &busv1.WaitFor{
			Waits: []*storev1.Wait{wait}, ExpiresAfter: durationpb.New(3 * time.Second),
		}}
	default:
		t.intent = call
		step.Command = s.chance(50)
		step.Next = &busv1.Step_StartCall{StartCall: call}
		if s.chance(30) {
			step.CallLimit = &storev1.Amount{Usd: 0.5}
		}
	}
}

// awaitsAnswer reports whether a turn has kept its worker for a wait that is still open.
func awaitsAnswer(rec *storev1.RunRecord) bool { return slices.ContainsFunc(rec.GetWaits(), isOpen) }

// followOutsideAgent makes the step of a run whose process cannot move, and so keeps its turn while it waits.
func (s *simulation) followOutsideAgent(step *busv1.Step, rec *storev1.RunRecord) {
	ask := func(id string) {
		wait := record.ApprovalWait(id, &broodv1.Approval{Id: id})
		step.Next = &busv1.Step_WaitFor{WaitFor: &busv1.WaitFor{
			Waits: []*storev1.Wait{wait}, KeepTurn: true, ExpiresAfter: durationpb.New(pick(s, 0, 2*time.Second)),
		}}
	}
	open := slices.IndexFunc(rec.GetWaits(), isOpen)
	switch {
	case open >= 0 && s.chance(80): // else it withdraws the question
		ask(rec.GetWaits()[open].GetId())
	case s.fault(50):
		ask(s.name("q"))
	case s.fault(50):
		step.Command = s.chance(50)
		step.Next = &busv1.Step_Stay{Stay: true}
	default:
		step.Message = record.NewMessage(record.Assistant, "text")
		step.Next = &busv1.Step_Finish{Finish: &busv1.Finish{Reply: "text"}}
	}
}

func (s *simulation) callModel(step *busv1.Step, rec *storev1.RunRecord) {
	switch {
	case rec.GetModelCall().GetPermit() == nil || s.fault(3):
		step.Needed = &storev1.Amount{Usd: 1}
		step.ModelRoutes = cmp.Or(rec.GetModelRoutes(), s.someRoutes())
		if s.fault(30) {
			step.ModelRoutes = s.someRoutes()
		}
	case rec.GetReservation().GetUsd() < 0.25 || s.chance(3):
		step.Next = &busv1.Step_Fail{Fail: &busv1.Fail{Reason: broodv1.EndReason_END_REASON_BUDGET}}
	case s.chance(5):
		step.Next = &busv1.Step_Sleep{Sleep: durationpb.New(time.Second)}
	case s.chance(5):
		step.Next = &busv1.Step_HandOver{HandOver: true}
	default:
		step.ModelReport = s.callProvider(rec)
		if step.GetModelReport().GetOutcome() == storev1.ModelOutcome_MODEL_OUTCOME_OK {
			s.addReply(step, rec)
		}
	}
}

func (s *simulation) keepAlive(step *busv1.Step, rec *storev1.RunRecord) {
	step.Prompt = cachedPrompt(s.now, 0)
	if rec.GetModelCall().GetPermit() == nil {
		return
	}
	step.ModelReport = s.callProvider(rec)
	if step.GetModelReport().GetOutcome() == storev1.ModelOutcome_MODEL_OUTCOME_OK {
		step.Usage = &broodv1.Usage{CostUsd: min(rec.GetReservation().GetUsd(), 0.25)}
		step.Prompt = cachedPrompt(s.now.Add(keepAliveLead+time.Second), rec.GetPrompt().GetKeepAlives()-1)
	}
}

func (s *simulation) addReply(step *busv1.Step, rec *storev1.RunRecord) {
	step.Prompt = cachedPrompt(s.now.Add(keepAliveLead+pick(s, 0, time.Second)), s.rand.Int32N(3))
	step.Usage = &broodv1.Usage{CostUsd: min(rec.GetReservation().GetUsd(), pick(s, 0.25, 0.5))}
	step.Message = record.NewMessage(record.Assistant, "text")
	if rec.GetStep() > 4 || s.chance(35) || !s.faulty {
		step.Next = &busv1.Step_Finish{Finish: &busv1.Finish{Reply: "text"}}
		return
	}
	for range 1 + s.rand.IntN(4) {
		call := &broodv1.ToolCall{Id: s.name("c")}
		step.Message.Parts = append(step.Message.Parts, &broodv1.Part{Kind: &broodv1.Part_ToolCall{ToolCall: call}})
		if s.chance(15) { // a tool with side effects, which the worker runs
			continue
		}
		action := s.someAction(rec.GetRun())
		action.CallId = call.GetId()
		step.Actions = append(step.Actions, action)
		if action.GetSend() != nil { // it must be the last
			return
		}
	}
}

func (s *simulation) someAction(run *broodv1.Run) *busv1.Action {
	action := &busv1.Action{}
	switch {
	case s.chance(53):
		action.Kind = &busv1.Action_Spawn{Spawn: s.newSubmit(broodv1.Lane_LANE_SUBAGENT, "")}
	case s.chance(50):
		action.Kind = &busv1.Action_Yield{Yield: pick(s, storev1.Wake_WAKE_ANY, storev1.Wake_WAKE_ALL)}
	case s.chance(25):
		action.Kind = &busv1.Action_Kill{Kill: &busv1.Cancel{Target: "all"}}
	case s.chance(33):
		action.Kind = &busv1.Action_Steer{Steer: &busv1.Steer{Target: "all", Text: "turn"}}
	default:
		submit := s.newSubmit(broodv1.Lane_LANE_MAIN, s.someSession())
		submit.Spec.SenderSessionKey = run.GetSessionKey()
		action.Kind = &busv1.Action_Send{Send: &busv1.Send{Submit: submit, Wait: durationpb.New(pick(s, 0, time.Hour))}}
	}
	return action
}
