package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/cli/clierr"
)

// inNewFolder moves the test to an empty folder, and returns a way to run command lines there.
func inNewFolder(t *testing.T) func(line string) (code int, output string) {
	t.Chdir(t.TempDir())
	t.Setenv("BROOD_CONFIG", "")
	t.Setenv("ANTHROPIC_API_KEY", "a-key-for-tests")
	return func(line string) (int, string) {
		var out strings.Builder
		code := execute(strings.Fields(line), strings.NewReader(""), &out, &out)
		return code, out.String()
	}
}

func TestInitWritesACleanConfigAndNeverOverwrites(t *testing.T) {
	run := inNewFolder(t)
	_, out := run("init --json")
	assert.JSONEq(t, `{"created": ["brood.json5", "workspace/AGENTS.md"], "kept": []}`, out)
	_, out = run("config check --json")
	assert.JSONEq(t, `{"agents": ["main"], "warnings": [], "verdict": {"willNotWork": [], "ignoredKeys": [],
		"agents": [{"id": "main", "canAnswer": true, "with": "anthropic/claude-sonnet-5-6", "channels": []}]}}`, out)
	require.NoError(t, os.WriteFile("ordinary", nil, 0o644))
	ordinary, err := os.Stat("ordinary")
	require.NoError(t, err)
	for _, name := range []string{defaultConfig, "workspace/AGENTS.md"} {
		written, err := os.Stat(name)
		require.NoError(t, err)
		assert.Equal(t, ordinary.Mode(), written.Mode(), "a container's user must be able to read %s", name)
	}

	require.NoError(t, os.WriteFile(defaultConfig, []byte("{agents: {entries: {mine: {}}}}"), 0o600))
	_, out = run("init")
	assert.Contains(t, out, "Kept brood.json5")
	_, out = run("config check")
	assert.Contains(t, out, "mine (default)")
}

func TestExplain(t *testing.T) {
	run := inNewFolder(t)
	require.NoError(t, os.WriteFile(defaultConfig, []byte(`{
		agents: {entries: {home: {}, ops: {tools: {byProvider: {mine: {allow: ["read", "message"]}}}}}},
		bindings: [{agentId: "ops", match: {channel: "telegram", peer: {kind: "group", id: "-1:topic:2"}}}]}`), 0o600))
	_, out := run("explain route --channel telegram --peer group:-1:topic:2 --json")
	assert.JSONEq(t, `{
		"agentId": "ops", "sessionKey": "agent:ops:telegram:group:-1:topic:2", "matchedBy": "binding.peer"
	}`, out)

	_, out = run("explain tools --agent OPS --depth 1 --model mine/any --json")
	out = strings.Join(strings.Fields(out), "")
	assert.Contains(t, out, `"tools":["read"]`)
	assert.Contains(t, out, `{"tool":"exec","by":"agent-provider"}`)
	assert.Contains(t, out, `{"tool":"message","by":"subagent"}`)

	_, out = run("explain tools --agent home")
	assert.Regexp(t, `\nlobster +yes`, out)
}

func TestAWrongConfigOrQuestionExitsWithTwo(t *testing.T) {
	run := inNewFolder(t)
	require.NoError(t, os.WriteFile("bad.json5", []byte("{\n  cron: {maxConcurrentRuns: 0}}"), 0o600))
	const outOfRange = "bad.json5:2:29: cron.maxConcurrentRuns: must be from 1 to 100000, not 0"
	for line, want := range map[string]string{
		"config check --config bad.json5":          outOfRange,
		"config check --config none.json5":         "none.json5: no such file",
		"config":                                   "needs a command: check",
		"explain routes":                           "unknown command",
		"explain route":                            `"channel" not set`,
		"explain route --channel x --peer 1":       "write KIND:ID",
		"explain route --channel x --peer direct:": "needs an id",
		"explain tools --agent mian":               `did you mean "main"?`,
		"explain tools --model fast":               "neither provider/model nor an alias",
	} {
		code, out := run(line)
		assert.Equal(t, clierr.ExitUsage, code, line)
		assert.Contains(t, out, want)
	}
}
