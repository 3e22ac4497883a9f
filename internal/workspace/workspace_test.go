package workspace_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/workspace"
)

// twoAgents returns the run of agent a, whose neighbour b has a file.
func twoAgents(t *testing.T, settingsOfA string) workspace.Run {
	t.Helper()
	cfg := configtest.Parse(t, `{agents: {entries: {a: {workspace: "a", `+settingsOfA+`}, b: {workspace: "b"}}}}`)
	for _, dir := range []string{"a", "b", "notes"} {
		require.NoError(t, os.Mkdir(filepath.Join(cfg.Dir, dir), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(cfg.Dir, dir, "file"), []byte("of "+dir), 0o600))
	}
	return workspace.Run{Config: cfg, Agent: cfg.Agent("a"), Rights: rights.Operator(), SessionKey: "agent:a:main"}
}

func TestWhatARunCanReach(t *testing.T) {
	run := twoAgents(t, `tools: {fs: {readPaths: ["notes"]}}`)
	require.NoError(t, os.Symlink("../b", filepath.Join(run.Agent.Workspace, "link")))
	t.Setenv("HOME", run.Config.Dir)
	w := workspace.For(run)

	for name, want := range map[string]string{"file": "of a", "~/a/file": "of a", "../notes/file": "of notes"} {
		got, err := w.ReadFile(name, 100)
		require.NoError(t, err, name)
		assert.Equal(t, want, string(got))
	}
	for _, name := range []string{"../b/file", "link/file", "../.env", ".."} {
		_, err := w.ReadFile(name, 100)
		assert.ErrorIs(t, err, workspace.ErrOutOfReach, name)
	}
	assert.ErrorContains(t, w.Replace("../notes/file", nil), "it is read-only")
	_, err := w.ReadFile("file", 3)
	assert.ErrorIs(t, err, workspace.ErrTooLarge)
	_, err = w.ReadFile("missing/file", 100)
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestReplaceMakesFoldersAndKeepsTheMode(t *testing.T) {
	w := workspace.For(twoAgents(t, ""))
	path := filepath.Join(w.Dir, "new", "deep", "script")
	require.NoError(t, w.Replace("new/deep/script", []byte("one")))
	require.NoError(t, os.Chmod(path, 0o750))
	require.NoError(t, w.Replace("new/deep/script", []byte("two")))

	content, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "two", string(content))
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o750), info.Mode())
	entries, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, entries, 1, "no draft is left")
}

func TestASandboxedSessionHasAFolderOfItsOwn(t *testing.T) {
	run := twoAgents(t, `tools: {fs: {readPaths: ["notes"]}}`)
	run.Sandboxed = true
	first := workspace.For(run)
	require.NoError(t, first.Replace("mine", []byte("x")))
	run.SessionKey = "agent:a:other"
	second := workspace.For(run)

	for _, name := range []string{
		filepath.Join(first.Dir, "mine"),
		filepath.Join(run.Agent.Workspace, "file"),
		filepath.Join(run.Config.Dir, "notes", "file"),
	} {
		_, err := second.ReadFile(name, 100)
		assert.ErrorIs(t, err, workspace.ErrOutOfReach, name)
	}
}
