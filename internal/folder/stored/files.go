package stored

import (
	"cmp"
	"context"
	"io"
	"math"
	"time"

	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/refusal"
)

const (
	usualFileMode      = 0o644
	usualDirectoryMode = 0o755
)

func errMissing(name string) error { return refusal.New(refusal.NotFound, "there is no file %q", name) }

func errNotA(kind folder.Kind, name string) error {
	return refusal.New(refusal.WrongState, "%q is not a %s", name, kind)
}

// shown returns an entry as callers see it, to whom a rebuildable directory is an empty one.
func shown(entry Entry) folder.Entry {
	if entry.Kind == folder.Rebuildable {
		entry.Kind = folder.Directory
	}
	return entry.Entry
}

func (s *Store) find(ctx context.Context, id folder.ID, name string) (Head, Entry, error) {
	head, err := s.Head(ctx, id)
	if err != nil || name == "." {
		top := folder.Entry{Path: ".", Kind: folder.Directory, Mode: usualDirectoryMode}
		return head, Entry{Entry: top}, err
	}
	entries, err := s.Entries(ctx, head, []string{name})
	entry, exists := entries[name]
	if err == nil && !exists {
		err = errMissing(name)
	}
	return head, entry, err
}

// Stat implements folder.Files.
func (s *Store) Stat(ctx context.Context, id folder.ID, name string) (folder.Entry, error) {
	_, entry, err := s.find(ctx, id, name)
	return shown(entry), err
}

// List implements folder.Files.
func (s *Store) List(ctx context.Context, id folder.ID, listing folder.Listing) ([]folder.Entry, error) {
	head, dir, err := s.find(ctx, id, listing.Path)
	if err != nil {
		return nil, err
	}
	if shown(dir).Kind != folder.Directory {
		return nil, errNotA(folder.Directory, listing.Path)
	}
	return s.below(ctx, head, listing)
}

func (s *Store) below(ctx context.Context, head Head, listing folder.Listing) ([]folder.Entry, error) {
	const afterSlash = "0" // in the order of bytes
	after, before, depth := listing.Path+"/", listing.Path+afterSlash, depthOf(listing.Path)+1
	if listing.Path == "." {
		after, before, depth = "", "\xff\xff\xff\xff", 0
	}
	if listing.Recursive {
		depth = math.MaxInt32
	}
	rows, err := s.db.Queries.FilesBetween(ctx, queries.FilesBetweenParams{
		FolderID: head.row.ID,
		After:    []byte(max(after, listing.After)),
		Before:   []byte(before),
		MaxDepth: depth,
		Most:     int32(cmp.Or(listing.Limit, math.MaxInt32)),
	})
	entries := make([]folder.Entry, len(rows))
	for i, row := range rows {
		entries[i] = shown(entryOf(row))
	}
	return entries, err
}

type nopCloser struct{ io.ReadSeeker }

func (nopCloser) Close() error { return nil }

// Open implements folder.Files. What is read stays as it was, whatever happens to the file meanwhile.
func (s *Store) Open(ctx context.Context, id folder.ID, name string) (io.ReadSeekCloser, folder.Entry, error) {
	_, file, err := s.find(ctx, id, name)
	if err != nil {
		return nil, folder.Entry{}, err
	}
	if file.Kind != folder.File {
		return nil, folder.Entry{}, errNotA(folder.File, name)
	}
	return nopCloser{s.reader(ctx, file)}, file.Entry, nil
}

// Put implements folder.Files.
func (s *Store) Put(ctx context.Context, id folder.ID, wanted folder.Entry, content io.Reader) (folder.Entry, error) {
	if wanted.Path == "." {
		if wanted.Kind != folder.Directory {
			return wanted, errNotA(wanted.Kind, wanted.Path)
		}
		return s.Stat(ctx, id, ".")
	}
	save, err := s.Begin(ctx, id)
	if err != nil {
		return wanted, err
	}
	defer save.Close()
	if err := save.makeWayFor(wanted); err != nil {
		return wanted, err
	}
	entry := folder.Entry{Path: wanted.Path, Kind: wanted.Kind, Target: wanted.Target, ModifiedAt: time.Now()}
	if wanted.Kind == folder.File {
		entry.Mode = cmp.Or(wanted.Mode.Perm(), usualFileMode)
		entry, err = save.AddFile(entry, content)
	} else {
		entry.Mode = cmp.Or(wanted.Mode.Perm(), usualDirectoryMode)
		err = save.Add(Entry{Entry: entry})
	}
	if err != nil {
		return wanted, err
	}
	return entry, save.Commit()
}

// makeWayFor adds the directories above an entry, and fails if a file and a directory would clash.
func (v *Save) makeWayFor(wanted folder.Entry) error {
	above := folder.DirectoriesAbove(wanted.Path)
	existing, err := v.store.Entries(v.ctx, v.head, append(above, wanted.Path))
	if err != nil {
		return err
	}
	old, exists := existing[wanted.Path]
	if exists && (shown(old).Kind == folder.Directory) != (wanted.Kind == folder.Directory) {
		return errNotA(wanted.Kind, wanted.Path)
	}
	v.Replaces(old.Entry)
	for _, dir := range above {
		switch existing[dir].Kind {
		case folder.Directory:
		case folder.File, folder.Link:
			return errNotA(folder.Directory, dir)
		default:
			if err := v.AddDirectory(dir); err != nil {
				return err
			}
		}
	}
	return nil
}

// AddDirectory puts a new one in the save.
func (v *Save) AddDirectory(dir string) error {
	made := folder.Entry{Path: dir, Kind: folder.Directory, Mode: usualDirectoryMode, ModifiedAt: time.Now()}
	return v.Add(Entry{Entry: made})
}

// Remove implements folder.Files.
func (s *Store) Remove(ctx context.Context, id folder.ID, name string) error {
	head, top, err := s.find(ctx, id, name)
	if err != nil || !head.Exists() {
		return err
	}
	entries, err := s.below(ctx, head, folder.Listing{Path: name, Recursive: true})
	if err != nil {
		return err
	}
	if name != "." {
		entries = append(entries, top.Entry)
	}
	save, err := s.Begin(ctx, id)
	if err != nil {
		return err
	}
	defer save.Close()
	for _, entry := range entries {
		if err := save.Add(Entry{Entry: folder.Entry{Path: entry.Path}}); err != nil {
			return err
		}
	}
	return save.Commit()
}
