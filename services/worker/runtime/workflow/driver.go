// Package workflow runs a workflow as the steps of an ordinary run. Its transcript
// is the journal: each operation's start and outcome are committed there, and
// the workflow is played again on them to find what comes next.
package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/telemetry"
	"github.com/brood-agents/brood/internal/workflow"
	"github.com/brood-agents/brood/services/worker/tools"
)

const (
	maxJournalBytes = 256 << 20
	maxErrorBytes   = 8 << 10
	maxCommands     = 32 // at once
	storePause      = time.Second
)

// errStore leaves out the database's own words, which can name hosts and users, since a model may read it.
var errStore = errors.New("brood's store refused what the workflow asked of it; the worker's log has the cause")

// Memory is what has been worked out from a transcript. It may be kept with that, from turn to turn.
type Memory struct {
	journal journal
	player  *workflow.Player
}

// NewMemory returns the memory of an empty transcript.
func NewMemory() *Memory {
	return &Memory{journal: journal{
		outcomes: map[string]*workflow.Outcome{},
		starts:   map[string]start{},
		children: map[string]string{},
	}}
}

// A Driver lasts one turn.
type Driver struct {
	*Memory
	// Draining reports whether the turn should end as soon as its commands have.
	Draining func() bool
	// News gets a value when a child's result has come.
	News <-chan struct{}
	// Span adds a finished command to the turn's trace. It is called from other goroutines.
	Span func(telemetry.FinishedSpan)

	intents  map[string]*tools.Call // commands whose start the last step committed
	commands map[string]context.CancelFunc
	results  chan *broodv1.WorkflowEvent
	running  sync.WaitGroup
	files    tools.FileWatch // since before the oldest command that runs
}

// Close stops the commands that still run, and waits for them.
func (d *Driver) Close() {
	for _, cancel := range d.commands {
		cancel()
	}
	d.running.Wait()
}

// A move is one step while it is put together.
type move struct {
	*Driver
	ctx   context.Context
	env   *tools.Env
	step  *busv1.Step
	parts []*broodv1.Part
	ask   *storev1.Wait // the first question that is open
	wake  time.Time     // of the earliest timer
	live  int           // children, as they will be after this step
}

// Step does the work of one step. It returns nil if ctx ended first.
func (d *Driver) Step(ctx context.Context, env *tools.Env, transcript []*broodv1.Message) *busv1.Step {
	if d.results == nil {
		d.commands = map[string]context.CancelFunc{}
		d.results = make(chan *broodv1.WorkflowEvent)
	}
	m := &move{Driver: d, ctx: ctx, env: env, step: &busv1.Step{}}
	if err := d.journal.catchUp(ctx, env.DB, transcript); err != nil {
		return m.afterStoreError(err)
	}
	pending, output, err := m.advance()
	if failure, ok := errors.AsType[*workflow.Failure](err); ok && failure.Denied {
		return failStep(broodv1.EndReason_END_REASON_STOPPED, err)
	}
	if err != nil {
		return failStep(broodv1.EndReason_END_REASON_RUNTIME, err)
	}
	if err := m.checkRunBudget(pending); err != nil {
		return failStep(broodv1.EndReason_END_REASON_BUDGET, err)
	}
	if slices.ContainsFunc(pending, func(op workflow.Operation) bool { return op.Shell != nil }) {
		ready, err := env.EnterFolder(ctx, m.step, true)
		if err != nil {
			return failStep(broodv1.EndReason_END_REASON_RUNTIME, err)
		}
		if !ready {
			return m.step
		}
	}
	m.stopAllBut(pending)
	if len(d.commands) == 0 {
		d.files = tools.WatchFiles()
	}
	intents := d.intents
	d.intents = map[string]*tools.Call{}
	for _, op := range pending {
		if err := m.carryOut(op, intents[op.Key]); err != nil {
			return m.afterStoreError(err)
		}
	}
	if len(m.parts) == 0 && len(d.commands) > 0 {
		if err := m.awaitCommand(); err != nil {
			return nil
		}
	}
	return m.complete(pending, output)
}

// complete gives the step its message, and says what the run does next.
func (m *move) complete(pending []workflow.Operation, output []workflow.Value) *busv1.Step {
	if len(pending) > 0 {
		m.step.Activity = record.Clip(pending[0].Key, 200)
	}
	switch {
	case len(m.commands)+len(m.intents) > 0:
		m.step.Next = &busv1.Step_Stay{Stay: true}
		m.step.Command = true
	case len(m.parts) > 0, m.Draining() && len(pending) > 0: // the next step goes on, here or on another worker
	case len(pending) == 0:
		finish := &busv1.Finish{Reply: workflow.EncodeList(output), Silent: len(output) == 0}
		m.step.Next = &busv1.Step_Finish{Finish: finish}
	default:
		m.park()
	}
	if len(m.parts) > 0 {
		m.step.Message = &broodv1.Message{Role: record.Runtime, Parts: m.parts}
	}
	return m.step
}

func failStep(reason broodv1.EndReason, err error) *busv1.Step {
	fail := &busv1.Fail{Reason: reason, Message: record.Clip(record.Clean(err.Error()), maxErrorBytes)}
	return &busv1.Step{Next: &busv1.Step_Fail{Fail: fail}}
}

// checkRunBudget stops a workflow as soon as it is known to need more runs than its budget
// has left. The scheduler would refuse only the first run too many, when all others are paid for.
func (m *move) checkRunBudget(pending []workflow.Operation) error {
	rec := m.env.Record
	limit := int(rights.TighterBudget(rec.GetRun().GetBudget(), rec.GetSpec().GetRights().GetBudget()).GetMaxRuns())
	needed := 0
	for _, op := range pending {
		needed += op.RunsAfter
		if op.Agent != nil && !m.startedHere(op.Key) {
			needed++
		}
	}
	used := record.CountedRuns(rec)
	if limit == 0 || needed == 0 || used+needed <= limit {
		return nil
	}
	return fmt.Errorf("the workflow needs at least %d more agent runs, and its budget of %d runs (maxRuns) has %d "+
		"left. Raise budget.maxRuns to %d or more, in the agent's config or in the request, and start it again",
		needed, limit, max(limit-used, 0), used+needed)
}

// afterStoreError makes an empty step after a pause if the store may come back, and otherwise fails the run.
// It returns nil if the work was cut off.
func (m *move) afterStoreError(err error) *busv1.Step {
	if m.ctx.Err() != nil {
		return nil
	}
	log := m.env.Log.With("run_id", m.env.Record.GetRun().GetId(), "error", err)
	if refusal.Reason(err) == refusal.NotFound || !store.IsAway(err) {
		log.Warn("a workflow fails on an error of the store")
		return failStep(broodv1.EndReason_END_REASON_RUNTIME, errStore)
	}
	log.Warn("a workflow waits for the store")
	m.intents = nil
	select {
	case <-m.ctx.Done():
		return nil
	case <-time.After(storePause):
		return &busv1.Step{}
	}
}

// advance plays the workflow on the journal's outcomes.
func (m *move) advance() (pending []workflow.Operation, output []workflow.Value, err error) {
	j := &m.journal
	if m.player == nil {
		loaded, err := workflow.FromSource(j.source)
		if err != nil {
			return nil, nil, err
		}
		m.player = loaded.Play(workflow.ParseJSON(j.source.GetArgs()))
	}
	if j.outcomeBytes > maxJournalBytes {
		return nil, nil, errors.New("the steps' output has passed 256 MiB in all")
	}
	for {
		pending, output, err = m.player.Advance(j.outcomes)
		// What ended an earlier run is what its retry does again.
		failure, _ := errors.AsType[*workflow.Failure](err)
		if failure == nil || j.outcomes[failure.Cause] == nil || m.startedHere(failure.Cause) {
			return pending, output, err
		}
		delete(j.outcomes, failure.Cause)
	}
}

// startedHere reports whether this run began an operation, and not an earlier one that it retries.
func (m *move) startedHere(key string) bool {
	return m.journal.starts[key].by == m.env.Record.GetRun().GetId()
}

// stopAllBut stops the commands and children that lost a race.
func (m *move) stopAllBut(pending []workflow.Operation) {
	needed := map[string]bool{}
	for _, op := range pending {
		needed[op.Key] = true
	}
	for key, cancel := range m.commands {
		if !needed[key] {
			cancel()
			delete(m.commands, key)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(m.journal.children)) {
		switch key := m.journal.children[id]; {
		case !m.startedHere(key):
			delete(m.journal.children, id)
		case needed[key]:
			m.live++
		default:
			kill := &busv1.Action{Kind: &busv1.Action_Kill{Kill: &busv1.Cancel{Target: id}}}
			m.act("stop-"+id, policy.Subagents, kill)
		}
	}
}

func (m *move) record(event *broodv1.WorkflowEvent) {
	m.parts = append(m.parts, &broodv1.Part{Kind: &broodv1.Part_WorkflowEvent{WorkflowEvent: event}})
}

// act adds an action for the scheduler, which the transcript shows as a call of a tool.
func (m *move) act(callID string, tool policy.Tool, action *busv1.Action) {
	call := &broodv1.ToolCall{Id: callID, Name: string(tool), Arguments: "{}"}
	m.parts = append(m.parts, &broodv1.Part{Kind: &broodv1.Part_ToolCall{ToolCall: call}})
	action.CallId = callID
	m.step.Actions = append(m.step.Actions, action)
}

// awaitCommand waits for a command's result, or until there may be something else to do.
func (m *move) awaitCommand() error {
	select {
	case event := <-m.results:
		if release := m.commands[event.GetKey()]; release != nil {
			release()
			delete(m.commands, event.GetKey())
			m.record(event)
			m.step.FileChanges = m.files.Changes(m.ctx, m.env)
		}
	case <-m.News:
	case <-time.After(cmp.Or(m.untilWake(), time.Hour)):
	case <-m.ctx.Done():
		return m.ctx.Err()
	}
	return nil
}

// untilWake is zero without a timer.
func (m *move) untilWake() time.Duration {
	if m.wake.IsZero() {
		return 0
	}
	return max(time.Until(m.wake), time.Millisecond)
}

// park gives up the slot until a person, a child or a timer has something new.
func (m *move) park() {
	wait := durationpb.New(m.untilWake())
	switch {
	case m.ask != nil:
		if m.ask.GetId() == "" {
			record.NameWait(m.ask, m.env.NewWaitID(m.ctx))
		}
		question := &busv1.WaitFor{Waits: []*storev1.Wait{m.ask}, ExpiresAfter: wait}
		m.step.Next = &busv1.Step_WaitFor{WaitFor: question}
	case m.live > 0:
		m.step.Next = &busv1.Step_Await{Await: wait}
	default:
		m.step.Next = &busv1.Step_Sleep{Sleep: wait}
	}
}
