package workspace

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/brood-agents/brood/internal/folder"
)

// PathOfDir returns the path of Dir in the run's folder, which is "." for all but a scratch folder.
func (w *Workspace) PathOfDir() string {
	return filepath.Join(".", strings.TrimPrefix(w.Dir, w.folderDir()))
}

// PathInFolder returns the path by which the API names a real path in Dir.
func (w *Workspace) PathInFolder(realPath string) (_ string, isInDir bool) {
	r := w.reach()
	if !Within(r.Dir, realPath) || r.barred(realPath) {
		return "", false
	}
	return filepath.Join(w.PathOfDir(), realPath[len(r.Dir):]), true
}

// HoldsWork reports whether a directory, given with the names in it, is one that people keep their work in. Git's own
// is not, nor one that can be rebuilt, nor that of sandboxed sessions.
func HoldsWork(dir string, names []string) bool {
	return path.Base(dir) != ".git" && dir != ScratchFolder && !folder.IsRebuildable(dir, names)
}

// A FileVisitor gets the path of a file below where a walk began, and the means to open it. An error ends the walk.
type FileVisitor func(path string, open func() (*os.File, error)) error

// WalkFiles visits, in the order of their names, the regular files below a directory that Open has returned. It
// follows no link, and passes over what is hidden, cannot be opened, or lies in a directory that does not HoldsWork.
func (w *Workspace) WalkFiles(top *os.File, visit FileVisitor) error {
	return w.walk(top, ".", visit)
}

func (w *Workspace) walk(dir *os.File, dirPath string, visit FileVisitor) error {
	entries, _ := dir.ReadDir(-1) // what it could list is visited
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	if !HoldsWork(dirPath, names) {
		return nil
	}
	for _, entry := range entries {
		if err := w.walkEntry(dir, entry, path.Join(dirPath, entry.Name()), visit); err != nil {
			return err
		}
	}
	return nil
}

func (w *Workspace) walkEntry(dir *os.File, entry fs.DirEntry, entryPath string, visit FileVisitor) error {
	realPath := filepath.Join(dir.Name(), entry.Name())
	switch {
	case w.reach().barred(realPath) || Within("/proc", realPath):
		return nil
	case entry.Type().IsRegular():
		return visit(entryPath, func() (*os.File, error) { return openAt(dir, entry.Name(), unix.O_RDONLY, 0) })
	case !entry.IsDir():
		return nil
	}
	below, err := openAt(dir, entry.Name(), unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil //nolint:nilerr // it has gone, or may not be read
	}
	defer below.Close()
	return w.walk(below, entryPath, visit)
}
