package cli

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const mixedConfig = `{
	wizard: {lastRunMode: "local"}, ui: {}, browser: {headless: true}, surprise: 1,
	agents: {defaults: {compaction: {mode: "safeguard"}}, list: [
		{id: "main", model: {primary: "nowhere/x", fallbacks: ["anthropic/claude-sonnet-5-6"]}},
		{id: "family", model: "ollama/x"},
		{id: "coder", model: "openai-codex/gpt-5"},
		{id: "keyless", model: "groq/qwen/qwen3-32b"}]},
	channels: {
		telegram: {accounts: {default: {botToken: "1:a"}, home: {botToken: "2:b"}}},
		whatsapp: {}, signal: {groups: {"*": {requireMention: true}}}, matrix: {enabled: false}},
	bindings: [
		{agentId: "family", match: {channel: "telegram", accountId: "home"}},
		{agentId: "family", match: {channel: "telegram", peer: {kind: "group", id: "-1"}}},
		{agentId: "coder", match: {channel: "discord"}}],
	tools: {web: {search: {provider: "tavily"}}},
	plugins: {entries: {telegram: {}, ollama: {}, browser: {}, dormant: {enabled: false}, "voice-call": {}}},
}`

func TestCheckSaysFirstWhoCanAnswerAndWhatWillNotWork(t *testing.T) {
	run := inNewFolder(t)
	t.Setenv("GROQ_API_KEY", "")
	require.NoError(t, os.WriteFile(defaultConfig, []byte(mixedConfig), 0o600))
	code, out := run("config check")
	assert.Zero(t, code)
	assert.Equal(t, []string{
		"main can answer, with anthropic/claude-sonnet-5-6, on the API, telegram:default.",
		"family can answer, with ollama/x, on the API, telegram:default, telegram:home.",
		`coder cannot answer: the provider "openai-codex" needs a sign-in by OAuth, which brood cannot do; ` +
			"name a model of openai, and set OPENAI_API_KEY.",
		"keyless cannot answer: there is no key for groq: set GROQ_API_KEY or models.providers.groq.apiKey.",
		"",
		"Will not work:",
	}, strings.Split(out, "\n")[:6])
	assert.Regexp(t, `\nwarning: \S+ surprise: not used\n`, out)
	assert.NotRegexp(t, `warning:.*(wizard|signal|browser)`, out)

	var answer struct{ Verdict configVerdict }
	_, out = run("config check --json")
	require.NoError(t, json.Unmarshal([]byte(out), &answer))
	faults := []string{
		`"nowhere" is not known`, `"openai-codex" needs`, "no key for groq", "channels.whatsapp: is off",
		"web_search is off", "plugins.entries.voice-call: brood runs no plugins", "browser: brood has no browser",
		"channels.signal: brood has no such channel", `coder is bound to "discord:default"`,
	}
	require.Len(t, answer.Verdict.WillNotWork, len(faults), out)
	for i, fault := range faults {
		assert.Contains(t, answer.Verdict.WillNotWork[i], fault)
	}
	assert.ElementsMatch(t, []string{
		"wizard", "ui", "agents.defaults.compaction.mode", "channels.matrix",
		"plugins.entries.telegram", "plugins.entries.ollama", "plugins.entries.browser", "plugins.entries.dormant",
	}, answer.Verdict.IgnoredKeys)
}
