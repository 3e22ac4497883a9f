package intake_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/folder/intake"
	"github.com/brood-agents/brood/internal/folder/stored/storedtest"
	"github.com/brood-agents/brood/internal/local/localtest"
)

func TestMain(m *testing.M) { localtest.Main(m) }

const placeholder = ".gitkeep"

type files = map[string]string

type installation struct {
	t         *testing.T
	cfg       *config.Config
	store     *storedtest.Store
	workspace folder.ID
}

func install(t *testing.T, keys string) *installation {
	t.Parallel()
	cfg := configtest.Parse(t, `{agents: {defaults: {workspace: "shipped"}},
		workspaces: {store: "postgres", `+keys+`}}`)
	cfg.UsersDir = t.TempDir()
	return &installation{t, cfg, storedtest.Open(t, cfg), folder.WorkspaceOf(cfg, cfg.DefaultAgent)}
}

func (i *installation) newProcess() *intake.Intake {
	current := func() *config.Config { return i.cfg }
	return &intake.Intake{DB: i.store.DB, Store: i.store.Store, Config: current, Log: slog.New(slog.DiscardHandler)}
}

// take returns the workspace as the store then has it.
func (i *installation) take(process *intake.Intake) files {
	i.t.Helper()
	require.NoError(i.t, process.Take(i.t.Context()))
	return i.store.Contents(i.workspace)
}

func (i *installation) write(dir string, contents files) {
	for name, content := range contents {
		path := filepath.Join(dir, name)
		require.NoError(i.t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(i.t, os.WriteFile(path, []byte(content), 0o644))
	}
}

func TestFoldersOnTheDiskAreImportedOnce(t *testing.T) {
	i := install(t, "")
	ann := i.store.FolderOf("ann")
	i.write(i.cfg.DefaultAgent.Workspace, files{placeholder: ""})
	assert.Empty(t, i.take(i.newProcess()))
	require.NoError(t, os.Remove(filepath.Join(i.cfg.DefaultAgent.Workspace, placeholder)))
	i.write(i.cfg.DefaultAgent.Workspace, files{"notes": "old", "src/a": "old", "node_modules/x": "rebuilt"})
	i.write(i.cfg.UsersDir, files{ann.String() + "/own": "ann's"})
	assert.Equal(t, files{"notes": "old", "src/a": "old"}, i.take(i.newProcess()))
	assert.Equal(t, files{"own": "ann's"}, i.store.Contents(ann))

	i.store.Write(i.workspace, "notes", "new")
	require.NoError(t, i.store.Remove(t.Context(), i.workspace, "src"))
	assert.Equal(t, files{"notes": "new"}, i.take(i.newProcess()))
}

func TestAnOldInstallationComesAlong(t *testing.T) {
	i := install(t, `importFrom: "old"`)
	ann := i.store.FolderOf("ann")
	i.write(i.cfg.Workspaces.ImportFrom, files{
		"main/MEMORY.md": "learnt", "main/AGENTS.md": "old", "user-folders/" + ann.String() + "/own": "ann's",
	})
	i.write(i.cfg.DefaultAgent.Workspace, files{"AGENTS.md": "shipped", "MEMORY.md": "a seed"})
	assert.Equal(t, files{"MEMORY.md": "learnt", "AGENTS.md": "shipped"}, i.take(i.newProcess()))
	assert.Equal(t, files{"own": "ann's"}, i.store.Contents(ann))
}

func TestTheLastEditOfInstructionsWins(t *testing.T) {
	i := install(t, "")
	shipped, process := i.cfg.DefaultAgent.Workspace, i.newProcess()
	i.write(shipped, files{"AGENTS.md": "first", "SOUL.md": "first", "skills/a/SKILL.md": "first"})
	i.take(process)

	i.store.Write(i.workspace, "AGENTS.md", "the agent's")
	i.store.Write(i.workspace, "SOUL.md", "the agent's")
	assert.Equal(t, "the agent's", i.take(i.newProcess())["AGENTS.md"], "a restart undoes nothing")

	i.write(shipped, files{"AGENTS.md": "later", "notes": "no instruction"})
	require.NoError(t, os.Remove(filepath.Join(shipped, "SOUL.md")))
	require.NoError(t, os.RemoveAll(filepath.Join(shipped, "skills")))
	assert.Equal(t, files{"AGENTS.md": "later", "SOUL.md": "the agent's"}, i.take(process))

	require.NoError(t, os.RemoveAll(shipped))
	assert.Len(t, i.take(i.newProcess()), 2, "a machine with no copy removes nothing")
}
