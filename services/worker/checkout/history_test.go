package checkout

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/folder"
)

var histories = flag.Int("histories", 12, "the seeded histories that TestHistories plays")

// A history is random work on one folder by three workers, with steps that are lost and disks that are wiped.
type history struct {
	t       *testing.T
	rand    *rand.Rand
	workers []*testWorker
	// committed is the folder as the last commit left it. Each turn must find that.
	committed map[string]string
}

func TestHistories(t *testing.T) {
	store := newStore(t, "")
	for seed := range *histories {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			h := &history{t: t, rand: rand.New(rand.NewPCG(uint64(seed), 0)), committed: map[string]string{}}
			id := store.FolderOf(fmt.Sprint("user", seed))
			for range 3 {
				h.workers = append(h.workers, newWorker(t, store, id))
			}
			for range 25 {
				h.playTurn(h.workers[h.rand.IntN(len(h.workers))])
				h.playBetweenTurns(h.workers[h.rand.IntN(len(h.workers))])
			}
		})
	}
}

func (h *history) playTurn(w *testWorker) {
	w.turn(func(use *Use) {
		require.Equal(h.t, h.committed, describe(h.t, w.dir))
		for goesOn := true; goesOn; {
			for range h.rand.IntN(6) {
				h.change(w)
			}
			if h.rand.IntN(10) == 0 { // the call is cut off
				return
			}
			commits, isTold := h.rand.IntN(6) > 0, h.rand.IntN(5) > 0
			w.save(use, commits, isTold)
			if commits {
				h.committed = describe(h.t, w.dir)
			}
			goesOn = commits && isTold && h.rand.IntN(2) == 0
		}
	})
}

func (h *history) playBetweenTurns(w *testWorker) {
	ctx := h.t.Context()
	switch h.rand.IntN(8) {
	case 0:
		require.NoError(h.t, os.RemoveAll(w.cache.Dir))
	case 1, 2:
		held := w.cache.Hold(w.id, w.dir)
		defer held.Release()
		require.NoError(h.t, held.Refresh(ctx, Part(h.rand.IntN(int(Whole)+1))))
	case 3:
		content := h.content()
		w.store.Write(w.id, "upload", content)
		h.committed["upload"] = describeFile(0o644, []byte(content))
	case 4:
		for weeks := range 3 {
			require.NoError(h.t, w.store.Collect(ctx, time.Now().AddDate(0, 0, 8*weeks)))
		}
	}
}

func (h *history) name() string {
	names := []string{"a", "b", "memory", "shared", "a b\xff\n"}
	path := names[h.rand.IntN(len(names))]
	for h.rand.IntN(2) == 0 {
		path += "/" + names[h.rand.IntN(2)]
	}
	return path
}

func (h *history) content() string {
	sizes := []int{0, 1, 1, 1, 1, 1, 1, 1, 1, 300, 300, 300, 9000, 9000, 80_000, 300_000}
	return strings.Repeat(fmt.Sprintf("%08x", h.rand.Uint32()), sizes[h.rand.IntN(len(sizes))])
}

// change does what a command might. Much of it fails, as it would for one.
func (h *history) change(w *testWorker) {
	root, err := os.OpenRoot(w.dir)
	require.NoError(h.t, err)
	defer root.Close()
	name := h.name()
	switch h.rand.IntN(9) {
	case 0:
		_ = root.RemoveAll(name)
	case 1:
		_ = root.Rename(name, h.name())
	case 2:
		_ = root.Symlink(h.name(), name)
	case 3:
		_ = root.Chmod(name, []fs.FileMode{0o700, 0o755, 0o711}[h.rand.IntN(3)])
	case 4:
		_ = root.MkdirAll(name, 0o755)
	case 5: // as rsync and tar do, which keep a file's time
		if info, err := root.Stat(name); err == nil {
			_ = root.WriteFile(name, []byte(strings.Repeat("z", int(info.Size()))), 0o644)
			_ = root.Chtimes(name, time.Time{}, info.ModTime())
		}
	default:
		_ = root.MkdirAll(filepath.Dir(name), 0o755)
		_ = root.WriteFile(name, []byte(h.content()), 0o644)
	}
}

func describeFile(mode fs.FileMode, content []byte) string {
	return fmt.Sprintf("%v %d %.6x", mode, len(content), sha256.Sum256(content))
}

// describe has a line for each entry of a folder, by path.
func describe(t *testing.T, dir string) map[string]string {
	lines := map[string]string{}
	visit := func(name string, stamp folder.Stamp) {
		entry, path := stamp.Entry(name), filepath.Join(dir, name)
		switch entry.Kind {
		case folder.File:
			content, err := os.ReadFile(path)
			require.NoError(t, err)
			lines[name] = describeFile(entry.Mode, content)
		case folder.Link:
			target, err := os.Readlink(path)
			require.NoError(t, err)
			lines[name] = "-> " + target
		default:
			lines[name] = fmt.Sprint(entry.Kind, entry.Mode)
		}
	}
	require.NoError(t, folder.Scanner{Visit: visit, Enter: func(string, []string) bool { return true }}.Scan(dir))
	return lines
}
