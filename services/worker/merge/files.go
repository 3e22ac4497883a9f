package merge

import (
	"context"
	"io"
	"path"
	"slices"

	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/refusal"
)

// describe gives an Absent entry for a path that is missing, or that leads through a file or a link.
func (s Side) describe(ctx context.Context, name string) (folder.Entry, error) {
	entry, err := folder.Describe(ctx, s.Files, s.ID, name)
	if reason := refusal.Reason(err); reason == refusal.NotFound || reason == refusal.WrongState {
		return folder.Entry{Path: name}, nil
	}
	return entry, err
}

func (m Merge) mergeFiles(ctx context.Context, changes []folder.Change, report *Report) error {
	clean, conflicts, err := m.sortByConflict(ctx, changes, report)
	if err != nil {
		return err
	}
	for _, change := range slices.Backward(clean) { // what is in a directory goes before the directory
		if err := m.clear(ctx, change); err != nil {
			return err
		}
	}
	var taken []string
	for _, change := range clean {
		err := m.take(ctx, change.After, change.After.Path)
		switch {
		case refusal.Reason(err) == refusal.WrongState:
			conflicts = append(conflicts, change)
		case err != nil:
			return err
		case isWorkingFile(change):
			taken = append(taken, change.After.Path)
		}
	}
	if len(taken) > 0 {
		report.add("Merged: %s.", list(taken))
	}
	return m.keepBoth(ctx, conflicts, report)
}

// sortByConflict leaves out the changes that the folder has already.
func (m Merge) sortByConflict(
	ctx context.Context, changes []folder.Change, report *Report,
) (clean, conflicts []folder.Change, err error) {
	madeByBoth := map[string]bool{} // repositories, whose own files must not be mixed
	for _, change := range changes {
		ours, err := m.Ours.describe(ctx, change.After.Path)
		dir, _, isGits := splitAtGit(change.After.Path)
		switch {
		case refusal.Reason(err) == refusal.Forbidden:
			report.addFault("Not merged: %v.", err)
		case err != nil:
			return nil, nil, err
		case ours.IsSameAs(change.After) || madeByBoth[dir] && isGits:
		case ours.IsSameAs(change.Before):
			clean = append(clean, change)
		case isGits:
			madeByBoth[dir] = true
			report.addFault("Conflict: you have both made a repository in %q. Yours is unchanged.", dir)
		default:
			conflicts = append(conflicts, change)
		}
	}
	clean = slices.DeleteFunc(clean, func(change folder.Change) bool {
		dir, _, isGits := splitAtGit(change.After.Path)
		return isGits && madeByBoth[dir]
	})
	return clean, conflicts, nil
}

// clear removes what cannot be replaced in one step. A directory stays if the folder has more in it.
func (m Merge) clear(ctx context.Context, change folder.Change) error {
	before := change.Before
	if before.Kind == folder.Absent || isFileOrLink(before) && isFileOrLink(change.After) {
		return nil
	}
	if before.Kind == folder.Directory {
		left, err := m.Ours.List(ctx, m.Ours.ID, folder.Listing{Path: change.After.Path, Limit: 1})
		if err != nil || len(left) > 0 {
			return err
		}
	}
	return m.Ours.Remove(ctx, m.Ours.ID, change.After.Path)
}

// take puts an entry of the copy into the folder under a name.
func (m Merge) take(ctx context.Context, entry folder.Entry, name string) error {
	if entry.Kind == folder.Absent {
		return nil
	}
	var content io.Reader
	if entry.Kind == folder.File {
		file, _, err := m.Theirs.Open(ctx, m.Theirs.ID, entry.Path)
		if err != nil {
			return err
		}
		defer file.Close()
		content = file
	}
	entry.Path = name
	_, err := m.Ours.Put(ctx, m.Ours.ID, entry, content)
	return err
}

// keepBoth leaves the folder's version of each path, and puts the child's beside it.
func (m Merge) keepBoth(ctx context.Context, conflicts []folder.Change, report *Report) error {
	suffix := ".from-" + m.Name
	var beside, removed, blocked []string
	for _, change := range conflicts {
		name := change.After.Path
		if change.After.Kind == folder.Absent {
			removed = append(removed, name)
			continue
		}
		if change.After.Kind == folder.Directory || len(path.Base(name)+suffix) > folder.MaxNameBytes {
			blocked = append(blocked, name)
			continue
		}
		err := m.take(ctx, change.After, name+suffix)
		switch {
		case refusal.Reason(err) == refusal.WrongState:
			blocked = append(blocked, name)
		case err != nil:
			return err
		default:
			beside = append(beside, name)
		}
	}
	if len(beside) > 0 {
		const format = "Conflict: you have both changed %s. Yours is unchanged, and the sub-agent's is beside it, " +
			"with %s after its name. Combine them, and remove that."
		report.addFault(format, list(beside), suffix)
	}
	if len(removed) > 0 {
		report.addFault("Conflict: the sub-agent removed %s, which you have changed. Yours stays.", list(removed))
	}
	if len(blocked) > 0 {
		report.addFault("Conflict: something of yours is in the way of %s. Move that, and merge again.", list(blocked))
	}
	return nil
}
