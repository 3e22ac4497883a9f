package shell

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/workspace"
)

func newShell(t *testing.T) *Shell {
	t.Helper()
	cfg := configtest.Parse(t, `{agents: {entries: {a: {workspace: "a"}}}}`)
	return &Shell{
		Config: cfg, Agent: cfg.Agent("a"), Folder: t.Name(), TreeID: t.Name(),
		Workspace: workspace.For(workspace.Run{Config: cfg, Agent: cfg.Agent("a"), Rights: rights.Operator()}),
		Ports:     func(context.Context) ([]uint16, error) { return nil, nil },
	}
}

func begin(t *testing.T, s *Shell, line string) <-chan error {
	ended := make(chan error, 1)
	go func() {
		_, err := s.Run(t.Context(), Command{Line: line})
		ended <- err
	}()
	return ended
}

func sizeOf(s *Shell, name string) int64 {
	info, err := os.Stat(filepath.Join(s.Workspace.Dir, name))
	if err != nil {
		return 0
	}
	return info.Size()
}

func TestAPauseHoldsAllOfAFoldersCommands(t *testing.T) {
	s := newShell(t)
	ended := begin(t, s, `exec 3> draft 4>> log; setsid sh -c 'while :; do /bin/echo x >> log; done' & wait`)
	awaitGrowth := func(from int64) {
		require.Eventually(t, func() bool { return sizeOf(s, "log") > from }, time.Minute, time.Millisecond)
	}
	awaitGrowth(0)

	for range 5 {
		writing, resume := Pause(s.Folder)
		_, resumeOther := Pause(s.Folder)
		resumeOther()
		size := sizeOf(s, "log")
		assert.Contains(t, writing, filepath.Join(s.Workspace.Reach().Dir, "draft"))
		assert.NotContains(t, writing, filepath.Join(s.Workspace.Reach().Dir, "log"))
		newcomer := begin(t, s, "echo x >> log")
		assert.Never(t, func() bool { return sizeOf(s, "log") != size }, 100*time.Millisecond, 10*time.Millisecond)
		resume()
		require.NoError(t, <-newcomer)
		awaitGrowth(sizeOf(s, "log"))
	}

	_, resume := Pause(s.Folder)
	defer resume()
	assert.True(t, HasProcesses(s.Folder))
	KillAll(s.Folder)
	assert.False(t, HasProcesses(s.Folder))
	assert.ErrorIs(t, <-ended, errFolderLeft)
}
