package migrate

import (
	"errors"
	"strings"

	"google.golang.org/protobuf/proto"

	format1v1 "github.com/brood-agents/brood/gen/brood/format1/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/rights"
)

// notesByText are the notes that format 1 knew only by their words.
var notesByText = map[string]broodv1.NoteKind{
	"[The request above was not finished: its run was stopped. " +
		"Take it up again only if what follows asks for that.]": broodv1.NoteKind_NOTE_KIND_RUN_STOPPED,
	"[The request above was not finished: its run failed. " +
		"Take it up again only if what follows asks for that.]": broodv1.NoteKind_NOTE_KIND_RUN_FAILED,
}

// decode reads a body into each of some messages, each of which takes the fields that it knows.
func decode(body []byte, into ...proto.Message) error {
	var err error
	for _, message := range into {
		err = errors.Join(err, proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(body, message))
	}
	return err
}

// rightsOf gives the limits to the operator. A userFinder may then pass them to another.
func rightsOf(old *format1v1.Spec) *storev1.Rights {
	r := rights.Operator()
	r.Tools = old.GetTools()
	r.Sandboxed = old.GetSandboxed()
	r.Origin = old.GetOrigin()
	return r
}

// upgradeSpec completes a run and its spec.
func upgradeSpec(run *broodv1.Run, spec *storev1.Spec, old *format1v1.Spec) error {
	if run == nil || spec == nil {
		return errors.New("it has no run")
	}
	run.Project = project
	spec.Rights = rightsOf(old)
	if spec.GetRuntime() == storev1.Runtime_RUNTIME_COMPACT {
		spec.SummaryGuidance = run.GetTask()
	}
	return nil
}

// upgradeRun takes a run's body, and that of its session's last reply if it has one.
func upgradeRun(body []byte, lastReply [][]byte) (*storev1.RunRecord, error) {
	rec := &storev1.RunRecord{}
	old := &format1v1.RunRecord{}
	reply := &broodv1.Message{}
	err := decode(body, rec, old)
	for _, encoded := range lastReply {
		err = errors.Join(err, decode(encoded, reply))
	}
	if err != nil {
		return nil, err
	}
	if rec.GetSpec() == nil {
		rec.Spec = &storev1.Spec{}
	}
	if err := upgradeSpec(rec.GetRun(), rec.GetSpec(), old.GetSpec()); err != nil {
		return nil, err
	}
	rec.ModelAttempts = rec.GetRun().GetUsage().GetModelCalls()
	tools := toolsByID(record.Calls(reply))
	for _, id := range old.GetOpenCalls() {
		rec.OpenCalls = append(rec.OpenCalls, &storev1.OpenCall{Id: id, Tool: tools[id]})
	}
	if wait := waitOf(rec, old); wait != nil {
		rec.Waits = []*storev1.Wait{wait}
	}
	return rec, nil
}

func toolsByID(calls []*broodv1.ToolCall) map[string]string {
	tools := make(map[string]string, len(calls))
	for _, call := range calls {
		tools[call.GetId()] = call.GetName()
	}
	return tools
}

// waitOf returns what a live run waits for, or the answer that it has yet to act on, or nil.
func waitOf(rec *storev1.RunRecord, old *format1v1.RunRecord) *storev1.Wait {
	run, approval := rec.GetRun(), rec.GetRun().GetApproval()
	wait := &storev1.Wait{CallId: old.GetParkedCall(), CreatedAt: rec.GetSince(), ExpiresAt: run.GetWaitUntil()}
	asking := run.GetWaitReason() == broodv1.WaitReason_WAIT_REASON_APPROVAL
	switch {
	case record.Ended(run):
		return nil
	case run.GetWaitReason() == broodv1.WaitReason_WAIT_REASON_PEER:
		wait.Id = old.GetPeerRunId()
		wait.Reason = broodv1.WaitReason_WAIT_REASON_PEER
		wait.Subject = &storev1.Wait_RunId{RunId: old.GetPeerRunId()}
		return wait
	case !asking && (old.GetParkedCall() == "" || approval == nil):
		return nil
	}
	wait.Id = approval.GetId()
	wait.Reason = broodv1.WaitReason_WAIT_REASON_APPROVAL
	wait.Event = storev1.Event_EVENT_APPROVAL_REQUESTED
	wait.Subject = &storev1.Wait_Approval{Approval: approval}
	if !asking {
		wait.ExpiresAt = nil
		wait.Resolution = &storev1.Resolution{
			End: storev1.WaitEnd_WAIT_END_ANSWERED, At: rec.GetSince(),
			Decision: approval.GetDecision(), Response: approval.GetResponse(),
		}
	}
	if approval.GetDecision() == broodv1.Decision_DECISION_EXPIRED {
		wait.Resolution = &storev1.Resolution{End: storev1.WaitEnd_WAIT_END_EXPIRED, At: rec.GetSince()}
	}
	return wait
}

func upgradeSession(body []byte) (*storev1.SessionRecord, error) {
	rec, old := &storev1.SessionRecord{}, &format1v1.SessionRecord{}
	err := decode(body, rec, old)
	if err == nil && rec.GetSession() == nil {
		return nil, errors.New("it has no session")
	}
	rec.Rights = rightsOf(old.GetLimits())
	rec.Sealed = old.GetLimits().GetRuntime() == storev1.Runtime_RUNTIME_WORKFLOW
	rec.Temporary = old.GetLimits().GetDeleteSession()
	if old.GetAcp() != nil {
		rec.RuntimeState = &storev1.RuntimeState{Acp: old.GetAcp()}
	}
	_, thread, bound := strings.Cut(rec.GetSession().GetKey(), ":bound:")
	if bound && rec.GetSession().GetDepth() > 0 {
		rec.Links = &storev1.SessionLinks{BoundThread: thread}
	}
	return rec, err
}

func upgradeMessage(body []byte) (*broodv1.Message, error) {
	m := &broodv1.Message{}
	err := decode(body, m)
	if m.GetRole() == record.Runtime && len(m.GetParts()) == 1 {
		if kind, known := notesByText[m.GetParts()[0].GetText()]; known {
			m.Note = &broodv1.Note{Kind: kind}
		}
	}
	return m, err
}

func upgradeDelivery(body []byte) (*storev1.DeliveryRecord, error) {
	rec := &storev1.DeliveryRecord{}
	err := decode(body, rec)
	rec.Project = project
	return rec, err
}

func upgradeJob(body []byte) (*storev1.JobRecord, error) {
	rec, old := &storev1.JobRecord{}, &format1v1.JobRecord{}
	err := decode(body, rec, old)
	rec.Rights = rightsOf(old.GetMaker())
	rec.Chat = old.GetMaker().GetChat()
	return rec, err
}

func upgradeHeartbeat(body []byte) (*storev1.HeartbeatRecord, error) {
	rec, old := &storev1.HeartbeatRecord{}, &format1v1.HeartbeatRecord{}
	err := decode(body, rec, old)
	if err != nil || len(old.GetSubmit()) == 0 {
		return rec, err
	}
	// A submit had its spec in the same place as a run.
	pending, oldPending := &storev1.PendingRun{}, &format1v1.RunRecord{}
	if err := decode(old.GetSubmit(), pending, oldPending); err != nil {
		return nil, err
	}
	rec.Pending = pending
	return rec, upgradeSpec(pending.GetRun(), pending.GetSpec(), oldPending.GetSpec())
}
