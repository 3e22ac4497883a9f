package fork

import (
	"context"
	"io"
	"slices"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/refusal"
)

// A plannedCopy stands in the new tree for a folder that the old one worked in. No folder has
// a history, so it holds today's files.
type plannedCopy struct {
	old   folder.ID
	owner *busv1.Submit // the first run to work in it
}

func filesOf(top *busv1.Submit) broodv1.ForkFiles {
	if top.GetSpec().GetPlace() == nil {
		return broodv1.ForkFiles_FORK_FILES_NONE
	}
	return broodv1.ForkFiles_FORK_FILES_TODAY
}

// placeInCopy keeps a new run out of the folder that the old one had. Runs that shared a folder share its copy.
func (b *builder) placeInCopy(old *storev1.RunRecord, next *busv1.Submit) {
	agent, spec := b.cfg.Agent(next.GetRun().GetAgentId()), next.GetSpec()
	if spec.GetRights().GetSandboxed() && agent.Sandbox.WorkspaceAccess == config.AccessNone {
		spec.Place = nil
		return
	}
	oldFolder := folder.OfRun(b.cfg, agent, old.GetSpec())
	place := &storev1.Place{Cwd: spec.GetPlace().GetCwd()}
	spec.Place = place
	if owner := b.tree.ownerOfCopy(oldFolder); owner != nil {
		shared := owner.GetSpec().GetPlace()
		place.CopyId = shared.GetCopyId()
		place.SourceUserId = shared.GetSourceUserId()
		place.SourceName = shared.GetSourceName()
		return
	}
	// A child's own copy is made anew from its parent's, so that the parent can merge it.
	source := oldFolder
	if oldFolder.IsCopy() {
		source = folder.SourceOf(old.GetSpec())
	}
	if owner := b.tree.ownerOfCopy(source); owner != nil {
		source, _ = folder.CopyOf(owner.GetSpec())
	}
	place.CopyId = next.GetRun().GetId()
	place.SourceUserId = source.UserID
	place.SourceName = source.Name
	b.tree.copies = append(b.tree.copies, plannedCopy{old: oldFolder, owner: next})
}

func (t *Tree) ownerOfCopy(old folder.ID) *busv1.Submit {
	if i := slices.IndexFunc(t.copies, func(c plannedCopy) bool { return c.old == old }); i >= 0 {
		return t.copies[i].owner
	}
	return nil
}

// Owners returns the runs for which MakeFolders makes one.
func (t *Tree) Owners() (owners []*busv1.Submit) {
	for _, planned := range t.copies {
		owners = append(owners, planned.owner)
	}
	return owners
}

// MakeFolders makes the copies that the tree works in.
func (t *Tree) MakeFolders(ctx context.Context, folders folder.Store) error {
	for _, planned := range t.copies {
		if err := folder.EnsureCopy(ctx, folders, planned.owner.GetSpec()); err != nil {
			return err
		}
		if !planned.old.IsCopy() {
			continue
		}
		made, _ := folder.CopyOf(planned.owner.GetSpec())
		if err := carryOver(ctx, folders, planned.old, made); err != nil {
			return err
		}
	}
	return nil
}

// carryOver makes in one copy the changes that another has. One that is gone was merged, or had none.
func carryOver(ctx context.Context, folders folder.Store, from, to folder.ID) error {
	changes, err := folders.Changes(ctx, from)
	if refusal.Reason(err) == refusal.NotFound {
		return nil
	}
	for i := 0; err == nil && i < len(changes); i++ {
		err = repeatChange(ctx, folders, from, to, changes[i])
	}
	return err
}

func repeatChange(ctx context.Context, folders folder.Store, from, to folder.ID, change folder.Change) error {
	entry := change.After
	if change.Before.Kind != folder.Absent && change.Before.Kind != entry.Kind {
		if err := folders.Remove(ctx, to, change.Before.Path); err != nil && refusal.Reason(err) != refusal.NotFound {
			return err
		}
	}
	var content io.Reader
	switch entry.Kind {
	case folder.Absent, folder.Rebuildable:
		return nil
	case folder.File:
		file, _, err := folders.Open(ctx, from, entry.Path)
		if err != nil {
			return err
		}
		defer file.Close()
		content = file
	}
	_, err := folders.Put(ctx, to, entry, content)
	return err
}
