package plain_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/folder/plain"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
)

// newCopies returns copies, the id of a workspace, and the config that has that.
func newCopies(t testing.TB) (plain.Copies, folder.ID, *config.Config) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "brood.json5")
	const text = `{agents: {defaults: {workspace: "workspace"}}, limits: {user: {filesMiB: 1}}}`
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	cfg, err := config.Load(path)
	require.NoError(t, err)
	files := &plain.Files{
		Config:     func() *config.Config { return cfg },
		UserExists: func(context.Context, string) (bool, error) { return true, nil },
	}
	return plain.Copies{Files: files}, folder.WorkspaceOf(cfg, cfg.DefaultAgent), cfg
}

func writeBelow(t testing.TB, dir, name string, content []byte) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o644))
}

func TestACopyIsMadeOnceAndListsOnlyRealChanges(t *testing.T) {
	copies, source, cfg := newCopies(t)
	for _, name := range []string{"same", "rewritten", "edited", "removed", "node_modules/m", ".sandboxes/s"} {
		writeBelow(t, folder.Dir(cfg, source), name, []byte("old"))
	}
	id := folder.CopyNamed(rights.OperatorID, "one")
	var makers sync.WaitGroup
	for range 4 {
		makers.Go(func() { assert.NoError(t, copies.Copy(t.Context(), source, id)) })
	}
	makers.Wait()
	dir := folder.Dir(cfg, id)
	assert.FileExists(t, filepath.Join(dir, "node_modules/m"))
	assert.NoDirExists(t, filepath.Join(dir, ".sandboxes"))

	info, err := os.Stat(filepath.Join(dir, "edited"))
	require.NoError(t, err)
	writeBelow(t, dir, "edited", []byte("new"))
	require.NoError(t, os.Chtimes(filepath.Join(dir, "edited"), info.ModTime(), info.ModTime().Add(1)))
	writeBelow(t, dir, "rewritten", []byte("old"))
	writeBelow(t, dir, "node_modules/m", []byte("new"))
	writeBelow(t, dir, "added", nil)
	require.NoError(t, os.Remove(filepath.Join(dir, "removed")))
	require.NoError(t, copies.Copy(t.Context(), source, id))

	changes, err := copies.Changes(t.Context(), id)
	require.NoError(t, err)
	var got []string
	for _, change := range changes {
		got = append(got, fmt.Sprintf("%s: %s>%s", change.After.Path, change.Before.Kind, change.After.Kind))
	}
	assert.Equal(t, []string{"added: >file", "edited: file>file", "removed: file>"}, got)

	require.NoError(t, copies.Delete(t.Context(), id))
	_, err = copies.Changes(t.Context(), id)
	assert.Equal(t, refusal.NotFound, refusal.Reason(err))
}

func TestACopyMustFitInItsUsersLimit(t *testing.T) {
	copies, source, cfg := newCopies(t)
	writeBelow(t, folder.Dir(cfg, source), "large", make([]byte, 2<<20))
	id := folder.CopyNamed("00000000-0000-7000-8000-000000000001", "one")
	assert.ErrorContains(t, copies.Copy(t.Context(), source, id), "limits.user.filesMiB")
	assert.NoDirExists(t, folder.Dir(cfg, id))
}

func BenchmarkCopy(b *testing.B) {
	copies, source, cfg := newCopies(b)
	content := make([]byte, 10_000)
	for i := range 20_000 {
		_, _ = rand.Read(content) // it never fails
		writeBelow(b, folder.Dir(cfg, source), fmt.Sprintf("%d/%d", i/50, i), content)
	}
	for b.Loop() {
		require.NoError(b, copies.Copy(b.Context(), source, folder.CopyNamed(rights.OperatorID, rand.Text())))
	}
}
