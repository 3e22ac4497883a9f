package workspace_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/workspace"
)

const (
	alice = "aaaaaaaa-0000-4000-8000-000000000000"
	bob   = "bbbbbbbb-0000-4000-8000-000000000000"
)

// runOfUser returns a user's run of the only agent. Each file that it lays out holds its own path.
func runOfUser(t *testing.T, userID, settings string) workspace.Run {
	t.Helper()
	cfg := configtest.Parse(t, "{"+settings+"}")
	for _, name := range []string{
		"workspace/agents.md", "workspace/MEMORY.md", "workspace/shared/prices", "workspace/docs/a", "notes/a", "kit/a",
	} {
		path := filepath.Join(cfg.Dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(name), 0o600))
	}
	held := &storev1.Rights{Project: rights.DefaultProject, UserId: userID}
	return workspace.Run{Config: cfg, Agent: cfg.DefaultAgent, Rights: held, SessionKey: "agent:main:main"}
}

func asUser(run workspace.Run, userID string) *workspace.Workspace {
	run.Rights = &storev1.Rights{Project: rights.DefaultProject, UserId: userID}
	return workspace.For(run)
}

func assertReads(t *testing.T, w *workspace.Workspace, name, want string) {
	t.Helper()
	got, err := w.ReadFile(name, 100)
	require.NoError(t, err, name)
	assert.Equal(t, want, string(got))
}

func assertOutOfReach(t *testing.T, w *workspace.Workspace, names ...string) {
	t.Helper()
	for _, name := range names {
		_, err := w.ReadFile(name, 100)
		assert.ErrorIs(t, err, workspace.ErrOutOfReach, name)
	}
}

func TestAUserReadsTheInstructionsAndNothingElseOfTheWorkspace(t *testing.T) {
	run := runOfUser(t, alice, "")
	home := run.Agent.Workspace
	require.NoError(t, os.Symlink("../MEMORY.md", filepath.Join(home, "shared", "link")))
	require.NoError(t, os.Symlink(".", filepath.Join(home, "SOUL.md")))
	w := workspace.For(run)

	assertReads(t, w, "agents.md", "workspace/agents.md")
	assertReads(t, w, "shared/prices", "workspace/shared/prices")
	assertReads(t, w, home+"/shared/prices", "workspace/shared/prices")
	assertOutOfReach(t, w, home, home+"/MEMORY.md", home+"/docs/a", "shared/link", "SOUL.md/MEMORY.md")
	for _, name := range []string{"agents.md", "TOOLS.md", "shared/new", "skills/x/SKILL.md", home + "/HEARTBEAT.md"} {
		assert.ErrorIs(t, w.Replace(name, []byte("x")), workspace.ErrOutOfReach, name)
	}
	assert.NoDirExists(t, run.Config.UsersDir, "a user who has written nothing has no folder")

	require.NoError(t, w.Replace("MEMORY.md", []byte("mine")))
	assertReads(t, w, "MEMORY.md", "mine")
	assertReads(t, asUser(run, rights.OperatorID), "MEMORY.md", "workspace/MEMORY.md")
}

func TestNoRunReachesAnotherUsersFolder(t *testing.T) {
	for name, settings := range map[string]string{
		"by default":        "",
		"with all files":    `tools: {fs: {workspaceOnly: false, writePaths: [{path: "/", users: "all"}]}}`,
		"with a path to it": `tools: {fs: {readPaths: ["user-folders", "user-folders/` + alice + `"], users: "all"}}`,
		"in the workspace":  `agents: {defaults: {workspace: "."}}`,
	} {
		t.Run(name, func(t *testing.T) {
			run := runOfUser(t, alice, settings)
			owner := workspace.For(run)
			require.NoError(t, owner.Replace("diary", []byte("x")))
			assertReads(t, owner, "diary", "x")
			for _, other := range []string{bob, rights.OperatorID} {
				assertOutOfReach(t, asUser(run, other), owner.Dir+"/diary", owner.UserRoot(), run.Config.UsersDir)
			}
			assertOutOfReach(t, owner, run.Agent.Workspace+"/MEMORY.md")
			assert.ErrorIs(t, owner.Replace("shared/prices", nil), workspace.ErrOutOfReach)
		})
	}
}

func TestPathsBeyondTheFolderServeOnlyTheOperatorUnlessTheySayAll(t *testing.T) {
	run := runOfUser(t, alice, `tools: {fs: {workspaceOnly: false,
		readPaths: ["notes", {path: "kit", users: "all"}, {path: "workspace/docs", users: "all"}]}}`)
	dir := run.Config.Dir
	w := workspace.For(run)
	assertReads(t, w, dir+"/kit/a", "kit/a")
	assertReads(t, w, dir+"/workspace/docs/a", "workspace/docs/a")
	assertOutOfReach(t, w, dir+"/notes/a")
	assertReads(t, asUser(run, rights.OperatorID), dir+"/notes/a", "notes/a")
}

func TestASharedAgentWorksInItsWorkspaceForEveryone(t *testing.T) {
	run := runOfUser(t, alice, `agents: {defaults: {users: "shared"}}, tools: {fs: {readPaths: ["notes"]}}`)
	w := workspace.For(run)
	assertReads(t, w, "MEMORY.md", "workspace/MEMORY.md")
	assertReads(t, w, "../notes/a", "notes/a")
	assert.NoError(t, w.Replace("agents.md", []byte("x")))
}

func TestAUsersScratchFolderLiesInTheirOwn(t *testing.T) {
	run := runOfUser(t, alice, "")
	own := workspace.For(run)
	require.NoError(t, own.Replace("diary", nil))
	run.Sandboxed = true
	scratch := workspace.For(run)
	require.NoError(t, scratch.Replace("draft", nil))
	assert.True(t, workspace.Within(own.Dir, scratch.Dir))
	assertOutOfReach(t, scratch, own.Dir+"/diary", run.Agent.Workspace+"/shared/prices")
}

func TestARemovedUsersFolderIsNotMadeAnew(t *testing.T) {
	run := runOfUser(t, alice, "")
	var verdict error
	run.CheckUser = func() error { return verdict }
	w := workspace.For(run)
	require.NoError(t, w.Replace("cache/module/file", nil))
	require.NoError(t, os.Chmod(w.Dir+"/cache/module", 0o500))
	require.NoError(t, os.Chmod(w.Dir+"/cache", 0))

	verdict = errors.New("erased")
	require.NoError(t, workspace.RemoveUser(run.Config, alice))
	assert.ErrorIs(t, w.Replace("late", nil), verdict)
	assert.ErrorIs(t, w.Create(), verdict)
	assert.NoDirExists(t, w.UserRoot())
	assert.FileExists(t, run.Agent.Workspace+"/shared/prices", "the link to it was not followed")

	for _, notAnID := range []string{"", "..", "../workspace"} {
		assert.Error(t, workspace.RemoveUser(run.Config, notAnID))
		assert.Error(t, asUser(run, notAnID).Create())
	}
}
