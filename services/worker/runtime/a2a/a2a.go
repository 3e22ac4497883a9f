// Package a2a has a remote agent do a run's work, over A2A.
//
// A run sends its message, commits the id of the task that this starts, and then asks after the task from time to
// time. In between it is parked, and holds no slot or worker. All that it knows is in its checkpoint, so any worker
// can take the next step. If the run ends before its task, the scheduler has an announcer cancel that.
package a2a

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/remote"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/services/worker/runtime"
	"github.com/brood-agents/brood/services/worker/tools"
)

const (
	// requestTimeout bounds every request but a message.
	requestTimeout = 30 * time.Second
	// patienceWithNoTask is how long an agent that has no task of the run's may be out of reach.
	patienceWithNoTask = time.Minute
	maxPause           = 30 * time.Second

	maxErrorBytes    = 8 << 10
	maxActivityBytes = 200
)

// New returns the runtime for one turn.
func New(turn runtime.Turn) *Runtime { return &Runtime{turn: turn} }

// A Runtime lasts one turn.
type Runtime struct {
	turn runtime.Turn
	// clearedToSend says that this turn has committed its intent to send, and knows of no copy that has arrived.
	clearedToSend bool
	// isRepeat says that an earlier turn may have sent the same message.
	isRepeat bool
	// starter is the last step, if that learnt of a new task. The scheduler may never hear of it.
	starter *stepMaker
}

// A stepMaker puts one step together.
type stepMaker struct {
	*Runtime
	ctx        context.Context
	env        *tools.Env
	transcript []*broodv1.Message
	step       *busv1.Step
	progress   *storev1.RemoteProgress // the step's
	session    *storev1.RemoteSession  // the step's
}

// Step does the work of one step. It returns nil if ctx ended first.
func (r *Runtime) Step(ctx context.Context, env *tools.Env, transcript []*broodv1.Message) *busv1.Step {
	r.starter = nil
	run := env.Record.GetRun()
	ctx = remote.ForRun(ctx, remote.Run{ID: run.GetId(), TraceID: run.GetTraceId(), UserID: env.Rights().GetUserId()})
	m := &stepMaker{Runtime: r, ctx: ctx, env: env, transcript: transcript, step: &busv1.Step{}}
	m.readState()
	if err := submit.CheckRemote(env.Agent, env.Record.GetSpec()); err != nil {
		return runtime.Fail(m.step, broodv1.EndReason_END_REASON_CONFIG, "%v", err)
	}
	failingSince := m.progress.GetFailingSince()
	m.progress.FailingSince = nil
	err := m.advance()
	switch {
	case err != nil && ctx.Err() != nil:
		return nil
	case err != nil:
		m.progress.FailingSince = cmp.Or(failingSince, timestamppb.Now())
		m.waitOrFail(err)
	case r.clearedToSend: // only the message itself will show that the trouble is over
		m.progress.FailingSince = failingSince
	}
	return m.step
}

// readState gives the step copies of the run's and the session's state, to change.
func (m *stepMaker) readState() {
	stored := m.turn.State().GetSession().GetRuntimeState().GetRemote()
	m.session = &storev1.RemoteSession{ContextId: stored.GetContextId()}
	m.progress = proto.CloneOf(m.env.Record.GetCheckpoint().GetRemote())
	if m.progress == nil {
		m.progress = &storev1.RemoteProgress{
			Sent:         runtime.FirstOfTask(m.env.Record, m.transcript),
			TaskId:       stored.GetAskingTaskId(),
			QuestionMark: stored.GetQuestionMark(),
		}
	}
	m.step.Checkpoint = &storev1.Checkpoint{Remote: m.progress}
	m.step.RuntimeState = &storev1.RuntimeState{Remote: m.session}
}

func (m *stepMaker) advance() error {
	if m.progress.GetWaitId() != "" {
		m.takeAnswer()
		return nil
	}
	ctx, cancel := context.WithTimeout(m.ctx, requestTimeout)
	defer cancel()
	client, err := remote.Open(ctx, m.env.Config, m.env.Agent.Remote)
	switch {
	case err != nil:
		return err
	case m.progress.GetWorking():
		return m.poll(ctx, client)
	case m.progress.GetMessageId() == "":
		return m.prepareMessage()
	case m.clearedToSend:
		return m.send(client)
	default:
		return m.recoverMessage(ctx, client)
	}
}

// waitOrFail has the run try again after an error that may pass, for as long as that is worth it.
func (m *stepMaker) waitOrFail(err error) {
	m.clearedToSend = false
	mayPass := remote.MayPass(err) || m.progress.GetWorking() && remote.MayPassOnRepeat(err)
	patience := m.env.Config.Patience
	if m.progress.GetTaskId() == "" {
		patience = min(patience, patienceWithNoTask)
	}
	failingFor := time.Since(m.progress.GetFailingSince().AsTime())
	if !mayPass || failingFor >= patience {
		m.fail(broodv1.EndReason_END_REASON_RUNTIME, "%v", err)
		return
	}
	m.step.Activity = record.Clip(m.clean(err.Error()), maxActivityBytes)
	m.step.Next = &busv1.Step_Sleep{Sleep: durationpb.New(min(max(failingFor, time.Second), maxPause))}
}

func (m *stepMaker) fail(reason broodv1.EndReason, format string, args ...any) {
	message := record.Clip(m.clean(fmt.Sprintf(format, args...)), maxErrorBytes)
	runtime.Fail(m.step, reason, "the remote agent %s: %s", m.env.Agent.ID, message)
}

// clean makes the agent's text fit to store.
func (m *stepMaker) clean(text string) string { return record.Clean(m.env.Mask(text)) }

// Close cancels a task that was started just as its run was stopped, and of which only this turn knows.
func (r *Runtime) Close() {
	m := r.starter
	if m == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(m.ctx), requestTimeout)
	defer cancel()
	rec, err := m.env.DB.Run(ctx, m.env.Record.GetRun().GetId())
	endedEarly := record.Ended(rec.GetRun()) && rec.GetRun().GetState() != record.OK
	if !endedEarly && refusal.Reason(err) != refusal.NotFound {
		return
	}
	client, err := remote.Open(ctx, m.env.Config, m.env.Agent.Remote)
	if err == nil {
		err = client.Cancel(ctx, m.progress.GetTaskId())
	}
	if err != nil {
		r.turn.Log().Warn("a remote task cannot be cancelled", "error", m.clean(err.Error()))
	}
}
