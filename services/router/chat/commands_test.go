package chat

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/config"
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

func TestTheModelIsToldWhoSpeaksAndWhatItDoesNotGet(t *testing.T) {
	text, images := contentOf(t.Context(), &channel.Message{
		Origin:   channel.Origin(config.Connection{}, config.PeerGroup, "10"),
		SenderID: "1",
		Content: channel.Content{Text: "look", Unreadable: []string{"a file"}, Images: []channel.Fetch{
			func(context.Context) ([]byte, error) { return nil, errors.New("HTTP 404") },
			func(context.Context) ([]byte, error) { return []byte("no image"), nil },
		}},
	})
	assert.Empty(t, images)
	assert.Equal(t, []string{
		"[Someone (id 1)] look",
		"[An image could not be fetched: HTTP 404]",
		"[Attachments that cannot be read here: 2]",
	}, strings.Split(text, "\n"))
}
