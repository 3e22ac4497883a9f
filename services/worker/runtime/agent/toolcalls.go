package agent

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/window"
	"github.com/brood-agents/brood/services/worker/tools"
)

const (
	parallelReads = 8
	errorPrefix   = "Error: "
)

var (
	errInterrupted = errors.New("interrupted: its worker was lost while this call was under way, " +
		"so it may have taken effect. It was not run again; check before you repeat it")
	errSkipped = errors.New("skipped: a new message arrived first. " +
		"Read it, then repeat this call if it is still needed")
)

// openCalls returns the calls of the last reply that have no result.
func (s *stepMaker) openCalls() []*broodv1.ToolCall {
	open := s.Record.GetOpenCalls()
	if len(open) == 0 {
		return nil
	}
	reply := s.transcript[s.Record.GetReplySeq()-s.turn.State().GetSession().GetStart()]
	return slices.DeleteFunc(record.Calls(reply), func(call *broodv1.ToolCall) bool {
		return !slices.ContainsFunc(open, func(open *storev1.OpenCall) bool { return open.GetId() == call.GetId() })
	})
}

// A callBatch is the tool calls that share one step, in the model's order. Actions commit with the step.
// Reads run side by side. A call with side effects ends the step, and runs only in the next, once its
// intent has been committed.
type callBatch struct {
	*stepMaker
	step  *busv1.Step
	reads errgroup.Group
	ran   []*tools.Call
	// mustCommit says that the step holds something paid for or done, so nothing slow may begin before its commit.
	mustCommit bool
}

// addCalls adds to a step as many calls as can share it. It returns nil if a call was cut off.
func (s *stepMaker) addCalls(step *busv1.Step, calls []*broodv1.ToolCall) *busv1.Step {
	b := &callBatch{stepMaker: s, step: step, mustCommit: step.GetUsage() != nil}
	b.reads.SetLimit(parallelReads)
	intent := s.intent
	s.intent = nil
	for i, call := range calls {
		if call.GetId() == s.Record.GetStartedCall() {
			err := b.runStarted(call, intent)
			if s.wasCutOff(err) {
				return nil
			}
			continue
		}
		full := b.add(call)
		if full {
			b.addWaitsBeside(calls[i+1:])
			break
		}
	}
	err := b.reads.Wait()
	if s.wasCutOff(err) {
		return nil
	}
	for _, call := range b.ran {
		step.ResultImages = append(step.ResultImages, call.Images...)
	}
	return step
}

// wasCutOff reports whether a tool's error may only be that its turn has been stopped.
func (s *stepMaker) wasCutOff(err error) bool { return err != nil && s.ctx.Err() != nil }

func (b *callBatch) newResult(call *broodv1.ToolCall) *broodv1.ToolResult {
	result := &broodv1.ToolResult{CallId: call.GetId()}
	b.step.Results = append(b.step.Results, result)
	return result
}

// runStarted closes the call whose intent the last step committed. Without that intent, another worker made the step.
func (b *callBatch) runStarted(call *broodv1.ToolCall, intent *tools.Call) error {
	b.mustCommit = true
	result := b.newResult(call)
	switch {
	case intent == nil:
		b.fill(result, "", errInterrupted)
	case b.turn.State().GetSteered():
		b.fill(result, "", errSkipped)
	default:
		b.tidyAfterCommit(intent)
		b.ran = append(b.ran, intent)
		intent.Reserved = b.Record.GetReservation()
		intent.ShortOf = b.Record.GetShortOf()
		err := b.run(call, intent, result)
		b.step.FileChanges = intent.FileChanges
		if intent.Search != nil {
			b.reportSearch(call, intent.Search)
		}
		if intent.Command {
			b.followProcesses(result)
		}
		return err
	}
	return nil
}

// followProcesses keeps the run's background processes in its checkpoint, so that another worker can name those lost.
func (b *callBatch) followProcesses(result *broodv1.ToolResult) {
	before := b.Record.GetCheckpoint().GetProcesses()
	running, note := b.FollowProcesses(before)
	result.Text += note
	if !slices.Equal(running, before) {
		b.step.Checkpoint = b.checkpoint()
		b.step.Checkpoint.Processes = running
	}
}

// add puts a call in the step if it can, and reports whether the step takes no more.
func (b *callBatch) add(call *broodv1.ToolCall) (full bool) {
	step := b.step
	prepared, err := b.prepareIfReady(call)
	if prepared == nil && err == nil {
		step.Activity = call.GetName()
		return true
	}
	switch {
	case b.wasCutOff(err):
		return true
	case err != nil:
		b.fill(b.newResult(call), "", err)
		return false
	case prepared.Wait != nil:
		b.addWait(call, prepared.Wait)
		return true
	case b.repeatsToChat(step, prepared.Action.GetPost()):
		b.fill(b.newResult(call), "Not sent again: the chat already has this text.", nil)
		return false
	case prepared.Action != nil:
		prepared.Action.CallId = call.GetId()
		b.tidyAfterCommit(prepared)
		step.Actions = append(step.Actions, prepared.Action)
		b.mustCommit = true
		return prepared.Action.GetSend().GetWait() != nil
	case prepared.Effects:
		b.intent = prepared
		step.Next = &busv1.Step_StartCall{StartCall: call.GetId()}
		step.Command = prepared.Command
		step.CallLimit = prepared.Limit
		step.Activity = call.GetName()
		return true
	case b.mustCommit:
		step.Activity = call.GetName()
		return true
	default:
		result := b.newResult(call)
		b.ran = append(b.ran, prepared)
		b.reads.Go(func() error { return b.run(call, prepared, result) })
		return false
	}
}

// prepareIfReady returns no call and no error if the step must be committed before the call can go on.
func (b *callBatch) prepareIfReady(call *broodv1.ToolCall) (*tools.Call, error) {
	ready, err := b.enterFolderFor(call)
	if !ready {
		return nil, err
	}
	prepared, err := b.prepare(call)
	if err != nil || prepared.Wait != nil {
		return prepared, err
	}
	if prepared.UsesFolder {
		ready, err = b.EnterFolder(b.ctx, b.step, !b.mustCommit)
	}
	switch {
	case !ready:
		return nil, err
	case prepared.BeforeAction == nil:
		return prepared, nil
	case b.mustCommit:
		return nil, nil
	default:
		return prepared, prepared.BeforeAction(b.ctx)
	}
}

func (b *callBatch) tidyAfterCommit(call *tools.Call) {
	if call.AfterCommit != nil {
		b.afterCommit = append(b.afterCommit, call.AfterCommit)
	}
}

// enterFolderFor makes the run's folder ready, if a call needs it.
func (b *callBatch) enterFolderFor(call *broodv1.ToolCall) (ready bool, err error) {
	needsFolder := func(tool *tools.Tool) bool { return tool.Name == call.GetName() && tool.UsesFolder }
	if !slices.ContainsFunc(b.offered, needsFolder) {
		return true, nil
	}
	return b.EnterFolder(b.ctx, b.step, !b.mustCommit)
}

// prepare checks a call against the policy in force, whatever was offered, and gives it the answer that it waited for.
func (s *stepMaker) prepare(call *broodv1.ToolCall) (*tools.Call, error) {
	i := slices.IndexFunc(s.offered, func(tool *tools.Tool) bool { return tool.Name == call.GetName() })
	switch {
	case call.GetFault() != "":
		return nil, errors.New(call.GetFault())
	case i < 0:
		const unavailable = "the tool %q is not available here: it is unknown, or not allowed by policy"
		return nil, fmt.Errorf(unavailable, call.GetName())
	}
	prepared, err := s.PrepareCall(s.ctx, s.offered[i], call.GetArguments())
	wait := record.WaitOn(s.Record, call.GetId())
	if err != nil || wait == nil {
		return prepared, err
	}
	return prepared, prepared.Resume(s.ctx, wait)
}

// run carries out a call and fills in its result. The error is the tool's.
func (s *stepMaker) run(call *broodv1.ToolCall, prepared *tools.Call, result *broodv1.ToolResult) error {
	start := time.Now()
	text, err := s.runGuarded(prepared)
	s.fill(result, text, err)
	s.observeTool(call, start, err)
	return err
}

// runGuarded keeps a tool's panic from taking the worker's other turns with it.
func (s *stepMaker) runGuarded(prepared *tools.Call) (text string, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.turn.Log().Error("a tool panicked", "cause", cause, "stack", string(debug.Stack()))
			err = errors.New("the tool failed because of a fault in brood")
		}
	}()
	return prepared.Run(s.ctx)
}

// fill makes what a tool returned fit for a transcript: valid text, with no secret, of a size that suits the model.
func (s *stepMaker) fill(result *broodv1.ToolResult, text string, err error) {
	if err != nil {
		text = strings.TrimSpace(errorPrefix + err.Error() + "\n" + text)
		result.IsError = true
	}
	result.Text = window.Shorten(record.Clean(s.Mask(text)), s.ResultLimit())
}
