// Package disk helps to cache what is made from people's text files: it tells
// cheaply whether they have changed, and reads them however they were saved.
package disk

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/brood-agents/brood/internal/workspace"
)

// A stamp is zero for a path that leads nowhere.
type stamp struct {
	inode             uint64
	size              int64
	modified, changed unix.Timespec
}

func stampOf(path string) stamp {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return stamp{}
	}
	return stamp{stat.Ino, stat.Size, stat.Mtim, stat.Ctim}
}

// recent says whether a further change could still fall within the same tick of the file system's clock.
func (s stamp) recent() bool {
	tick := 50 * time.Millisecond
	if s.changed.Nsec == 0 {
		tick = 2 * time.Second
	}
	return time.Since(time.Unix(s.changed.Unix())).Abs() < tick
}

// A Watch holds what stat said of some paths. Once filled, it is safe for concurrent use.
type Watch struct {
	paths  []string
	stamps []stamp
	unsure bool
	// confirmedAt is when the last check began that found no change.
	confirmedAt atomic.Pointer[time.Time]
}

// Add notes a path, before it is read, and says whether it exists.
func (w *Watch) Add(path string) bool {
	s := stampOf(path)
	w.paths = append(w.paths, path)
	w.stamps = append(w.stamps, s)
	w.unsure = w.unsure || s.recent()
	return s != stamp{}
}

// Failed notes an error from reading. One that may pass by itself keeps the result from being cached.
func (w *Watch) Failed(err error) {
	for _, passing := range []error{unix.EMFILE, unix.ENFILE, unix.ENOMEM, unix.EIO, unix.ESTALE} {
		if errors.Is(err, passing) {
			w.unsure = true
		}
	}
}

// Unchanged costs one stat for each path.
func (w *Watch) Unchanged() bool {
	if w.unsure {
		return false
	}
	for i, path := range w.paths {
		if stampOf(path) != w.stamps[i] {
			return false
		}
	}
	return true
}

// WasUnchangedAt is Unchanged for a caller who need not learn of changes after a time. One check then
// serves all whose work came in before it. A zero time stands for now.
func (w *Watch) WasUnchangedAt(at time.Time) bool {
	if confirmed := w.confirmedAt.Load(); confirmed != nil && !at.IsZero() && confirmed.After(at) {
		return true
	}
	began := time.Now()
	if !w.Unchanged() {
		return false
	}
	w.confirmedAt.Store(&began)
	return true
}

// Text reads a file as valid UTF-8 with no BOM, and with \n at the ends of its lines.
func Text(w *workspace.Workspace, path string, limit int) (string, error) {
	data, err := w.ReadFile(path, int64(limit))
	if err != nil {
		return "", err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		return "", err
	}
	text := strings.ToValidUTF8(string(data), "\uFFFD")
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), nil
}

// List returns a folder's entries, sorted by name.
func List(w *workspace.Workspace, path string) ([]fs.DirEntry, error) {
	dir, err := w.Open(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := dir.ReadDir(-1)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}

// Named returns the entry with this name, else the first that has it in another letter case, else "".
func Named(entries []fs.DirEntry, name string) string {
	found := ""
	for _, entry := range entries {
		if entry.Name() == name || found == "" && strings.EqualFold(entry.Name(), name) {
			found = entry.Name()
		}
	}
	return found
}
