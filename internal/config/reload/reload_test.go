package reload_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config/reload"
)

type logLines chan string

func (c logLines) Write(line []byte) (int, error) {
	c <- string(line)
	return len(line), nil
}

func TestWatchFollowsIncludedFilesAndKeepsTheLastGoodConfig(t *testing.T) {
	dir := t.TempDir()
	replace := func(name, text string) {
		whole := filepath.Join(dir, "next")
		require.NoError(t, os.WriteFile(whole, []byte(text), 0o600))
		require.NoError(t, os.Rename(whole, filepath.Join(dir, name)))
	}
	replace("brood.json5", `{cron: {$include: "cron"}}`)
	replace("cron", `{maxConcurrentRuns: 2}`)
	source, err := reload.Open(filepath.Join(dir, "brood.json5"))
	require.NoError(t, err)
	first := source.Current()
	lines := make(logLines, 10)
	done := make(chan struct{})
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		defer close(done)
		source.Watch(ctx, slog.New(slog.NewTextHandler(lines, nil)))
	}()
	change := func(text string) string {
		replace("cron", text)
		return <-lines
	}
	assert.Contains(t, change(`{maxConcurrentRuns: 0}`), "cron:1:21: cron.maxConcurrentRuns")
	assert.Same(t, first, source.Current())
	assert.Contains(t, change(`{maxConcurrentRuns: 3}`), "reloaded")
	assert.Equal(t, []int{2, 3}, []int{first.Lanes.Cron, source.Current().Lanes.Cron})
	stop()
	<-done
}
