package worker

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/lease"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/telemetry"
	"github.com/brood-agents/brood/services/worker/runtime/acp"
	"github.com/brood-agents/brood/services/worker/runtime/workflow"
	"github.com/brood-agents/brood/services/worker/tools"
)

// worthCaching is the size from which a finished conversation is kept for its next message.
const worthCaching = 16 << 10

// A turn is one stay of a run on this worker. It alternates between making a
// step and committing it, and all that it knows comes back with each commit.
type turn struct {
	*Worker
	lease      *lease.Lease
	traceID    string
	state      *busv1.Turn
	rec        *storev1.RunRecord // state.Record
	transcript transcript
	// intent is the call with side effects that the last step announced.
	intent *tools.Call
	driver driver // nil for the model loop
}

// A driver makes a run's steps in place of the model loop, for one turn.
type driver interface {
	// Step returns nil if ctx ended and left nothing to report.
	Step(ctx context.Context, env *tools.Env, transcript []*broodv1.Message) *busv1.Step
	Close()
}

func (t *turn) driverFor(runtime storev1.Runtime) driver {
	switch runtime {
	case storev1.Runtime_RUNTIME_WORKFLOW:
		if t.transcript.workflow == nil {
			t.transcript.workflow = workflow.NewMemory()
		}
		return &workflow.Driver{Memory: t.transcript.workflow, Draining: t.mustLeave, News: t.lease.News(), Span: t.span}
	case storev1.Runtime_RUNTIME_ACP:
		return &acp.Driver{Host: acpHost{t}}
	default:
		return nil
	}
}

func (w *Worker) runTurn(held *lease.Lease, assignment lease.Assignment) {
	state := assignment.Turn
	session := cacheKey(state.GetSession())
	t := &turn{Worker: w, lease: held, traceID: state.GetRecord().GetRun().GetTraceId(), transcript: w.transcripts.take(session)}
	if t.driver = t.driverFor(state.GetRecord().GetSpec().GetRuntime()); t.driver != nil {
		defer t.driver.Close()
	}
	for t.holds(state) && t.adopt(state) {
		step := t.nextStep()
		if step == nil {
			break
		}
		state = t.commit(step)
	}
	// A run that is parked will be back; a conversation may be.
	if state != nil {
		t.transcript.extend(state)
	}
	if state != nil || t.rec.GetRun().GetDepth() == 0 && t.transcript.bytes >= worthCaching {
		w.transcripts.put(session, t.transcript)
	}
}

func (t *turn) holds(state *busv1.Turn) bool {
	rec := state.GetRecord()
	return rec.GetRun().GetState() == record.Running && rec.GetAttempt() == t.lease.Attempt
}

func (t *turn) log() *slog.Logger { return telemetry.ForRun(t.Log, t.rec.GetRun()) }

// adopt brings the turn up to date. A store that is away is waited out: that is no fault of the run's.
func (t *turn) adopt(state *busv1.Turn) bool {
	t.state, t.rec = state, state.GetRecord()
	for t.lease.Live() {
		err := t.transcript.complete(t.lease.Context(), t.DB, state)
		if err == nil {
			return true
		}
		t.log().Debug("cannot read the transcript yet", "error", err)
		select {
		case <-t.lease.Context().Done():
		case <-time.After(250 * time.Millisecond):
		}
	}
	return false
}

// nextStep does the work of one step. It returns nil if that was cut off and left nothing to report.
func (t *turn) nextStep() (step *busv1.Step) {
	defer func() {
		if cause := recover(); cause != nil {
			t.log().Error("a turn panicked", "cause", cause, "stack", string(debug.Stack()))
			step = fail(&busv1.Step{}, broodv1.EndReason_END_REASON_RUNTIME, "a fault in brood ended the run; the worker's log has it")
		}
	}()
	step = &busv1.Step{}
	env, err := t.env()
	if err != nil {
		return fail(step, broodv1.EndReason_END_REASON_CONFIG, "%v", err)
	}
	if t.driver != nil {
		return t.driver.Step(t.lease.Context(), env, t.transcript.messages)
	}
	setup, err := t.setUp(env)
	if err != nil {
		return fail(step, broodv1.EndReason_END_REASON_CONFIG, "%v", err)
	}
	calls := t.openCalls()
	if len(calls) == 0 {
		if step = t.think(setup); step == nil || step.GetNext() != nil {
			return step
		}
		calls = record.Calls(step.GetMessage())
	}
	return t.work(setup, step, calls)
}

func fail(step *busv1.Step, reason broodv1.EndReason, format string, args ...any) *busv1.Step {
	step.Next = &busv1.Step_Fail{Fail: &busv1.Fail{Reason: reason, Message: record.Clean(fmt.Sprintf(format, args...))}}
	return step
}

// commit offers a step until it is answered, and returns where the run then stands.
func (t *turn) commit(step *busv1.Step) *busv1.Turn {
	step.Lease, step.Number = t.lease.Proto(), t.rec.GetStep()+1
	if step.GetStartCall() != "" {
		step.Command = t.intent.Command
	}
	// A draining worker takes no further step: it hands the run back with this one.
	if continuesTurn(step) && t.mustLeave() {
		step.Next = &busv1.Step_HandOver{HandOver: true}
	}
	answer, err := t.lease.Report(&busv1.Command{Kind: &busv1.Command_Step{Step: step}})
	if refusal.Reason(err) != 0 && step.GetFail().GetReason() != broodv1.EndReason_END_REASON_RUNTIME {
		t.log().Error("a step was refused", "error", err)
		paid := &busv1.Step{Usage: step.GetUsage(), Model: step.GetModel(), ModelReport: step.GetModelReport()}
		return t.commit(fail(paid, broodv1.EndReason_END_REASON_RUNTIME, "a step could not be stored: %v", err))
	}
	return answer.GetTurn()
}

func continuesTurn(step *busv1.Step) bool { return step.GetNext() == nil || step.GetStartCall() != "" }

func (t *turn) mustLeave() bool {
	return t.lease.Draining() || !t.lease.Live()
}

// span exports a model call or a tool call, which has just ended, as part of this turn. Any goroutine may call it.
func (t *turn) span(span telemetry.FinishedSpan) {
	span.Run, span.End = &broodv1.Run{Id: t.lease.ID, TraceId: t.traceID}, time.Now()
	span.Parent = telemetry.TurnSpan(t.lease.ID, t.lease.Attempt)
	span.Export()
}
