package prompt

import (
	"log/slog"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/services/worker/tools"
)

// runOf returns a root run of the only agent, whose workspace has these files.
func runOf(t *testing.T, settings string, files map[string]string) *tools.Env {
	t.Helper()
	cfg := configtest.Parse(t, `{agents: {defaults: {`+settings+`}}}`)
	env := &tools.Env{
		Box:     tools.NewBox(tools.Host{Log: slog.New(slog.DiscardHandler)}),
		Config:  cfg,
		Agent:   cfg.DefaultAgent,
		Record:  &storev1.RunRecord{Spec: &storev1.Spec{Rights: rights.Operator()}},
		Session: &broodv1.Session{Key: "agent:main:main"},
	}
	for name, text := range files {
		require.NoError(t, env.Workspace().Replace(name, []byte(text)))
	}
	return env
}

func TestWhoGetsWhichFiles(t *testing.T) {
	env := runOf(t, "", map[string]string{"agents.md": "the rules", "SOUL.md": "the soul", "MEMORY.md": "the secret"})
	assert.Regexp(t, "(?s)the rules.*the soul.*the secret", System(env, nil).String())

	env.Session = &broodv1.Session{Key: "agent:main:slack:channel:C1"}
	assert.Contains(t, System(env, nil).String(), "the soul")
	assert.NotContains(t, System(env, nil).String(), "the secret")

	env.Session = &broodv1.Session{Key: "agent:main:subagent:1", Depth: 1}
	child := System(env, nil).String()
	assert.Contains(t, child, "the rules")
	assert.NotContains(t, child, "the soul")
	env.Session = &broodv1.Session{Key: "agent:main:subagent:2", Depth: 1}
	assert.Equal(t, child, System(env, nil).String(), "siblings share a prompt")
}

func TestALongFileKeepsItsStartAndItsEnd(t *testing.T) {
	env := runOf(t, "bootstrapMaxChars: 8", map[string]string{"AGENTS.md": "ééé45678901234567xyz"})
	assert.Contains(t, System(env, nil).String(),
		"## AGENTS.md\nééé456\n[12 characters are left out here; the file has them.]\nyz")
}

func TestOnlyUnusualLimitsAreTold(t *testing.T) {
	env := runOf(t, "timeoutSeconds: 60, budget: {maxRuns: 5, maxTokens: 0, maxCostUsd: 2}", nil)
	env.Record.Spec = &storev1.Spec{TimeoutSeconds: 60}
	env.Record.Run = &broodv1.Run{Budget: &broodv1.Budget{MaxRuns: 5, MaxCostUsd: 2}}
	assert.Empty(t, OwnLimits(env))

	env.Record.Spec.TimeoutSeconds = 7200
	env.Record.Run.Budget.MaxCostUsd = 0.5
	assert.Equal(t, "[Limits of this task: 2 hours, $0.5, 5 runs with its own.]", OwnLimits(env))
}

func TestAUsersNotesFollowTheirFilesAndNoLinkOutOfTheirFolder(t *testing.T) {
	env := runOf(t, "", map[string]string{"AGENTS.md": "the rules", "MEMORY.md": "the secret"})
	env.Record.Spec.Rights = rights.User{Project: "p", Kind: rights.KindNamed, Name: "ann"}.Rights(uid.New())
	before := System(env, nil)
	assert.Empty(t, before.Notes)

	folder := env.Workspace()
	require.NoError(t, folder.Replace("USER.md", []byte("likes tea")))
	require.NoError(t, os.Symlink(env.Agent.Workspace+"/MEMORY.md", folder.Dir+"/MEMORY.md"))
	const notes = "## USER.md\nlikes tea\n\n## MEMORY.md\n[This file could not be read.]"
	assert.Equal(t, Prompt{Shared: before.Shared, Notes: notes}, System(env, nil))

	env.Session = &broodv1.Session{Key: "agent:main:slack:channel:C1"}
	assert.Equal(t, "## USER.md\nlikes tea", System(env, nil).Notes, "a room is not told her memory")
}
