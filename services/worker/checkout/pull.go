package checkout

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/folder/stored"
	"github.com/brood-agents/brood/services/worker/shell"
)

// A directory's owner can always list and change it, and read a file, whatever mode a command gave it.
const (
	ownersDirectory fs.FileMode = 0o700
	ownersFile      fs.FileMode = 0o400
)

// pull brings in what others have changed in a part. The checkout's own saves are on its disk already.
func (k *Checkout) pull(ctx context.Context, head stored.Head, part Part) error {
	since := stored.Since{Version: k.pulled[part].Load(), Except: k.onDisk.Load().writer, TopNames: part.topNames()}
	entries, err := k.cache.store.Changed(ctx, head, since)
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(entry stored.Entry) bool {
		known := k.index[entry.Path]
		return known == nil && entry.Kind == folder.Absent || known != nil && known.is(entry.Entry)
	})
	if err := k.apply(ctx, entries); err != nil {
		return err
	}
	for within := range part + 1 {
		k.pulled[within].Store(head.Version())
	}
	return nil
}

// restore makes each path that differs from the index as the store has it.
func (k *Checkout) restore(ctx context.Context, head stored.Head) error {
	found, err := k.compare()
	if err != nil {
		return err
	}
	paths := found.removed
	for _, change := range found.changed {
		isSame, err := k.hasOnlyNewStamp(change)
		if err != nil {
			return err
		}
		if !isSame {
			paths = append(paths, change.Path)
		}
	}
	inStore, err := k.cache.store.Entries(ctx, head, paths)
	if err != nil {
		return err
	}
	entries := make([]stored.Entry, len(paths))
	for i, path := range paths {
		entries[i] = inStore[path]
		entries[i].Path = path
	}
	return k.apply(ctx, entries)
}

// apply makes the disk and the index say what these entries do. Wherever it stops, the two agree.
func (k *Checkout) apply(ctx context.Context, entries []stored.Entry) error {
	if len(entries) == 0 {
		return nil
	}
	_, resume := shell.Pause(k.dir)
	defer resume()
	defer func() { k.wroteAt = time.Now() }()
	slices.SortFunc(entries, func(a, b stored.Entry) int { return strings.Compare(a.Path, b.Path) })
	w := &writer{Checkout: k, root: k.onDisk.Load().root, directories: map[string]bool{".": true}}
	var files []stored.Entry
	for _, entry := range entries {
		hasPlace, err := w.makeWayFor(entry.Entry)
		switch {
		case err != nil:
		case !hasPlace || entry.Kind == folder.Absent:
			delete(k.index, entry.Path)
		case entry.Kind == folder.File:
			files = append(files, entry)
		default:
			err = w.makeEmpty(entry.Entry)
		}
		if err != nil {
			return k.afterDiskError(err)
		}
	}
	return k.afterDiskError(k.cache.store.ReadFiles(ctx, files, w.writeFile))
}

// afterDiskError has the next use start afresh, since a command may have left what cannot be changed.
func (k *Checkout) afterDiskError(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		k.onDisk.Load().close()
	}
	return err
}

// A writer puts entries on the disk.
type writer struct {
	*Checkout
	root        *os.Root
	directories map[string]bool // whether a path is known to be one, or known not to be
	indexing    sync.Mutex
}

// makeWayFor removes what has an entry's path and another kind. It reports whether the entry can be
// made, which it cannot if an upload and a step have crossed and left a file where its directory was.
func (w *writer) makeWayFor(entry folder.Entry) (hasPlace bool, err error) {
	hasPlace, err = w.isDirectory(path.Dir(entry.Path), entry.Kind != folder.Absent)
	if !hasPlace || err != nil {
		return false, err
	}
	stamp, err := folder.StampOf(filepath.Join(w.dir, entry.Path))
	if err != nil {
		return true, nil //nolint:nilerr // nothing is there
	}
	there := stamp.Entry(entry.Path).Kind
	staysDirectory := there == folder.Directory && (entry.Kind == folder.Directory || entry.Kind == folder.Rebuildable)
	if staysDirectory || there == folder.File && entry.Kind == folder.File {
		return true, nil
	}
	return true, w.root.RemoveAll(entry.Path)
}

// isDirectory follows no link. With create it makes what is missing.
func (w *writer) isDirectory(dir string, create bool) (bool, error) {
	if is, known := w.directories[dir]; known {
		return is, nil
	}
	if is, err := w.isDirectory(path.Dir(dir), create); !is || err != nil {
		return false, err
	}
	info, err := w.root.Lstat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist) && create:
		w.directories[dir] = true
		return true, w.root.Mkdir(dir, 0o755)
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, err
	}
	w.directories[dir] = info.IsDir()
	return info.IsDir(), nil
}

// makeEmpty makes an entry that has no content.
func (w *writer) makeEmpty(entry folder.Entry) (err error) {
	switch entry.Kind {
	case folder.Link:
		err = w.root.Symlink(entry.Target, entry.Path)
	case folder.Rebuildable:
		w.missing.add(entry.Path)
	default:
		_, err = w.isDirectory(entry.Path, true)
		err = errors.Join(err, w.root.Chmod(entry.Path, entry.Mode|ownersDirectory))
	}
	if err == nil {
		w.note(entry)
	}
	return err
}

// writeFile replaces a file at once, since prompts are read meanwhile. It needs no fsync: a crash loses the cache.
func (w *writer) writeFile(entry stored.Entry, content io.Reader) error {
	dir, err := w.root.OpenRoot(path.Dir(entry.Path))
	if err != nil {
		return err
	}
	defer dir.Close()
	draft := draftPrefix + rand.Text()
	file, err := dir.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = errors.Join(copyContent(file, content), file.Chmod(entry.Mode|ownersFile), file.Close())
	if err == nil {
		err = errors.Join(dir.Chtimes(draft, time.Time{}, entry.ModifiedAt), dir.Rename(draft, path.Base(entry.Path)))
	}
	if err != nil {
		_ = dir.Remove(draft) // no save takes it
		return err
	}
	w.note(entry.Entry)
	return nil
}

func (w *writer) note(entry folder.Entry) {
	stamp, _ := folder.StampOf(filepath.Join(w.dir, entry.Path)) // without one, the next scan looks at the content
	w.indexing.Lock()
	defer w.indexing.Unlock()
	w.index[entry.Path] = &indexed{Entry: entry, stamp: stamp}
}

var copyBuffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

// copyContent is io.Copy without a new buffer for each of many small files.
func copyContent(to io.Writer, from io.Reader) error {
	buffer := copyBuffers.Get().(*[128 << 10]byte)
	defer copyBuffers.Put(buffer)
	_, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, buffer[:])
	return err
}
