package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/folder/stored"
	"github.com/brood-agents/brood/internal/lease"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/services/worker/checkout"
	"github.com/brood-agents/brood/services/worker/runtime"
	"github.com/brood-agents/brood/services/worker/shell"
)

// saveGrace is how long a save may go on after its lease has lapsed, since its step is still offered.
const saveGrace = 30 * time.Second

// save stages the folder's changes for a step, if it may have made any. It reports whether the step still holds.
// One that does not is dropped, as if its worker had died: the next turn tells the model of an interrupted call.
func (f *turnFolders) save(step *busv1.Step) (staged *checkout.Staged, holds bool) {
	if f == nil || f.use == nil {
		return nil, true
	}
	rec := f.state.GetRecord()
	if rec.GetStartedCall() == "" && rec.GetSpec().GetRuntime() == storev1.Runtime_RUNTIME_UNSPECIFIED {
		return f.saveForProcesses(step), true
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(f.lease.Context()))
	defer cancel()
	defer context.AfterFunc(f.lease.Context(), func() { time.AfterFunc(saveGrace, cancel) })()
	err := f.outwaitStore(func(context.Context) (err error) {
		staged, err = f.use.Save(ctx)
		return err
	})
	switch {
	case err == nil && f.hasLapsedBesideOthers(): // the other's command was killed, perhaps amid a file
		staged.End(false)
		return nil, false
	case err == nil:
		return staged, true
	case errors.Is(err, checkout.ErrLost) || stored.MayPass(err):
		f.Log().Warn("a step is dropped, as its files cannot be saved", "error", err)
		return nil, false
	default:
		f.leave()
		failUnsaved(step, rec.GetStartedCall(), f.shownError("the changes to files were undone", err))
		return nil, true
	}
}

// hasLapsedBesideOthers reports whether the turn's lease has lapsed while other turns use its folder.
func (f *turnFolders) hasLapsedBesideOthers() bool {
	hasLapsed := !f.lease.Live() && errors.Is(context.Cause(f.lease.Context()), lease.ErrLapsed)
	return hasLapsed && f.use.IsShared()
}

// saveForProcesses takes what background processes have written, where the turn may be about to end.
func (f *turnFolders) saveForProcesses(step *busv1.Step) *checkout.Staged {
	mayEnd := !continuesTurn(step) || len(step.GetActions()) > 0 || f.mustLeave()
	if !mayEnd || !shell.HasProcesses(f.useDir) {
		return nil
	}
	staged, err := f.use.Save(f.lease.Context())
	if err != nil { // no call has said that they are there
		f.Log().Warn("the files of background processes are not saved", "error", err)
	}
	return staged
}

// failUnsaved makes a step say that the call which it closes has left nothing, or else fail its run.
func failUnsaved(step *busv1.Step, callID string, cause error) {
	step.FileChanges = nil
	results := step.GetResults()
	i := slices.IndexFunc(results, func(result *broodv1.ToolResult) bool { return result.GetCallId() == callID })
	if i < 0 {
		step.Message = nil
		step.Actions = nil
		runtime.Fail(step, faultOfBrood, "%v", cause)
		return
	}
	results[i].IsError = true
	results[i].Text = record.Clean(fmt.Sprintf("Error: %v\n%s", cause, results[i].GetText()))
	step.Next = &busv1.Step_HandOver{HandOver: true} // so that the next call is prepared on the restored folder
}

// shownError keeps the words of a database or a disk, which can name hosts and paths, from a model.
func (t *turn) shownError(what string, err error) error {
	if refusal.Reason(err) != 0 {
		return fmt.Errorf("%s: %w", what, err)
	}
	t.Log().Error(what, "error", err)
	return fmt.Errorf("%s, because of a fault of brood's store or disk; the worker's log has it", what)
}
