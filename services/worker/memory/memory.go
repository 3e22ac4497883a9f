// Package memory searches an agent's notes, which are Markdown files, by keyword.
package memory

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/brood-agents/brood/internal/disk"
	"github.com/brood-agents/brood/internal/workspace"
)

const (
	maxFileBytes  = 4 << 20
	maxTotalBytes = 64 << 20
	maxEntries    = 100_000
	maxProblems   = 5
	keptIndexes   = 32
)

// Notes are MEMORY.md, USER.md and the folder memory in a workspace, and some more files or folders.
type Notes struct {
	View  *workspace.Workspace
	Extra []string // absolute
}

func (n Notes) roots() []string {
	roots := slices.Clone(n.Extra)
	entries, _ := disk.List(n.View, ".") // no workspace, no notes
	for _, name := range []string{"memory", "USER.md", "MEMORY.md"} {
		if found := disk.Named(entries, name); found != "" {
			roots = slices.Insert(roots, 0, filepath.Join(n.View.Dir, found))
		}
	}
	return roots
}

func isMarkdown(path string) bool { return strings.EqualFold(filepath.Ext(path), ".md") }

// Get returns a whole note.
func (n Notes) Get(name string) (string, error) {
	path := filepath.Clean(name)
	if !filepath.IsAbs(path) {
		path = filepath.Join(n.View.Dir, path)
	}
	for _, root := range n.roots() {
		// A model may get the letter case of the root wrong, as in Memory.md.
		inRoot := len(path) >= len(root) && workspace.Within(strings.ToLower(root), strings.ToLower(path))
		if inRoot && isMarkdown(path) {
			return disk.Text(n.View, root+path[len(root):], maxFileBytes)
		}
	}
	return "", fmt.Errorf("there is no note %.200q: notes are MEMORY.md, USER.md and the .md files under memory/", name)
}

type note struct {
	watch  disk.Watch
	bytes  int
	chunks []chunk
	err    error
}

type index struct {
	sync.Mutex
	dir   string // the folder whose notes these are
	notes map[string]*note
}

// A Searcher keeps the notes that were searched lately, and reads only those that have changed.
// Its zero value is ready.
type Searcher struct {
	lock    sync.Mutex
	indexes *lru.Cache[any, *index]
}

func (s *Searcher) index(reader any, dir string) *index {
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.indexes == nil {
		s.indexes, _ = lru.New[any, *index](keptIndexes) // it fails only for a size below 1
	}
	s.indexes.ContainsOrAdd(reader, &index{dir: dir})
	x, _ := s.indexes.Get(reader)
	return x
}

// Forget drops what was read for the folders at or below a path.
func (s *Searcher) Forget(path string) {
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.indexes == nil {
		return
	}
	for _, reader := range s.indexes.Keys() {
		if x, _ := s.indexes.Peek(reader); workspace.Within(path, x.dir) {
			s.indexes.Remove(reader)
		}
	}
}

// Result is the best passages, and some of what could not be searched.
type Result struct {
	Hits        []Hit    `json:"results"`
	NotSearched []string `json:"notSearched,omitempty"`
}

// Search ranks the notes' passages.
// Searches with an equal reader share what they have read, so they must have the same reach.
func (s *Searcher) Search(ctx context.Context, reader any, notes Notes, query string, limit int) (Result, error) {
	x := s.index(reader, notes.View.Dir)
	w := &walk{view: notes.View, notes: map[string]*note{}}
	x.Lock()
	w.old = x.notes
	for _, root := range notes.roots() {
		if info, err := os.Stat(root); err == nil {
			w.visit(ctx, root, info.IsDir())
		}
	}
	if ctx.Err() == nil {
		x.notes = w.notes
	}
	x.Unlock()
	if w.full() {
		rest := fmt.Sprintf("whatever lies beyond %d MiB or %d files", maxTotalBytes>>20, maxEntries)
		w.problems = append(w.problems, rest)
	}
	return Result{rank(w.notes, query, limit), w.problems}, ctx.Err()
}

type walk struct {
	view           *workspace.Workspace
	old, notes     map[string]*note
	bytes, entries int
	problems       []string
}

func (w *walk) full() bool { return w.bytes > maxTotalBytes || w.entries > maxEntries }

// visit follows no link to a folder, so it cannot loop.
func (w *walk) visit(ctx context.Context, path string, isDir bool) {
	w.entries++
	if w.full() || ctx.Err() != nil {
		return
	}
	var err error
	if isDir {
		var entries []fs.DirEntry
		entries, err = disk.List(w.view, path)
		for _, entry := range slices.Backward(entries) { // the newest daily notes first
			if !strings.HasPrefix(entry.Name(), ".") {
				w.visit(ctx, path+"/"+entry.Name(), entry.IsDir())
			}
		}
	} else if isMarkdown(path) && w.notes[path] == nil {
		n := w.read(path)
		w.notes[path] = n
		w.bytes += n.bytes
		err = n.err
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) && len(w.problems) < maxProblems {
		w.problems = append(w.problems, err.Error())
	}
}

func (w *walk) read(path string) *note {
	if n := w.old[path]; n != nil && n.watch.Unchanged() {
		return n
	}
	n := &note{}
	n.watch.Add(path)
	text, err := disk.Text(w.view, path, maxFileBytes)
	n.watch.Failed(err)
	n.bytes = len(text)
	n.chunks = chunks(strings.TrimPrefix(path, w.view.Dir+"/"), text)
	n.err = err
	return n
}
