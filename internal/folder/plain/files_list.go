package plain

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/folder"
)

// List implements folder.Files. It reads only the directories that the page passes through.
func (f *Files) List(ctx context.Context, id folder.ID, listing folder.Listing) ([]folder.Entry, error) {
	l := &lister{view: f.viewOf(ctx, id), Listing: listing}
	if l.isHidden(listing.Path) {
		return nil, errHidden(listing.Path)
	}
	dir, err := l.openDirectory(listing.Path, false)
	if listing.Path == "." && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, explain(listing.Path, err)
	}
	err = l.list(dir, listing.Path)
	return l.entries, explain(listing.Path, err)
}

type lister struct {
	*view
	folder.Listing
	entries []folder.Entry
}

// list closes dir. What is in a directory does not follow it directly: "a" < "a.txt" < "a/b".
// So the content of "a" takes its turn under the name "a/".
func (l *lister) list(dir *os.File, dirPath string) error {
	defer dir.Close()
	found, err := dir.ReadDir(-1)
	if err != nil {
		return err
	}
	prefix := strings.TrimPrefix(dirPath+"/", "./")
	var turns []string
	for _, each := range found {
		entryPath := prefix + each.Name()
		if entryPath > l.After {
			turns = append(turns, entryPath)
		}
		inside := entryPath + "/"
		if l.Recursive && each.IsDir() && (inside > l.After || strings.HasPrefix(l.After, inside)) {
			turns = append(turns, inside)
		}
	}
	slices.Sort(turns)
	for _, turn := range turns {
		if l.Limit > 0 && len(l.entries) >= l.Limit {
			break
		}
		if err := l.add(dir, turn); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (l *lister) add(dir *os.File, turn string) error {
	entryPath, isInside := strings.CutSuffix(turn, "/")
	if l.isHidden(entryPath) {
		return nil
	}
	if isInside {
		inner, err := openAt(dir, path.Base(entryPath), directoryFlags)
		if err != nil {
			return err
		}
		return l.list(inner, entryPath)
	}
	entry, err := entryAt(dir, path.Base(entryPath), entryPath)
	if err == nil {
		l.entries = append(l.entries, entry)
	}
	return err
}
