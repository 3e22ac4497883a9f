package worker

import (
	"context"
	"log/slog"
	"runtime/debug"
	"time"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/folder/stored"
	"github.com/brood-agents/brood/internal/lease"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/telemetry"
	"github.com/brood-agents/brood/services/worker/checkout"
	"github.com/brood-agents/brood/services/worker/runtime"
)

const (
	// worthCaching is the size from which a finished conversation is kept for its next message.
	worthCaching       = 16 << 10
	storeRetryInterval = 250 * time.Millisecond

	faultOfBrood = broodv1.EndReason_END_REASON_RUNTIME
)

// A turn is one stay of a run on this worker. It alternates between having its runtime
// make a step and committing that, and all that it knows comes back with each commit.
type turn struct {
	worker     *Worker
	lease      *lease.Lease
	traceID    string
	state      *busv1.Turn
	firstState *busv1.Turn
	transcript transcript
	folders    *turnFolders // nil with plain folders
}

func (w *Worker) runTurn(held *lease.Lease, assignment lease.Assignment) {
	state := assignment.Turn
	session := cacheKey(state.GetSession())
	t := &turn{
		worker:     w,
		lease:      held,
		traceID:    state.GetRecord().GetRun().GetTraceId(),
		state:      state,
		firstState: state,
		transcript: w.transcripts.take(session),
	}
	defer w.transcripts.release(session)
	if w.cache != nil {
		t.folders = &turnFolders{turn: t}
	}
	defer t.folders.close()
	steps := w.newRuntime(t)
	defer steps.Close()
	for t.isRunningHere(state) {
		t.state = state
		step := t.nextStep(steps)
		if step == nil {
			break
		}
		staged, holds := t.folders.save(step)
		if !holds {
			break
		}
		state = t.commit(step, staged)
	}

	// A run that has not ended will be back; a conversation may be.
	isConversation := t.state.GetRecord().GetRun().GetDepth() == 0
	if state != nil {
		t.transcript.extend(state)
	}
	if state != nil || isConversation && t.transcript.bytes >= worthCaching {
		w.transcripts.put(session, t.transcript)
	}
}

func (t *turn) isRunningHere(state *busv1.Turn) bool {
	rec := state.GetRecord()
	return rec.GetRun().GetState() == record.Running && rec.GetAttempt() == t.lease.Attempt
}

// nextStep does the work of one step. It returns nil if that was cut off and left nothing to report.
func (t *turn) nextStep(steps runtime.Runtime) (step *busv1.Step) {
	defer func() {
		if cause := recover(); cause != nil {
			t.Log().Error("a turn panicked", "cause", cause, "stack", string(debug.Stack()))
			step = runtime.Fail(&busv1.Step{}, faultOfBrood, "a fault in brood ended the run; the worker's log has it")
		}
	}()
	err := t.readTranscript()
	switch {
	case !t.lease.Live(), err != nil && store.IsAway(err):
		return nil
	case err != nil:
		t.Log().Error("a transcript cannot be read", "error", err)
		return runtime.Fail(&busv1.Step{}, faultOfBrood, "the session's transcript cannot be read: %v", err)
	}
	env, err := t.worker.envOf(t.state)
	if err != nil {
		return runtime.Fail(&busv1.Step{}, broodv1.EndReason_END_REASON_CONFIG, "%v", err)
	}
	isAway := func(err error) bool { return refusal.Reason(err) == 0 && store.IsAway(err) }
	switch err := t.outwait(isAway, env.LoadCallerTools); {
	case err != nil && isAway(err):
		return nil
	case err != nil:
		return runtime.Fail(&busv1.Step{}, faultOfBrood, "%v", t.shownError("the caller's tools cannot be read", err))
	}
	if t.folders == nil && t.state == t.firstState {
		env.FilesAsOf = t.lease.GivenAt
	}
	if t.folders != nil {
		env.Cache = t.folders
		err = t.folders.preparePrompt(env)
	}
	switch {
	case err != nil && stored.MayPass(err):
		return nil
	case err != nil:
		err = t.folders.shownError("the instructions cannot be read", err)
		return runtime.Fail(&busv1.Step{}, faultOfBrood, "%v", err)
	}
	step = steps.Step(t.lease.Context(), env, t.transcript.messages)
	t.tellOwners(env, step.GetWaitFor())
	return step
}

func (t *turn) readTranscript() error {
	return t.outwait(store.IsAway, func(ctx context.Context) error {
		return t.transcript.complete(ctx, t.worker.DB, t.state)
	})
}

// outwait repeats an attempt. A store that is away is no fault of the run's, so it is
// waited for, unless the turn must leave. Any other error is returned at once.
func (t *turn) outwait(isAway func(error) bool, attempt func(context.Context) error) error {
	ctx := t.lease.Context()
	start := time.Now()
	for {
		err := attempt(ctx)
		if err == nil || !isAway(err) || t.mustLeave() {
			return err
		}
		if time.Since(start) >= storeAwayWarning {
			t.worker.warnOfStore(err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(storeRetryInterval):
		}
	}
}

// commit offers a step until it is answered, and returns where the run then stands.
func (t *turn) commit(step *busv1.Step, staged *checkout.Staged) *busv1.Turn {
	if staged != nil {
		step.SaveId = int64(staged.ID)
	}
	step.Lease = t.lease.Proto()
	step.Number = t.state.GetRecord().GetStep() + 1
	// A draining worker takes no further step: it hands the run back with this one.
	if continuesTurn(step) && t.mustLeave() {
		step.Next = &busv1.Step_HandOver{HandOver: true}
	}
	answer, err := t.lease.Report(&busv1.Command{Kind: &busv1.Command_Step{Step: step}})
	staged.End(answer.GetTurn() != nil)
	if refusal.Reason(err) != 0 && step.GetFail().GetReason() != faultOfBrood {
		t.Log().Error("a step was refused", "error", err)
		paid := &busv1.Step{Usage: step.GetUsage(), Model: step.GetModel(), ModelReport: step.GetModelReport()}
		return t.commit(runtime.Fail(paid, faultOfBrood, "a step could not be stored: %v", err), nil)
	}
	return answer.GetTurn()
}

func continuesTurn(step *busv1.Step) bool { return step.GetNext() == nil || step.GetStartCall() != "" }

func (t *turn) mustLeave() bool { return t.lease.Draining() || !t.lease.Live() }

// The methods below, and StreamText, make a turn a runtime.Turn.

func (t *turn) State() *busv1.Turn { return t.state }

func (t *turn) News() <-chan struct{} { return t.lease.News() }

func (t *turn) Log() *slog.Logger { return telemetry.ForRun(t.worker.Log, t.runIDs()) }

func (t *turn) ReportProgress(progress *busv1.Progress) {
	progress.Lease = t.lease.Proto()
	progress.Step = t.state.GetRecord().GetStep()
	// If it is lost, the next one or the call's step makes that good.
	_ = t.lease.Notify(&busv1.Command{Kind: &busv1.Command_Progress{Progress: progress}})
}

func (t *turn) Span(span telemetry.FinishedSpan) {
	span.Run = t.runIDs()
	span.Parent = telemetry.TurnSpan(t.lease.ID, t.lease.Attempt)
	span.End = time.Now()
	span.Export()
}

// runIDs does not read t.state, since a workflow's command may end in the middle of a commit.
func (t *turn) runIDs() *broodv1.Run { return &broodv1.Run{Id: t.lease.ID, TraceId: t.traceID} }
