package checkout

import (
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/folder/stored/storedtest"
	"github.com/brood-agents/brood/internal/local/localtest"
	"github.com/brood-agents/brood/internal/refusal"
)

func TestMain(m *testing.M) { localtest.Main(m) }

// A testWorker has its own cache, and works in one folder.
type testWorker struct {
	t     *testing.T
	store *storedtest.Store
	cache *Cache
	id    folder.ID
	dir   string
}

func newStore(t *testing.T, keys string) *storedtest.Store {
	t.Parallel()
	return storedtest.Open(t, configtest.Parse(t, `{workspaces: {store: "postgres"}, `+keys+`}`))
}

func newWorker(t *testing.T, store *storedtest.Store, id folder.ID) *testWorker {
	cache, err := Open(t.TempDir(), store.Store, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(cache.Close)
	return &testWorker{t: t, store: store, cache: cache, id: id, dir: filepath.Join(cache.Dir, usersName, id.String())}
}

// turn runs work between entering the folder and leaving it.
func (w *testWorker) turn(work func(use *Use)) {
	w.t.Helper()
	held := w.cache.Hold(w.id, w.dir)
	defer held.Release()
	use, err := held.Enter(w.t.Context())
	require.NoError(w.t, err)
	defer use.Leave()
	work(use)
}

// save ends a step. A worker that is not told of the commit cannot know whether there was one.
func (w *testWorker) save(use *Use, commits, isTold bool) {
	w.t.Helper()
	staged, err := use.Save(w.t.Context())
	require.NoError(w.t, err)
	if staged != nil && commits {
		require.NoError(w.t, w.store.DB.Queries.CommitStepSave(w.t.Context(), int64(staged.ID)))
	}
	staged.End(commits && isTold)
}

func (w *testWorker) commit(use *Use) {
	w.t.Helper()
	w.save(use, true, true)
}

func (w *testWorker) path(name string) string { return filepath.Join(w.dir, name) }

func (w *testWorker) write(name, content string) {
	w.t.Helper()
	require.NoError(w.t, os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	require.NoError(w.t, os.WriteFile(w.path(name), []byte(content), 0o644))
}

func (w *testWorker) names() (names []string) {
	w.t.Helper()
	require.NoError(w.t, fs.WalkDir(os.DirFS(w.dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, path)
		}
		return err
	}))
	return names
}

func TestWhatCanBeRebuiltIsLeftOutAndMissed(t *testing.T) {
	store := newStore(t, "")
	id := store.FolderOf("ann")
	first, second := newWorker(t, store, id), newWorker(t, store, id)
	first.turn(func(use *Use) {
		for _, name := range []string{
			"app/node_modules/x/index.js", "target/CACHEDIR.TAG", "__pycache__/a.pyc", ".git/index.lock",
			".git/refs/heads/node_modules/fix", "app/main.js",
		} {
			first.write(name, "text")
		}
		first.commit(use)
		assert.Empty(t, use.NoteFor("session"))
	})
	first.turn(func(*Use) { assert.FileExists(t, first.path("app/node_modules/x/index.js")) })
	second.turn(func(use *Use) {
		assert.Equal(t, []string{".git/refs/heads/node_modules/fix", "app/main.js"}, second.names())
		assert.Contains(t, use.NoteFor("session"), "app/node_modules, target.")
		assert.Empty(t, use.NoteFor("session"))
		second.write("target/CACHEDIR.TAG", "")
		assert.Contains(t, use.NoteFor("another"), ": app/node_modules.")
	})
}

func TestAWipeIsNotSavedAsARemoval(t *testing.T) {
	store := newStore(t, "")
	w := newWorker(t, store, store.FolderOf("ann"))
	store.Write(w.id, "kept", "text")
	w.turn(func(use *Use) {
		require.NoError(t, os.RemoveAll(w.cache.Dir))
		w.write("new", "made after the wipe")
		_, err := use.Save(t.Context())
		require.ErrorIs(t, err, ErrLost)
	})
	w.turn(func(*Use) { assert.Equal(t, []string{"kept"}, w.names()) })
}

func TestAWipeDuringAFetchIsOutlived(t *testing.T) {
	const files = 300
	store := newStore(t, "")
	id := store.FolderOf("ann")
	writer := newWorker(t, store, id)
	writer.turn(func(use *Use) {
		for i := range files {
			writer.write(fmt.Sprint(i, "/file"), "text")
		}
		writer.commit(use)
	})
	w := newWorker(t, store, id)
	wiped := make(chan error)
	go func() {
		for entries := []os.DirEntry(nil); len(entries) == 0; { // until the fetch has begun
			entries, _ = os.ReadDir(w.dir)
		}
		gone := w.cache.Dir + "-gone"
		err := os.Rename(w.cache.Dir, gone)
		_ = os.RemoveAll(gone) // the fetch may still be adding to it
		wiped <- err
	}()
	w.turn(func(*Use) {})
	require.NoError(t, <-wiped)
	w.turn(func(*Use) { assert.FileExists(t, filepath.Join(w.dir, "0", "file")) })
}

func TestDiscardedChangesAreSavedByNobody(t *testing.T) {
	store := newStore(t, "")
	w := newWorker(t, store, store.FolderOf("ann"))
	w.turn(func(first *Use) {
		w.turn(func(second *Use) {
			assert.True(t, first.IsShared())
			w.write("half", "writ")
			second.Discard()
		})
		_, err := first.Save(t.Context())
		require.ErrorIs(t, err, ErrLost)
	})
	w.turn(func(*Use) { assert.Empty(t, w.names()) })
}

func TestChangesBeyondTheLimitAreUndone(t *testing.T) {
	store := newStore(t, "limits: {user: {filesMiB: 1}}")
	w := newWorker(t, store, store.FolderOf("ann"))
	large := strings.Repeat("x", 700<<10)
	w.turn(func(use *Use) {
		w.write("first", large)
		w.commit(use)
		w.write("second", large)
		_, err := use.Save(t.Context())
		assert.Equal(t, refusal.TooLarge, refusal.Reason(err))
	})
	w.turn(func(use *Use) {
		assert.Equal(t, []string{"first"}, w.names())
		require.NoError(t, os.Rename(w.path("first"), w.path("second")))
		w.commit(use)
	})
	assert.Equal(t, map[string]string{"second": large}, store.Contents(w.id))
}

func TestAReaderFetchesOnlyItsPart(t *testing.T) {
	store := newStore(t, "")
	w := newWorker(t, store, store.FolderOf("ann"))
	for _, name := range []string{"Agents.md", "memory/today.md", "shared/facts", "src/main.go"} {
		store.Write(w.id, name, "text")
	}
	held := w.cache.Hold(w.id, w.dir)
	defer held.Release()
	require.NoError(t, held.Refresh(t.Context(), Prompt))
	assert.Equal(t, []string{"Agents.md", "memory/today.md"}, w.names())
	require.NoError(t, held.Refresh(t.Context(), Lent))
	assert.Len(t, w.names(), 3)

	link := folder.Entry{Path: "SOUL.md", Kind: folder.Link, Target: "src/main.go"}
	_, err := store.Put(t.Context(), w.id, link, nil)
	require.NoError(t, err)
	require.NoError(t, held.Refresh(t.Context(), Prompt))
	assert.FileExists(t, w.path("src/main.go"), "a link in the part may lead anywhere")
}

func TestWorkersThatShareARootKeepApart(t *testing.T) {
	store := newStore(t, "")
	first := newWorker(t, store, store.FolderOf("ann"))
	second, err := Open(filepath.Dir(first.cache.Dir), store.Store, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	defer second.Close()
	assert.NotEqual(t, first.cache.Dir, second.Dir)
}
