package cli

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config"
)

func TestTheExampleTeamLoadsAndEachMemberGetsItsPromptAndTools(t *testing.T) {
	const path = "../../examples/team/brood.json5"
	t.Setenv("HOME", t.TempDir())
	t.Setenv("ANTHROPIC_API_KEY", "a-key-for-the-test")
	cfg, err := config.Load(path)
	require.NoError(t, err)
	assert.Empty(t, cfg.Warnings)

	for _, test := range []struct{ agent, depth, says, has, lacks string }{
		{"lead", "0", "<name>decision-brief</name>", "sessions_spawn", "exec"},
		{"researcher", "1", "Prefer primary sources", "web_fetch", "write"},
		{"reviewer", "1", "Do not rewrite the draft", "web_fetch", "read"},
	} {
		var out, problems bytes.Buffer
		cmd := explainPromptCommand()
		cmd.SetOut(&out)
		cmd.SetErr(&problems)
		cmd.SetArgs([]string{"--config", path, "--agent", test.agent, "--depth", test.depth, "--json"})
		require.NoError(t, cmd.Execute())
		var answer struct {
			Prompt string
			Tools  []string
		}
		require.NoError(t, json.Unmarshal(out.Bytes(), &answer))
		assert.Contains(t, answer.Prompt, test.says)
		assert.Contains(t, answer.Tools, test.has)
		assert.NotContains(t, answer.Tools, test.lacks)
		assert.Empty(t, problems.String())
	}
}
