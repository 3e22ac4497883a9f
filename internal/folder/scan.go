package folder

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// cacheTag marks a directory as a cache: https://bford.info/cachedir/
const cacheTag = "CACHEDIR.TAG"

// IsRebuildable reports whether a directory, given by its path and the names in it, holds only what a command
// can make again.
func IsRebuildable(dir string, names []string) bool {
	if dir == "." || InGitDirectory(dir) { // where a branch may have any name
		return false
	}
	return HasRebuildableName(dir) || slices.Contains(names, cacheTag)
}

// HasRebuildableName is the part of IsRebuildable that the name alone decides.
func HasRebuildableName(dir string) bool {
	name := path.Base(dir)
	return name == "node_modules" || name == ".venv" || name == "__pycache__"
}

// InGitDirectory reports whether a path lies below one named .git.
func InGitDirectory(path string) bool {
	return strings.HasPrefix(path, ".git/") || strings.Contains(path, "/.git/")
}

// A Stamp changes whenever its entry does, but for two changes within one tick of the file system's clock.
type Stamp struct {
	Inode             uint64
	Size              int64
	Modified, Changed int64 // in nanoseconds since 1970
	Mode              uint32
}

// StampOf returns the stamp of an entry on the disk. It follows no link at the end of the path.
func StampOf(path string) (Stamp, error) {
	var stat unix.Stat_t
	err := unix.Lstat(path, &stat)
	return StampFrom(&stat), err
}

// StampFrom returns the stamp of what has this status.
func StampFrom(stat *unix.Stat_t) Stamp {
	mode := uint32(stat.Mode) //nolint:unconvert // it has 16 bits on macOS
	return Stamp{Inode: stat.Ino, Size: stat.Size, Modified: stat.Mtim.Nano(), Changed: stat.Ctim.Nano(), Mode: mode}
}

// Entry describes what has this stamp. A socket, a pipe or a device is Absent.
func (s Stamp) Entry(path string) Entry {
	entry := Entry{Path: path, Mode: fs.FileMode(s.Mode).Perm(), ModifiedAt: time.Unix(0, s.Modified)}
	switch s.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		entry.Kind = File
		entry.Size = s.Size
	case unix.S_IFDIR:
		entry.Kind = Directory
	case unix.S_IFLNK:
		entry.Kind = Link
	}
	return entry
}

// A Scanner walks a folder on the disk at the cost of one system call an entry. It follows no link.
type Scanner struct {
	// Visit gets each entry, a directory before what is in it. The path is relative, as in Entry.
	Visit func(path string, stamp Stamp)
	// Enter gets a directory that has been visited with the names in it, and says whether to visit those.
	Enter func(dir string, names []string) bool
}

// Scan walks what is below root. What vanishes meanwhile is left out.
func (s Scanner) Scan(root string) error {
	dir, err := os.Open(root)
	if err != nil {
		return err
	}
	return s.walk(dir, ".")
}

// walk closes dir.
func (s Scanner) walk(dir *os.File, dirPath string) error {
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	if err != nil || !s.Enter(dirPath, names) {
		return unlessVanished(err)
	}
	prefix := dirPath + "/"
	if dirPath == "." {
		prefix = ""
	}
	at := int(dir.Fd())
	for _, name := range names {
		if err := s.visit(at, name, prefix+name); unlessVanished(err) != nil {
			return err
		}
	}
	return nil
}

func (s Scanner) visit(at int, name, path string) error {
	var stat unix.Stat_t
	if err := unix.Fstatat(at, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	s.Visit(path, StampFrom(&stat))
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return nil
	}
	fd, err := unix.Openat(at, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return s.walk(os.NewFile(uintptr(fd), path), path)
}

func unlessVanished(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
