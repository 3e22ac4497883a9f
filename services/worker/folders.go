package worker

import (
	"context"
	"errors"
	"slices"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/folder/stored"
	"github.com/brood-agents/brood/internal/workspace"
	"github.com/brood-agents/brood/services/worker/checkout"
	"github.com/brood-agents/brood/services/worker/tools"
)

// turnFolders are the stored folders that one turn has on its worker. It is the turn's tools.FolderCache.
type turnFolders struct {
	*turn
	forPrompt []*checkout.Checkout
	use       *checkout.Use // of the run's own folder, from its first file call on
	useDir    string
}

func (f *turnFolders) hold(cfg *config.Config, id folder.ID) *checkout.Checkout {
	return f.worker.cache.Hold(id, folder.Dir(cfg, id))
}

// preparePrompt fetches the instructions and the user's notes, once a turn unless the cache is wiped.
func (f *turnFolders) preparePrompt(env *tools.Env) error {
	if f.forPrompt != nil && !slices.ContainsFunc(f.forPrompt, (*checkout.Checkout).WasWiped) {
		return nil
	}
	if f.forPrompt == nil {
		shared, own := folder.WorkspaceOf(env.Config, env.Agent), folder.Of(env.Config, env.Agent, env.Rights())
		for _, id := range slices.Compact([]folder.ID{shared, own}) {
			f.forPrompt = append(f.forPrompt, f.hold(env.Config, id))
		}
	}
	notes := env.Agent.AsSeenBy(env.Rights()).Memory.ExtraPaths
	return f.outwaitStore(func(ctx context.Context) error {
		err := f.forPrompt[0].Refresh(ctx, partWith(checkout.Prompt, env.Agent, notes))
		if err == nil && len(f.forPrompt) > 1 {
			err = f.forPrompt[1].Refresh(ctx, checkout.Prompt)
		}
		return err
	})
}

// partWith returns a part of an agent's workspace, or the whole if one of these paths lies in that.
func partWith(part checkout.Part, agent *config.Agent, paths []string) checkout.Part {
	if slices.ContainsFunc(paths, func(path string) bool { return workspace.Within(agent.Workspace, path) }) {
		return checkout.Whole
	}
	return part
}

// Enter implements tools.FolderCache.
func (f *turnFolders) Enter(env *tools.Env, step *busv1.Step, mayWait bool) (ready bool, err error) {
	id := env.Folder()
	switch {
	case f.state.GetRecord().GetFolder() != id.String():
		step.Next = &busv1.Step_ClaimFolder{ClaimFolder: id.String()}
		return false, nil
	case f.use == nil && !mayWait:
		return false, nil
	}
	err = f.outwaitStore(func(ctx context.Context) error { return f.update(ctx, env, id) })
	if errors.Is(err, checkout.ErrLost) || err != nil && stored.MayPass(err) {
		step.Next = &busv1.Step_HandOver{HandOver: true}
		return false, nil
	}
	if err != nil {
		return false, f.shownError("the folder cannot be fetched", err)
	}
	return true, nil
}

func (f *turnFolders) update(ctx context.Context, env *tools.Env, id folder.ID) error {
	if id != folder.WorkspaceOf(env.Config, env.Agent) {
		lent := env.Agent.AsSeenBy(env.Rights())
		part := partWith(checkout.Lent, env.Agent, slices.Concat(lent.FS.ReadPaths, lent.Exec.PathPrepend))
		if err := f.forPrompt[0].Refresh(ctx, part); err != nil {
			return err
		}
	}
	if f.use != nil {
		return f.use.Update(ctx)
	}
	if err := folder.EnsureCopy(ctx, env.Folders, env.Record.GetSpec()); err != nil {
		return err
	}
	held := f.hold(env.Config, id)
	use, err := held.Enter(ctx)
	if err != nil {
		held.Release()
		return err
	}
	f.use = use
	f.useDir = folder.Dir(env.Config, id)
	return nil
}

// Borrow implements tools.FolderCache.
func (f *turnFolders) Borrow(cfg *config.Config, id folder.ID) (release func(), err error) {
	held := f.hold(cfg, id)
	err = f.outwaitStore(func(ctx context.Context) error { return held.Refresh(ctx, checkout.Whole) })
	if err != nil {
		held.Release()
		return nil, f.shownError("the folder cannot be fetched", err)
	}
	return held.Release, nil
}

// Note implements tools.FolderCache.
func (f *turnFolders) Note(sessionKey string) string {
	if f.use == nil {
		return ""
	}
	return f.use.NoteFor(sessionKey)
}

func (f *turnFolders) outwaitStore(attempt func(context.Context) error) error {
	mayPass := func(err error) bool { return !errors.Is(err, checkout.ErrLost) && stored.MayPass(err) }
	return f.outwait(mayPass, attempt)
}

func (f *turnFolders) leave() {
	if f.use != nil {
		f.use.Leave()
		f.use.Release()
		f.use = nil
	}
}

func (f *turnFolders) close() {
	if f == nil {
		return
	}
	if f.use != nil && f.hasLapsedBesideOthers() {
		f.use.Discard()
	}
	f.leave()
	for _, held := range f.forPrompt {
		held.Release()
	}
}
