package workspace_test

import (
	"context"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/workspace"
)

const oneMiBEach = `limits: {user: {filesMiB: 1}}, agents: {list: [{id: "main"}, {id: "other"}]}`

func kibibytes(n int) []byte { return make([]byte, n<<10) }

func TestAUsersFilesForAllAgentsShareOneLimit(t *testing.T) {
	run := runOfUser(t, alice, oneMiBEach)
	w := workspace.For(run)
	require.NoError(t, w.Replace("a", kibibytes(600)))
	require.NoError(t, w.Replace("a", kibibytes(700)), "only what it grows by counts")
	run.Agent = run.Config.Agent("other")
	assert.ErrorIs(t, workspace.For(run).Replace("b", kibibytes(600)), workspace.ErrFull)
	assert.NoError(t, asUser(run, bob).Replace("b", kibibytes(600)))
	assert.NoError(t, asUser(run, rights.OperatorID).Replace("b", kibibytes(2000)))

	require.NoError(t, os.WriteFile(w.Dir+"/by-command", kibibytes(2000), 0o600))
	assert.ErrorIs(t, w.Replace("empty", nil), workspace.ErrFull)
	assert.NoError(t, w.Replace("a", kibibytes(1)), "a file may always shrink")
}

func TestACommandIsStoppedOnlyIfItAddsToFilesBeyondTheLimit(t *testing.T) {
	w := workspace.For(runOfUser(t, alice, oneMiBEach))
	require.NoError(t, w.Create())
	require.NoError(t, os.WriteFile(w.Dir+"/old", kibibytes(2000), 0o600))
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := w.WatchSize().Enforce(t.Context())
		defer stop()
		time.Sleep(time.Minute)
		require.NoError(t, ctx.Err())
		require.NoError(t, os.WriteFile(w.Dir+"/new", nil, 0o600))
		<-ctx.Done()
		assert.ErrorIs(t, context.Cause(ctx), workspace.ErrFull)
	})
}
