package plain

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/refusal"
)

const (
	fileMode       fs.FileMode = 0o644
	directoryMode  fs.FileMode = 0o755
	directoryFlags             = unix.O_RDONLY | unix.O_DIRECTORY
)

// openParent opens the directory that holds a path, and returns the path's name there.
func (v *view) openParent(entryPath string) (dir *os.File, name string, err error) {
	if v.isHidden(entryPath) {
		return nil, "", errHidden(entryPath)
	}
	dir, err = v.openDirectory(path.Dir(entryPath), false)
	return dir, path.Base(entryPath), err
}

// openDirectory follows no link on its way, not even one that os.Root would: that may lead to what is hidden.
func (v *view) openDirectory(dirPath string, create bool) (*os.File, error) {
	if !fs.ValidPath(dirPath) {
		return nil, folder.CheckPath(dirPath)
	}
	dir, err := os.OpenFile(v.base, directoryFlags, 0)
	if err != nil {
		return nil, err
	}
	for name := range strings.SplitSeq(path.Join(v.below, dirPath), "/") {
		next, err := openAt(dir, name, directoryFlags)
		if create && errors.Is(err, fs.ErrNotExist) {
			next, err = makeDirectoryAt(dir, name)
		}
		dir.Close()
		if err != nil {
			return nil, err
		}
		dir = next
	}
	return dir, nil
}

// makeDirectoryAt opens a directory that it has made, or that someone else just has.
func makeDirectoryAt(parent *os.File, name string) (*os.File, error) {
	err := unix.Mkdirat(int(parent.Fd()), name, uint32(directoryMode))
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	if err := parent.Sync(); err != nil {
		return nil, err
	}
	return openAt(parent, name, directoryFlags)
}

func openAt(dir *os.File, name string, flags int) (*os.File, error) {
	flags |= unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC
	fd, err := unix.Openat(int(dir.Fd()), name, flags, 0o600)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

// entryAt takes a socket, a pipe or a device for missing.
func entryAt(dir *os.File, name, entryPath string) (folder.Entry, error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(int(dir.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return folder.Entry{}, err
	}
	entry := folder.StampFrom(&stat).Entry(entryPath)
	switch entry.Kind {
	case folder.Absent:
		return entry, fs.ErrNotExist
	case folder.Link:
		target := make([]byte, unix.PathMax)
		length, err := unix.Readlinkat(int(dir.Fd()), name, target)
		entry.Target = string(target[:max(length, 0)])
		return entry, err
	default:
		return entry, nil
	}
}

func entryOf(file *os.File, entryPath string) (folder.Entry, error) {
	var stat unix.Stat_t
	err := unix.Fstat(int(file.Fd()), &stat)
	return folder.StampFrom(&stat).Entry(entryPath), err
}

// explain turns what the kernel says of a path into a refusal, where the caller can do something about it.
func explain(path string, err error) error {
	isAny := func(causes ...error) bool {
		return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
	}
	switch {
	case isAny(fs.ErrNotExist):
		return refusal.New(refusal.NotFound, "there is no file %q", path)
	case isAny(unix.ENOTDIR, unix.ELOOP):
		return refusal.New(refusal.WrongState, "%q needs a directory where there is a file or a link", path)
	case isAny(unix.EISDIR):
		return refusal.New(refusal.WrongState, "%q is a directory", path)
	case isAny(unix.ENOTEMPTY):
		return refusal.New(refusal.WrongState, "%q is still being filled", path)
	case isAny(fs.ErrPermission, unix.EROFS):
		return refusal.New(refusal.Forbidden, "the disk's permissions keep brood from %q", path)
	case isAny(unix.ENOSPC, unix.EDQUOT):
		return refusal.New(refusal.TooLarge, "the disk has no room for %q", path)
	default:
		return err
	}
}
