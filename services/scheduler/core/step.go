package core

import (
	"cmp"
	"fmt"
	"time"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/address"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/trait"
)

// step applies one step, and returns where the run stands unless it has ended.
// A step whose lease is gone is told nothing, which ends its turn too, so the
// repeat of a turn's last step needs no memory of it.
func (c *Core) step(step *busv1.Step) (*busv1.Turn, error) {
	r := c.leasedRun(step.GetLease())
	if r == nil {
		return nil, nil
	}
	switch last := r.rec.GetStep(); {
	case step.GetNumber() <= last:
		return c.turnOf(r), nil
	case step.GetNumber() > last+1:
		return nil, refusal.New(refusal.Invalid, "step %d cannot follow step %d", step.GetNumber(), last)
	case step.GetSaveId() != 0 && r.lease.folder == nil:
		return nil, refusal.New(refusal.Invalid, "a step cannot save a folder that its turn has not claimed")
	case step.GetMessage() != nil && len(r.rec.GetOpenCalls()) > 0:
		return nil, refusal.New(refusal.Invalid, "a message cannot come between a call and its result")
	}
	r.rec.Step = step.GetNumber()
	r.view.Activity = step.GetActivity()
	r.lease.hasNews = false
	r.clearSuspicion()
	c.touch(r)
	c.logReportedCall(r, step)
	c.settle(r, step.GetUsage(), step.GetModel())
	if step.GetCheckpoint() != nil {
		r.rec.Checkpoint = step.GetCheckpoint()
	}
	if step.GetSaveId() != 0 {
		c.batch.out.Saves = append(c.batch.out.Saves, step.GetSaveId())
	}
	if changes := step.GetFileChanges(); changes != nil {
		record.ApplyFileChanges(r.root().view, changes)
		c.touch(r.root())
	}
	c.takeCallPlans(r, step)
	if report := step.GetModelReport(); report != nil && r.permit != nil {
		c.concludeCall(r, report, step.GetUsage())
	}
	r.rec.KeepingAlive = false
	if r.lease != nil { // else the call has failed
		c.carryOut(r, step)
	}
	if record.Ended(r.view) {
		return nil, nil
	}
	r.updateShare()
	c.noteContextSize(r)
	if r.lease != nil {
		r.weigh()
	}
	return c.turnOf(r), nil
}

// logReportedCall records the model call that a step tells of, if any.
func (c *Core) logReportedCall(r *run, step *busv1.Step) {
	report := step.GetModelReport()
	if report == nil && step.GetUsage() == nil {
		return
	}
	c.logModelCall(r, ModelCall{
		Model:        cmp.Or(step.GetModel(), r.rec.GetModelCall().GetModel()),
		Usage:        step.GetUsage(),
		Outcome:      cmp.Or(report.GetOutcome(), storev1.ModelOutcome_MODEL_OUTCOME_OK),
		Error:        report.GetError(),
		CacheMiss:    report.GetCacheMiss(),
		StartedAt:    report.GetStartedAt(),
		FirstTokenAt: report.GetFirstTokenAt(),
		Request:      report.GetRequest(),
	})
}

func (c *Core) logModelCall(r *run, call ModelCall) {
	r.rec.ModelAttempts++
	call.IsKeepAlive = r.rec.GetKeepingAlive()
	if call.IsKeepAlive {
		r.rec.KeepAliveCalls += call.Usage.GetModelCalls()
	}
	call.Run = r.rec
	call.Number = r.rec.GetModelAttempts()
	c.batch.out.ModelCalls = append(c.batch.out.ModelCalls, call)
	c.touch(r)
}

// leasedRun returns the run that is held under this lease, or nil.
func (c *Core) leasedRun(lease *busv1.Lease) *run {
	r := c.focusOn(lease.GetId())
	if r == nil || r.lease == nil || r.lease.key != keyOf(lease) {
		return nil
	}
	return r
}

// takeCallPlans takes in what a step says of the run's next model call.
func (c *Core) takeCallPlans(r *run, step *busv1.Step) {
	if step.GetNeeded() != nil {
		r.rec.Needed = step.GetNeeded()
	}
	if step.GetPrompt() != nil {
		r.rec.Prompt = step.GetPrompt()
	}
	if step.GetModelRoutes() == nil {
		return
	}
	c.replan(r, step.GetModelRoutes())
	if p := r.permit; p != nil {
		input, cached, output := c.expectedTokens(r, gateChoice{gate: p.gate, route: int(p.rec.GetRoute())})
		c.correctPermit(r, input, cached, output)
	}
}

func (c *Core) carryOut(r *run, step *busv1.Step) {
	c.withdrawWaits(r, step.GetWaitFor().GetWaits())
	if m := step.GetMessage(); m != nil {
		c.writeReply(r, m)
	}
	c.say(r, r.eventID(fmt.Sprint(step.GetNumber(), ":say")), step.GetSay())
	results := step.GetResults()
	for _, action := range step.GetActions() {
		if result := c.act(r, action); result != nil {
			results = append(results, result)
		}
	}
	c.closeCalls(r, results, step.GetResultImages()...)
	if step.GetRuntimeState() != nil {
		r.session.rec.RuntimeState = step.GetRuntimeState()
		c.touchSession(r.session)
	}
	if r.lease != nil { // else an action has parked it
		c.advance(r, step)
	}
}

func (c *Core) writeReply(r *run, m *broodv1.Message) {
	c.write(r, m)
	if m.GetRole() == record.Assistant { // a note or a summary answers nothing
		r.rec.ReplySeq = m.GetSeq()
	}
	for _, part := range m.GetParts() {
		if call := part.GetToolCall(); call != nil {
			r.rec.OpenCalls = append(r.rec.OpenCalls, &storev1.OpenCall{Id: call.GetId(), Tool: call.GetName()})
		}
		if summary := part.GetSummary(); summary != nil {
			r.session.rec.Start = summary.GetKeptFrom()
			r.rec.SharesTranscript = true
			c.touchSession(r.session)
		}
	}
	if text := m.GetNote().GetReplySoFar(); text != "" {
		r.view.Partial = text
	}
	if text := record.Text(m); text != "" && m.GetRole() == record.Assistant {
		r.view.Partial = record.Clip(text, record.MaxPartialBytes)
	}
}

func (c *Core) advance(r *run, step *busv1.Step) {
	switch next := step.GetNext().(type) {
	case *busv1.Step_StartCall:
		c.startCall(r, step)
	case *busv1.Step_Stay:
		if step.GetCommand() {
			c.watchForLongCall(r, false)
			c.readInbox(r)
		} else {
			c.proceed(r, false)
		}
	case *busv1.Step_Fail:
		c.endTurn(r)
		c.end(r, next.Fail.GetReason(), next.Fail.GetMessage())
	case *busv1.Step_Sleep:
		c.park(r, forRetry, max(next.Sleep.AsDuration(), time.Millisecond))
	case *busv1.Step_Await:
		if len(r.inbox) > 0 || len(r.children) == 0 {
			c.proceed(r, false)
		} else {
			c.park(r, forChildren, next.Await.AsDuration())
		}
	case *busv1.Step_WaitFor:
		c.waitFor(r, next.WaitFor)
	case *busv1.Step_ClaimFolder:
		c.claimFolder(r, next.ClaimFolder)
	case *busv1.Step_Finish:
		c.finish(r, next.Finish)
	default:
		c.proceed(r, step.GetHandOver())
	}
}

func (c *Core) finish(r *run, finish *busv1.Finish) {
	if len(r.children) == 0 && len(r.inbox) == 0 {
		r.view.Reply = finish.GetReply()
		r.view.Output = finish.GetOutput()
		r.view.Partial = ""
		c.endTurn(r)
		if finish.GetSilent() {
			c.rewind(r)
		}
		c.retire(r, endedOK, "")
		c.announce(r, finish)
		return
	}
	// It has stopped talking but is not done. A person who waits for it hears what it has said so far.
	if !finish.GetSilent() && !trait.Background(r.rec.GetSpec()) {
		c.say(r, r.eventID(r.rec.GetStep()), cmp.Or(finish.GetSay(), finish.GetReply()))
	}
	r.rec.Wake = storev1.Wake_WAKE_ANY
	c.proceed(r, false)
}

// say sends text to the person who reads r's replies, if there is one.
func (c *Core) say(r *run, deliveryID, text string) {
	to := r.rec.GetSpec().GetReplyTo()
	if text == "" || !address.IsPerson(to) {
		return
	}
	c.deliverAbout(r, deliveryID, storev1.Event_EVENT_TEXT, to, text)
}

// proceed goes on with the turn, unless the run has yielded or cannot have its next model call yet.
func (c *Core) proceed(r *run, handOver bool) {
	switch {
	case r.yields():
		c.park(r, forChildren, 0)
	case handOver || !c.regainSlot(r):
		c.requeue(r)
	default:
		var choice gateChoice
		if r.permit == nil && r.needsPermit() {
			choice = c.chooseGate(r, c.queueFor(r))
		}
		if choice.hold != nil {
			c.requeue(r)
		} else if c.clearForCall(r, choice) {
			c.readInbox(r)
		}
	}
}

func (c *Core) requeue(r *run) {
	c.endTurn(r)
	c.ready(r)
}

// yields reports whether r has asked to wait for its children, and nothing is left to do first.
func (r *run) yields() bool {
	asked := r.rec.GetWake() != storev1.Wake_WAKE_UNSPECIFIED
	return asked && len(r.rec.GetOpenCalls()) == 0 && len(r.children) > 0 && !r.hasNews()
}

// eventID names a delivery that a step or a call of r gives rise to.
func (r *run) eventID(within any) string {
	return fmt.Sprintf("%s:%v", record.AnnounceID(r.view), within)
}
