package workspace

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// ErrTooLarge is wrapped by the error for a file beyond ReadFile's limit.
var ErrTooLarge = errors.New("too large")

// Open opens a regular file or a folder for reading. A relative name starts at
// the run's Cwd. For one that is missing the error matches fs.ErrNotExist.
func (w *Workspace) Open(name string) (*os.File, error) {
	dir, base, err := w.parent(name, false)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	if _, err := inspect(dir, base); err != nil {
		return nil, named(name, err)
	}
	file, err := openAt(dir, base, unix.O_RDONLY, 0)
	if err != nil {
		return nil, named(name, err)
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() && !info.IsDir() { // it was replaced after inspect
		err = errSpecial
	}
	if err != nil {
		file.Close()
		return nil, named(name, err)
	}
	return file, nil
}

// ReadFile returns a whole file of at most limit bytes.
func (w *Workspace) ReadFile(name string, limit int64) ([]byte, error) {
	file, err := w.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err == nil && int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is %w: the limit is %d bytes", name, ErrTooLarge, limit)
	}
	return data, err
}

// Replace gives a file new content, whole or not at all, and makes its folders.
// It keeps its mode and, if it can, its owner.
func (w *Workspace) Replace(name string, content []byte) error {
	path, err := w.Locate(name, true)
	if err != nil {
		return err
	}
	if err := w.checkGrowth(path, int64(len(content))); err != nil {
		return err
	}
	dir, base, err := w.parent(name, true)
	if err != nil {
		return err
	}
	defer dir.Close()
	old, err := inspect(dir, base)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return named(name, err)
	case err == nil && old.Mode&unix.S_IFMT == unix.S_IFDIR:
		return named(name, unix.EISDIR)
	case err == nil && old.Mode&0o222 == 0:
		return named(name, errors.New("the file is read-only"))
	}
	draft := ".brood-" + rand.Text()
	file, err := openAt(dir, draft, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o666)
	if err != nil {
		return named(name, err)
	}
	at := int(dir.Fd())
	err = fillDraft(file, content, old)
	if err == nil {
		err = unix.Renameat(at, draft, at, base)
	}
	if err != nil {
		_ = unix.Unlinkat(at, draft, 0)
		return named(name, err)
	}
	return dir.Sync()
}

// fillDraft gives a new file its content, and the owner and mode of the old one if there is one. It closes the file.
func fillDraft(file *os.File, content []byte, old *unix.Stat_t) error {
	defer file.Close()
	if old != nil {
		_ = file.Chown(int(old.Uid), int(old.Gid)) // only root may give a file away
		if err := file.Chmod(fs.FileMode(old.Mode).Perm()); err != nil {
			return err
		}
	}
	if _, err := file.Write(content); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	return file.Close()
}

// parent opens the folder that holds a name.
func (w *Workspace) parent(name string, write bool) (dir *os.File, base string, err error) {
	granted, path, err := w.locate(name, write)
	if err != nil {
		return nil, "", err
	}
	reach := w.reach()
	if top := folderAround([]string{reach.folder, reach.Home}, granted); top != "" {
		granted = top // the way from here on is the agent's to tamper with
	}
	if write {
		if err := w.Create(); err != nil {
			return nil, "", err
		}
		if granted == reach.CommandHome || granted == reach.Temp {
			if err := w.CreateHome(); err != nil {
				return nil, "", err
			}
		} else if granted != path && granted != reach.folder {
			_ = os.MkdirAll(granted, 0o700) // opening it reports the fault
		}
	}
	folder := filepath.Dir(path)
	if granted == path {
		granted = folder
	}
	dir, err = descend(granted, folder, write)
	if err != nil {
		return nil, "", named(name, err)
	}
	return dir, filepath.Base(path), nil
}

// descend opens a folder beneath root, following no link. The path was checked
// with its links resolved, so one that turns up now was planted since. os.Root
// would follow it to a hidden file under the same root.
func descend(root, folder string, create bool) (*os.File, error) {
	dir, err := os.OpenFile(root, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	for _, part := range strings.FieldsFunc(folder[len(root):], func(r rune) bool { return r == '/' }) {
		var refused error
		if create {
			refused = unix.Mkdirat(int(dir.Fd()), part, 0o777)
		}
		next, err := openAt(dir, part, unix.O_RDONLY|unix.O_DIRECTORY, 0)
		dir.Close()
		if errors.Is(err, fs.ErrNotExist) && refused != nil {
			return nil, refused
		}
		if err != nil {
			return nil, err
		}
		dir = next
	}
	return dir, nil
}

func openAt(dir *os.File, name string, flags int, mode uint32) (*os.File, error) {
	flags |= unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC
	fd, err := unix.Openat(int(dir.Fd()), name, flags, mode)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), filepath.Join(dir.Name(), name)), nil
}

var errSpecial = errors.New("not a regular file")

// inspect refuses a pipe or a device without opening it, which can itself have an effect.
func inspect(dir *os.File, name string) (*unix.Stat_t, error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(int(dir.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return nil, err
	}
	if kind := stat.Mode & unix.S_IFMT; kind != unix.S_IFREG && kind != unix.S_IFDIR {
		return nil, errSpecial
	}
	return &stat, nil
}

// named puts the caller's own name for a file in an error.
func named(name string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return fmt.Errorf("%s: %w", name, err)
}
