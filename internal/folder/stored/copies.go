package stored

import (
	"context"
	"io/fs"
	"slices"
	"strings"

	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/store/column"
)

// firstVersion is that of a copy that has just been made.
const firstVersion = 1

// Copy implements folder.Copies. The copy shares its blocks with the original.
func (s *Store) Copy(ctx context.Context, from, to folder.ID) error {
	target, err := s.Head(ctx, to)
	if err != nil || target.Exists() {
		return err
	}
	if _, err := s.Head(ctx, from); err != nil { // which settles it, so that the next has its size
		return err
	}
	source, err := s.Head(ctx, from)
	if err != nil {
		return err
	}
	room, err := s.room(ctx, to)
	if err != nil {
		return err
	}
	if source.row.Bytes > room {
		return s.errFull()
	}
	return s.db.Queries.CopyFolder(ctx, queries.CopyFolderParams{
		SourceID: source.row.ID, UserID: column.UUID(to.UserID), Name: to.Name, Bytes: source.row.Bytes,
	})
}

// Changes implements folder.Copies.
func (s *Store) Changes(ctx context.Context, id folder.ID) ([]folder.Change, error) {
	head, err := s.Head(ctx, id)
	if err != nil {
		return nil, err
	}
	if !head.Exists() {
		return nil, errMissing(id.Name)
	}
	rows, err := s.db.Queries.FilesChangedSince(ctx, head.row.ID, firstVersion, int64(NoWriter))
	var changes []folder.Change
	for _, row := range rows {
		change := folder.Change{Before: baseOf(row), After: entryOf(row).Entry}
		if differs(change.Before, change.After) {
			changes = append(changes, change)
		}
	}
	slices.SortFunc(changes, func(a, b folder.Change) int { return strings.Compare(a.After.Path, b.After.Path) })
	return changes, err
}

func baseOf(row queries.File) folder.Entry {
	return folder.Entry{
		Path:   string(row.Path),
		Kind:   folder.Kind(row.BaseKind),
		Mode:   fs.FileMode(row.BaseMode),
		Target: string(row.BaseTarget),
		Digest: row.BaseSha256,
	}
}

func differs(before, after folder.Entry) bool {
	if before.Kind == folder.Rebuildable || after.Kind == folder.Rebuildable {
		return false
	}
	return !before.IsSameAs(after)
}

// Delete implements folder.Copies.
func (s *Store) Delete(ctx context.Context, id folder.ID) error {
	return s.db.Queries.DeleteFolder(ctx, column.UUID(id.UserID), id.Name)
}
