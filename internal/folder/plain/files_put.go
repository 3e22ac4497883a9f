package plain

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/brood-agents/brood/internal/folder"
)

// Put implements folder.Files. What it has put is on the disk when it returns.
func (f *Files) Put(ctx context.Context, id folder.ID, entry folder.Entry, content io.Reader) (folder.Entry, error) {
	stored, err := f.viewOf(ctx, id).put(entry, content)
	return stored, explain(entry.Path, err)
}

func (v *view) put(entry folder.Entry, content io.Reader) (folder.Entry, error) {
	if v.isHidden(entry.Path) {
		return entry, errHidden(entry.Path)
	}
	if entry.Kind != folder.Directory && v.holdsHidden(entry.Path) {
		return entry, errHoldsHidden(entry.Path)
	}
	if err := v.create(); err != nil {
		return entry, err
	}
	if entry.Kind == folder.Directory {
		return v.putDirectory(entry)
	}
	dir, err := v.openDirectory(path.Dir(entry.Path), true)
	if err != nil {
		return entry, err
	}
	defer dir.Close()
	name := path.Base(entry.Path)
	if old, _ := entryAt(dir, name, entry.Path); old.Kind == folder.Directory { // before any content is read
		return entry, unix.EISDIR
	}
	return replaceAt(dir, name, entry, content)
}

func (v *view) putDirectory(entry folder.Entry) (folder.Entry, error) {
	dir, err := v.openDirectory(entry.Path, true)
	if err != nil {
		return entry, err
	}
	defer dir.Close()
	if entry.Mode != 0 {
		if err := dir.Chmod(entry.Mode); err != nil {
			return entry, err
		}
	}
	return entryOf(dir, entry.Path)
}

// replaceAt makes a file or a link under another name, and renames it once it is whole.
func replaceAt(dir *os.File, name string, entry folder.Entry, content io.Reader) (_ folder.Entry, err error) {
	at := int(dir.Fd())
	draft := ".brood-" + rand.Text()
	defer func() { _ = unix.Unlinkat(at, draft, 0) }() // it is gone unless something failed
	if entry.Kind == folder.Link {
		err = unix.Symlinkat(entry.Target, at, draft)
	} else {
		err = writeDraft(dir, draft, cmp.Or(entry.Mode, fileMode), content)
	}
	if err != nil {
		return entry, err
	}
	entry, err = entryAt(dir, draft, entry.Path)
	if err != nil {
		return entry, err
	}
	if err := unix.Renameat(at, draft, at, name); err != nil {
		return entry, err
	}
	return entry, dir.Sync()
}

// writeDraft gives the file its name last, where the system can. So no run sees
// a part of it, and a process that is killed in the middle leaves nothing behind.
func writeDraft(dir *os.File, name string, mode os.FileMode, content io.Reader) error {
	file, giveName := createNameless(dir)
	if file == nil {
		named, err := openAt(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
		if err != nil {
			return err
		}
		file = named
		giveName = func(string) error { return nil }
	}
	defer file.Close()
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	if err := file.Chmod(mode); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	return giveName(name)
}
