package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/rights"
)

func (s *script) command(verb string, a args) *busv1.Command {
	id, cmd := a[0].Key, &busv1.Command{Key: a.text("key"), Digest: []byte(a.text("digest"))}
	switch verb {
	case "worker", "announcer", "renew":
		if verb != "renew" {
			s.holders[id] = &busv1.Renewal{
				Holder:   id,
				Kind:     map[string]busv1.HolderKind{"worker": worker, "announcer": announcer}[verb],
				Capacity: 100,
			}
		}
		renewal := s.holders[id]
		renewal.Number++
		renewal.MemoryBytes = int64(a.number("memory", float64(renewal.GetMemoryBytes())))
		renewal.Capacity = int32(a.number("room", float64(renewal.GetCapacity())))
		if a.has("brokeoff") {
			renewal.BrokeOffAt = renewal.GetSerial()
		}
		renewal.Leases = slices.DeleteFunc(renewal.Leases, func(l *busv1.Lease) bool {
			return slices.Contains(a.list("without"), l.GetId())
		})
		cmd.Kind = &busv1.Command_Renewal{Renewal: proto.CloneOf(renewal)}
	case "submit":
		cmd.Kind = &busv1.Command_Submit{Submit: submitOf(id, broodv1.Lane_LANE_MAIN, a)}
	case "step":
		cmd.Kind = &busv1.Command_Step{Step: s.step(id, a)}
		s.steps[id] = cmd
	case "progress":
		cmd.Kind = &busv1.Command_Progress{Progress: s.progress(id, a)}
	case "retry":
		cmd.Kind = &busv1.Command_Submit{Submit: s.retry(id, a)}
	case "repeat":
		return s.steps[id]
	case "cancel":
		cmd.Kind = &busv1.Command_Cancel{Cancel: &busv1.Cancel{Target: id, UserId: userOf(a).GetUserId()}}
	case "erase":
		cmd.Kind = &busv1.Command_Erase{Erase: &busv1.Erase{UserId: id}}
	case "steer":
		cmd.Kind = &busv1.Command_Steer{Steer: &busv1.Steer{Target: id, Text: a.text("text")}}
	case "approve":
		cmd.Kind = approve(id, a.text("id"))
	case "report", "resend":
		delivery := record.AnnounceID(s.runs[id].GetRun())
		if a.has("step") {
			delivery += ":" + a.text("step")
		}
		cmd.Kind = &busv1.Command_Resend{Resend: &busv1.Resend{Id: delivery}}
		if verb == "report" {
			lease := &busv1.Lease{
				Id: delivery, Attempt: int32(a.number("attempt", float64(s.deliveries[delivery].GetAttempt()))),
			}
			cmd.Kind = &busv1.Command_DeliveryReport{
				DeliveryReport: &busv1.DeliveryReport{
					Lease: lease, Error: a.text("error"), Passing: a.has("passing"), RetryAfter: a.duration("after"),
				},
			}
			s.letGo(lease)
		}
	}
	return cmd
}

func pendingWait(runID, callID, waitID string) *storev1.Wait {
	wait := record.PendingCallWait(&broodv1.PendingCall{Id: waitID, RunId: runID})
	wait.CallId = callID
	return wait
}

func approve(runID, waitID string) *busv1.Command_Resolve {
	resolution := &storev1.Resolution{Decision: broodv1.Decision_DECISION_ALLOW_ONCE}
	return &busv1.Command_Resolve{Resolve: &busv1.Resolve{RunId: runID, WaitId: waitID, Resolution: resolution}}
}

// userOf returns the user whose id is the argument from, or else the operator.
func userOf(a args) *storev1.Rights {
	if !a.has("from") {
		return rights.Operator()
	}
	user := rights.User{Project: cmp.Or(a.text("project"), rights.DefaultProject), Kind: rights.KindNamed}
	return user.Rights(a.text("from"))
}

func submitOf(id string, lane broodv1.Lane, a args) *busv1.Submit {
	submit := &busv1.Submit{
		Run: &broodv1.Run{
			Id:          id,
			SessionKey:  cmp.Or(a.text("session"), "s"+id),
			AgentId:     cmp.Or(a.text("agent"), "a"),
			Lane:        lane,
			Label:       id,
			ParentRunId: a.text("parent"),
		},
		Spec: &storev1.Spec{
			TimeoutSeconds: int32(a.number("timeout", 0)), DeleteSession: a.has("delete"), Rights: userOf(a),
		},
		Input: []*broodv1.Message{record.NewMessage(record.User, "do "+id)},
		Mode:  busv1.QueueMode(busv1.QueueMode_value["QUEUE_MODE_"+strings.ToUpper(a.text("mode"))]),
		Fork:  a.has("fork"), QueueCap: int32(a.number("cap", 0)),
	}
	submit.ModelRoutes = planOf(a)
	submit.Prompt = promptOf(a)
	submit.Spec.Rights.Sandboxed = a.has("sandboxed")
	if a.has("nobody") {
		submit.Spec.Rights = nil
	}
	if a.has("job") {
		submit.Spec.Scheduled = &storev1.Scheduled{}
	}
	if a.has("account") {
		budget := &storev1.DailyBudget{Account: a.text("account"), Owner: "the key's", Usd: a.number("daily", 0)}
		submit.Spec.Rights.DailyBudgets = []*storev1.DailyBudget{budget}
	}
	if a.has("budget") || a.has("runs") {
		submit.Run.Budget = &broodv1.Budget{MaxCostUsd: a.number("budget", 0), MaxRuns: int32(a.number("runs", 0))}
	}
	if a.has("beat") {
		submit.Spec.Scheduled = &storev1.Scheduled{Heartbeat: true}
	}
	if a.has("acp") {
		submit.Spec.Runtime = storev1.Runtime_RUNTIME_ACP
	}
	if a.has("map") {
		submit.Spec.Runtime = storev1.Runtime_RUNTIME_MAP
	}
	if a.has("uncounted") {
		submit.Spec.MapItem = &storev1.MapItem{Uncounted: true}
	}
	if a.has("want") {
		submit.Needed = &storev1.Amount{Usd: a.number("want", 0)}
	}
	if a.has("least") {
		submit.Needed.Least = &storev1.Amount{Usd: a.number("least", 0)}
	}
	if a.has("chat") {
		submit.Spec.ReplyTo = &storev1.Address{
			Kind: &storev1.Address_Chat{
				Chat: &storev1.ChatAddress{Channel: "c", AccountId: "a", PeerId: a.text("chat")},
			},
		}
	}
	if a.has("hook") {
		submit.Spec.ReplyTo = &storev1.Address{
			Kind: &storev1.Address_Webhook{Webhook: &broodv1.Webhook{Url: "http://" + a.text("hook") + "/secret"}},
		}
	}
	return submit
}

// step makes a run's next step. Each action, and each name in call=(...), is a call of one new reply.
func (s *script) step(id string, a args) *busv1.Step {
	rec := s.runs[id]
	step := &busv1.Step{
		Lease:  &busv1.Lease{Id: id, Attempt: int32(a.number("attempt", float64(rec.GetAttempt())))},
		Number: rec.GetStep() + 1,
	}
	reply := &broodv1.Message{Role: record.Assistant}
	call := func(id string) {
		reply.Parts = append(reply.Parts, &broodv1.Part{
			Kind: &broodv1.Part_ToolCall{ToolCall: &broodv1.ToolCall{Id: id}},
		})
	}
	act := func(action *busv1.Action) {
		s.calls++
		action.CallId = fmt.Sprint("c", s.calls)
		call(action.GetCallId())
		step.Actions = append(step.Actions, action)
	}
	if text := a.text("say") + a.text("finish"); text != "" {
		reply.Parts = append(reply.Parts, record.TextPart(text))
	}
	for _, id := range a.list("call") {
		call(id)
	}
	for _, child := range a.list("spawn") {
		act(&busv1.Action{Kind: &busv1.Action_Spawn{Spawn: submitOf(child, broodv1.Lane_LANE_SUBAGENT, a)}})
	}
	if a.has("kill") {
		act(&busv1.Action{Kind: &busv1.Action_Kill{Kill: &busv1.Cancel{Target: a.text("kill")}}})
	}
	if a.has("yield") {
		act(&busv1.Action{
			Kind: &busv1.Action_Yield{
				Yield: storev1.Wake(storev1.Wake_value["WAKE_"+strings.ToUpper(a.text("yield"))]),
			},
		})
	}
	if a.has("send") {
		submit := submitOf(a.text("send"), broodv1.Lane_LANE_MAIN, a)
		submit.Spec.SenderSessionKey = rec.GetRun().GetSessionKey()
		act(&busv1.Action{Kind: &busv1.Action_Send{Send: &busv1.Send{Submit: submit, Wait: a.duration("wait")}}})
	}
	if len(reply.GetParts()) > 0 {
		step.Message = reply
	}
	if step.GetMessage() != nil || a.has("result") && a.has("cost") {
		step.Usage = &broodv1.Usage{CostUsd: a.number("cost", 0)}
	}
	s.reportCache(step, a)
	reportCall(step, rec, a)
	step.Command = a.has("command")
	if a.has("remote") {
		step.Checkpoint = &storev1.Checkpoint{Remote: &storev1.RemoteProgress{TaskId: a.text("remote")}}
	}
	step.SaveId = int64(a.number("save", 0))
	for _, id := range a.list("result") {
		step.Results = append(step.Results, &broodv1.ToolResult{CallId: id, Text: "done"})
	}
	switch {
	case a.has("finish"):
		step.Next = &busv1.Step_Finish{Finish: &busv1.Finish{Reply: a.text("finish"), Silent: a.has("silent")}}
	case a.has("fail"):
		step.Next = &busv1.Step_Fail{
			Fail: &busv1.Fail{Reason: broodv1.EndReason_END_REASON_MODEL, Message: a.text("fail")},
		}
	case a.has("start"):
		step.Next = &busv1.Step_StartCall{StartCall: a.text("start")}
		if a.has("limit") {
			step.CallLimit = &storev1.Amount{Usd: a.number("limit", 0)}
		}
	case a.has("claim"):
		step.Next = &busv1.Step_ClaimFolder{ClaimFolder: a.text("claim")}
	case a.has("sleep"):
		step.Next = &busv1.Step_Sleep{Sleep: a.duration("sleep")}
	case a.has("ask"), a.has("pend"):
		request := &busv1.WaitFor{ExpiresAfter: a.duration("expires"), KeepTurn: a.has("keep")}
		for _, id := range a.list("ask") {
			request.Waits = append(request.Waits, record.ApprovalWait(id, &broodv1.Approval{Id: id}))
		}
		for _, callID := range a.list("pend") {
			request.Waits = append(request.Waits, pendingWait(id, callID, callID))
		}
		for _, peer := range a.list("tell") {
			chat := &storev1.Address_Chat{Chat: &storev1.ChatAddress{Channel: "chat", AccountId: "a", PeerId: peer}}
			request.AlsoTell = append(request.AlsoTell, &storev1.Address{Kind: chat})
		}
		step.Next = &busv1.Step_WaitFor{WaitFor: request}
	}
	return step
}
