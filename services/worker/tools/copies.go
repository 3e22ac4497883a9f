package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/folder/plain"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/workspace"
	"github.com/brood-agents/brood/services/worker/gitguard"
	"github.com/brood-agents/brood/services/worker/merge"
	"github.com/brood-agents/brood/services/worker/shell"
)

// makeCopy makes the copy that a run works in, unless that exists.
func (e *Env) makeCopy(ctx context.Context, spec *storev1.Spec) error {
	if err := folder.EnsureCopy(ctx, e.Folders, spec); err != nil {
		return fmt.Errorf("the folder cannot be copied: %w", e.storeError(err))
	}
	return nil
}

// copyForSpawn has a spawn's call make the child's copy, and remove that again if the scheduler refuses the child.
func (e *Env) copyForSpawn(call *Call, childID string, spec *storev1.Spec) {
	call.BeforeAction = func(ctx context.Context) error {
		if e.Cache == nil { // a stored folder was paused when it was saved
			_, resume := shell.Pause(folder.Dir(e.Config, e.Folder()))
			defer resume()
		}
		return e.makeCopy(ctx, spec)
	}
	call.AfterCommit = func(ctx context.Context) {
		if _, err := e.DB.Run(ctx, childID); refusal.Reason(err) == refusal.NotFound {
			id, _ := folder.CopyOf(spec)
			e.removeCopy(ctx, id)
		}
	}
}

func (e *Env) removeCopy(ctx context.Context, id folder.ID) {
	shell.KillAll(folder.Dir(e.Config, id))
	if err := e.Folders.Delete(ctx, id); err != nil && ctx.Err() == nil {
		e.Log.Warn("a copy cannot be removed now", "folder", id.String(), "error", err)
	}
}

// A childCopy is the work of a child that has ended.
type childCopy struct {
	child *storev1.RunRecord
	id    folder.ID
	plan  merge.Plan
}

func (e *Env) copyOfChild(ctx context.Context, target string) (*childCopy, error) {
	run, err := e.child(ctx, target)
	if err != nil {
		return nil, err
	}
	child, err := e.DB.Run(ctx, run.GetId())
	if err != nil {
		return nil, e.storeError(err)
	}
	id, isCopy := folder.CopyOf(child.GetSpec())
	if !isCopy || folder.SourceOf(child.GetSpec()) != e.Folder() {
		return nil, errors.New(`that sub-agent has no copy of your folder; only workspace "copy" gives one`)
	}
	if err := e.checkIdle(ctx, child); err != nil {
		return nil, err
	}
	changes, err := e.Folders.Changes(ctx, id)
	if refusal.Reason(err) == refusal.NotFound {
		return nil, errors.New("its copy is gone: it was merged in full, had no changes, or lay unused for a week")
	}
	if err != nil {
		return nil, e.storeError(err)
	}
	lends := e.Workspace().IsUsersOwn()
	changes = slices.DeleteFunc(changes, func(change folder.Change) bool {
		top, _, _ := strings.Cut(change.After.Path, "/")
		isLentLink := change.After.Kind == folder.Link && workspace.IsLentName(change.After.Path)
		return isLentLink || lends && workspace.IsLentName(top) || top == workspace.ScratchFolder
	})
	return &childCopy{child: child, id: id, plan: merge.NewPlan(changes)}, nil
}

// checkIdle fails if a child's session has a live run.
func (e *Env) checkIdle(ctx context.Context, child *storev1.RunRecord) error {
	filter := store.RunsIn(record.SessionOf(child))
	filter.Live = true
	live, err := e.latestRun(ctx, filter)
	if err == nil && live != nil {
		return errors.New("that sub-agent is still at work; wait for its result")
	}
	return err
}

// mergeOf reads the copy from the store. It works on the run's folder as this worker has it.
func (e *Env) mergeOf(theirs *childCopy) merge.Merge {
	current := func() *config.Config { return e.Config }
	onDisk := &plain.Files{Config: current, Private: e.Private, UserExists: e.DB.UserExists}
	return merge.Merge{
		Ours:   merge.Side{Files: folder.Limited(onDisk, current), ID: e.Folder()},
		Theirs: merge.Side{Files: e.Folders, ID: theirs.id},
		Name:   record.ShortID(theirs.child.GetSpec().GetPlace().GetCopyId()),
	}
}

func (e *Env) prepareDiff(ctx context.Context, target string, offset int) (*Call, error) {
	if !e.offers(builtins[policy.Read]) {
		return nil, errors.New("diff shows files, and policy does not allow read here")
	}
	theirs, err := e.copyOfChild(ctx, target)
	if err != nil {
		return nil, err
	}
	return &Call{UsesFolder: true, Run: func(ctx context.Context) (string, error) {
		room := e.ResultLimit() - noteRoom
		diff, err := e.mergeOf(theirs).Diff(ctx, theirs.plan, max(offset, 0)+2*room)
		if err != nil {
			return "", e.storeError(err)
		}
		diff = e.HideSecrets(diff) // before a page can cut one in two
		start := len(record.Clip(diff, max(offset, 0)))
		page := record.Clip(diff[start:], room)
		if end := start + len(page); end < len(diff) {
			page += fmt.Sprintf("\n[For more, call diff with offset %d.]", end)
		}
		return page, nil
	}}, nil
}

func (e *Env) prepareMerge(ctx context.Context, target string) (*Call, error) {
	theirs, err := e.copyOfChild(ctx, target)
	if err != nil {
		return nil, err
	}
	usesGit := len(theirs.plan.Repositories) > 0 && e.offers(builtins[policy.Exec])
	call, err := e.checkMerge(ctx, theirs, usesGit)
	if err != nil {
		return nil, err
	}
	call.UsesFolder = true
	call.Effects = true
	isComplete := false
	call.Run = func(ctx context.Context) (string, error) {
		m := e.mergeOf(theirs)
		if usesGit {
			git, release, err := e.gitFor(ctx, theirs)
			if err != nil {
				return "", err
			}
			defer release()
			m.Git = git
		}
		baseline, endBaseline := gitguard.Begin(shell.GitScope(e.Workspace()))
		defer endBaseline()
		report, err := m.Apply(ctx, theirs.plan)
		isComplete = err == nil && !report.IsPartial
		return report.String() + baseline.Enforce(), err
	}
	// Until the step is committed, the merge can still be lost with its worker.
	call.AfterCommit = func(ctx context.Context) {
		if isComplete && e.checkIdle(ctx, theirs.child) == nil {
			e.removeCopy(ctx, theirs.id)
		}
	}
	return call, nil
}

// checkMerge holds a merge to the rules of write and, if it runs git, to those of the command `git merge`.
func (e *Env) checkMerge(ctx context.Context, theirs *childCopy, usesGit bool) (*Call, error) {
	if !e.offers(builtins[policy.Write]) {
		return nil, errors.New("a merge writes files, and policy does not allow write here")
	}
	w := e.Workspace()
	if _, err := w.Locate(w.Dir, true); err != nil {
		return nil, errors.New("a merge writes files, and your folder is read-only")
	}
	call := &Call{}
	if usesGit {
		var err error
		call, err = e.CheckCommand(ctx, e.Shell(), &shell.Command{Line: "git merge"})
		if err != nil {
			return nil, err
		}
	}
	call.approvalChecked = true
	if call.Wait != nil || !e.NeedsApproval(policy.Write) && !e.NeedsApproval(policy.Subagents) {
		return call, nil
	}
	arguments := fmt.Sprintf(`{"action":"merge","target":%q}`, record.ShortID(theirs.child.GetRun().GetId()))
	return call, e.requireApproval(ctx, call, e.grantForTool(string(policy.Subagents), arguments), becauseListed)
}

func (e *Env) gitFor(ctx context.Context, theirs *childCopy) (git *merge.Git, release func(), err error) {
	copyDir, release, err := e.Borrow(ctx, theirs.id)
	if err != nil {
		return nil, nil, err
	}
	sh := e.Shell()
	copyDir = sh.Workspace.AllowReadOfCopy(copyDir)
	run := theirs.child.GetRun()
	return &merge.Git{
		Run: sh.Run, Dir: sh.Workspace.Reach().Dir, CopyDir: copyDir,
		Label: cmp.Or(run.GetLabel(), record.ShortID(run.GetId())), EndedAt: run.GetEndedAt().AsTime(),
	}, release, nil
}
