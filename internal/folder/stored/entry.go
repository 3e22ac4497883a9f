package stored

import (
	"context"
	"io/fs"
	"time"

	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/store/column"
)

// An Entry is a folder's entry with the place of its content.
type Entry struct {
	folder.Entry
	blocks []byte // their ids, one after the other
	offset int    // in the first
}

func entryOf(row queries.File) Entry {
	return Entry{
		Entry: folder.Entry{
			Path:       string(row.Path),
			Kind:       folder.Kind(row.Kind),
			Mode:       fs.FileMode(row.Mode),
			Size:       row.Size,
			ModifiedAt: time.Unix(0, row.ModifiedNs),
			Target:     string(row.Target),
			Digest:     row.Sha256,
		},
		blocks: row.Blocks,
		offset: int(row.BlockOffset),
	}
}

func bytesOf(text string) []byte { return []byte(text) }

// Entries returns those of these paths that exist, by path.
func (s *Store) Entries(ctx context.Context, head Head, paths []string) (map[string]Entry, error) {
	entries := map[string]Entry{}
	if len(paths) == 0 || !head.Exists() {
		return entries, nil
	}
	rows, err := s.db.Queries.FilesAt(ctx, head.row.ID, column.Of(paths, bytesOf))
	for _, row := range rows {
		entries[string(row.Path)] = entryOf(row)
	}
	return entries, err
}

// A Since asks for the entries that have changed after a version. Those that were removed are Absent.
type Since struct {
	Version int64
	// Except leaves out what this writer changed last.
	Except Writer
	// TopNames, if set, leaves out all but these names, in lower case, and what lies below them.
	TopNames []string
}

// Changed returns the entries that since asks for, in no order.
func (s *Store) Changed(ctx context.Context, head Head, since Since) ([]Entry, error) {
	if since.Version >= head.Version() || !head.Exists() {
		return nil, nil
	}
	if since.TopNames == nil {
		rows, err := s.db.Queries.FilesChangedSince(ctx, head.row.ID, since.Version, int64(since.Except))
		return column.Of(rows, entryOf), err
	}
	rows, err := s.db.Queries.FilesChangedUnder(ctx, queries.FilesChangedUnderParams{
		FolderID: head.row.ID, Version: since.Version, OtherThanWriter: int64(since.Except), TopNames: since.TopNames,
	})
	return column.Of(rows, entryOf), err
}
