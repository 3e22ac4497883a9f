package chat

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/refusal"
)

func TestOnlyAKnownNameMakesACommand(t *testing.T) {
	cmd, args := parseCommand(" /Model:\n fast  one ")
	require.NotNil(t, cmd)
	assert.Equal(t, "model", cmd.name)
	assert.Equal(t, "fast  one", args)
	for _, text := range []string{"/etc/hosts is empty", "/newer", "say /new"} {
		cmd, _ := parseCommand(text)
		assert.Nil(t, cmd, text)
	}
}

func TestACPSpawnTakesFlagsBetweenTheAgentAndTheTask(t *testing.T) {
	for text, want := range map[string]acpSpawnArgs{
		"codex --cwd /src fix --all": {agentID: "codex", cwd: "/src", task: "fix --all"},
		"--bind here":                {bind: true},
	} {
		args, err := parseACPSpawn(text)
		require.NoError(t, err)
		assert.Equal(t, want, args)
	}
	for _, text := range []string{"codex", "codex --bind there", "codex --cwd"} {
		_, err := parseACPSpawn(text)
		assert.Equal(t, refusal.Invalid, refusal.Reason(err), text)
	}
}
