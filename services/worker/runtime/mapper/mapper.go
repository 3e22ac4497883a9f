// Package mapper runs a map: a run that calls no model, starts a child for each item of a list,
// and writes their results to a file.
//
// No step but the last costs more for a longer list. The items are stored in a chain of pages, and the
// checkpoint holds a place in that chain, which commits with the spawns that move it. Each step opens with a
// summary, so the next loads only the messages that are new. The results stay in the children's own runs
// until the end. Each item has a session key of its own, by which its latest try is found.
package mapper

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/retry"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/services/worker/runtime"
	"github.com/brood-agents/brood/services/worker/tools"
)

const (
	// maxLiveItems bounds the children that a map has at a time, however wide their lane is.
	maxLiveItems = 512
	// hopelessAfter failures with no success show that the task or the config is at fault, and not the items.
	hopelessAfter = 20
	storePause    = time.Second
)

// A Runtime lasts one turn.
type Runtime struct{ turn runtime.Turn }

// New returns the runtime for one turn.
func New(turn runtime.Turn) *Runtime { return &Runtime{turn} }

// Close does nothing, since no work outlasts its step.
func (*Runtime) Close() {}

// A stepMaker puts one step together.
type stepMaker struct {
	*tools.Env
	ctx      context.Context
	plan     *storev1.Map
	progress *storev1.MapProgress
	step     *busv1.Step
	live     int // children, as they will be after this step
}

// Step takes in the children's results, and starts as many more as there is room for.
func (r *Runtime) Step(ctx context.Context, env *tools.Env, transcript []*broodv1.Message) *busv1.Step {
	state := r.turn.State()
	plan := env.Record.GetSpec().GetMap()
	start := &storev1.MapProgress{Page: plan.GetFirstPage(), Next: 1}
	progress := cmp.Or(proto.CloneOf(env.Record.GetCheckpoint().GetMap()), start)
	summary := &broodv1.Summary{KeptFrom: state.GetSession().GetLength()}
	m := &stepMaker{Env: env, ctx: ctx, plan: plan, progress: progress, live: int(state.GetChildren())}
	m.step = &busv1.Step{
		Message:    &broodv1.Message{Role: record.Runtime},
		Checkpoint: &storev1.Checkpoint{Map: progress},
	}
	m.addPart(&broodv1.Part{Kind: &broodv1.Part_Summary{Summary: summary}})
	m.takeNews(transcript)
	summary.Text = fmt.Sprintf("%d of %d items done, %d failed",
		progress.GetDone(), plan.GetCount(), progress.GetFailed())

	var err error
	switch {
	case m.canStart():
		err = m.startItems()
	case m.live == 0 && !state.GetUnread():
		err = m.conclude()
	}
	if err != nil {
		return m.afterError(err)
	}
	if m.live > 0 && !m.canStart() {
		m.step.Next = &busv1.Step_Await{Await: durationpb.New(0)}
	}
	m.step.Activity = summary.GetText()
	return m.step
}

func (m *stepMaker) addPart(part *broodv1.Part) {
	m.step.Message.Parts = append(m.step.Message.Parts, part)
}

func (m *stepMaker) hasMoreToStart() bool {
	return len(m.progress.GetPage()) > 0 && m.progress.GetHalt() == nil
}

func (m *stepMaker) canStart() bool { return m.hasMoreToStart() && m.hasRoom() }

// hasRoom allows for as many children in their lane's queue as in the lane, so that it never stands idle.
func (m *stepMaker) hasRoom() bool { return m.live < min(2*m.Config.Lanes.Subagent, maxLiveItems) }

// takeNews reads what has come since the last step. What an earlier try of the map left is no news.
func (m *stepMaker) takeNews(transcript []*broodv1.Message) {
	run := m.Record.GetRun()
	for _, message := range transcript {
		for _, part := range message.GetParts() {
			if result := part.GetToolResult(); result.GetIsError() && message.GetRunId() == run.GetId() {
				m.halt(broodv1.EndReason_END_REASON_RUNTIME, "an item could not be started: "+result.GetText())
			}
			if child := part.GetChildResult().GetRun(); child.GetParentRunId() == run.GetId() {
				m.takeResult(child)
			}
		}
	}
	isHopeless := m.progress.GetFailed() >= hopelessAfter && m.progress.GetDone() == 0
	if isHopeless && m.hasMoreToStart() && run.GetRetryOf() == "" {
		why := fmt.Sprintf("the first %d items all failed", m.progress.GetFailed())
		m.halt(broodv1.EndReason_END_REASON_RUNTIME, why)
	}
}

func (m *stepMaker) takeResult(child *broodv1.Run) {
	if child.GetState() == record.OK {
		m.progress.Done++
		return
	}
	m.progress.Failed++
	// One that has made calls may only have reached a limit of its own.
	if child.GetEndReason() == broodv1.EndReason_END_REASON_BUDGET && child.GetUsage().GetModelCalls() == 0 {
		m.halt(child.GetEndReason(), child.GetError())
	}
}

// halt has the map start no more items. Those that run may finish.
func (m *stepMaker) halt(reason broodv1.EndReason, why string) {
	if m.progress.GetHalt() == nil {
		m.progress.Halt = &storev1.MapHalt{Reason: reason, Message: why}
	}
}

// startItems goes on through one page.
func (m *stepMaker) startItems() error {
	page, err := m.DB.MapPage(m.ctx, m.Rights(), m.progress.GetPage())
	if err != nil {
		return err
	}
	var earlier map[string]*storev1.RunRecord
	if m.Record.GetRun().GetRetryOf() != "" {
		earlier, err = m.latestTries(page)
		if err != nil {
			return err
		}
	}
	for _, input := range page.GetInputs()[m.progress.GetNext()-page.GetFirstNumber():] {
		if !m.hasRoom() {
			return nil
		}
		number := m.progress.GetNext()
		submission, err := m.nextTry(number, input, earlier[submit.MapItemKey(m.plan, number)])
		if refusal.Reason(err) != 0 {
			m.halt(broodv1.EndReason_END_REASON_CONFIG, fmt.Sprintf("item %d could not be started: %v", number, err))
			return nil
		}
		if err != nil {
			return err
		}
		if submission != nil {
			m.spawn(submission)
		}
		m.progress.Next++
	}
	m.progress.Page = page.GetNext()
	return nil
}

// latestTries returns the latest run of each of a page's items that has one, by its session's key.
func (m *stepMaker) latestTries(page *storev1.MapPage) (map[string]*storev1.RunRecord, error) {
	keys := make([]string, len(page.GetInputs()))
	for i := range keys {
		keys[i] = submit.MapItemKey(m.plan, page.GetFirstNumber()+int32(i))
	}
	return m.DB.LatestChildren(m.ctx, m.SessionName(), keys)
}

// nextTry returns the run that an item needs, or nil. One that has failed goes on from its last step.
func (m *stepMaker) nextTry(number int32, input *storev1.MapInput, earlier *storev1.RunRecord) (*busv1.Submit, error) {
	isWanted := len(m.plan.GetOnly()) == 0 || slices.Contains(m.plan.GetOnly(), number)
	if !isWanted || earlier != nil && earlier.GetRun().GetState() <= record.OK {
		return nil, nil
	}
	first, err := submit.MapItem(m.Config, m.Record, number, input)
	if err != nil || earlier == nil {
		return first, err
	}
	resumed, err := retry.Resume(m.ctx, m.Config, m.DB, earlier)
	if err != nil {
		return nil, err
	}
	for _, each := range append([]*busv1.Submit{resumed}, resumed.GetBelow()...) {
		each.Spec.Rights = rights.Narrow(m.Rights(), each.GetSpec().GetRights())
	}
	return resumed, nil
}

func (m *stepMaker) spawn(submission *busv1.Submit) {
	id := submission.GetRun().GetId()
	call := &broodv1.ToolCall{Id: id, Name: string(policy.SessionsSpawn), Arguments: "{}"}
	m.addPart(&broodv1.Part{Kind: &broodv1.Part_ToolCall{ToolCall: call}})
	m.step.Actions = append(m.step.Actions, &busv1.Action{CallId: id, Kind: &busv1.Action_Spawn{Spawn: submission}})
	m.live++
}

// afterError waits for a store that may come back, and otherwise fails the run. It returns nil if the work was cut off.
func (m *stepMaker) afterError(err error) *busv1.Step {
	switch {
	case m.ctx.Err() != nil:
		return nil
	case refusal.Reason(err) != 0:
		return runtime.Fail(&busv1.Step{}, broodv1.EndReason_END_REASON_RUNTIME, "%v", err)
	}
	m.Log.Warn("a map cannot use the store", "run_id", m.Record.GetRun().GetId(), "error", err)
	if store.IsAway(err) {
		return &busv1.Step{Next: &busv1.Step_Sleep{Sleep: durationpb.New(storePause)}}
	}
	return runtime.Fail(&busv1.Step{}, broodv1.EndReason_END_REASON_RUNTIME,
		"brood's store refused what the map asked of it; the worker's log has the cause")
}
