package config_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config"
)

func TestOutsideAgentsAreReadFromBothPlaces(t *testing.T) {
	path := filepath.Join(t.TempDir(), "brood.json5")
	cfg, err := config.Parse(path, []byte(`{
		acp: {enabled: true, defaultAgent: "Mine", agents: {gemini: {args: ["--debug"]}}},
		plugins: {entries: {acpx: {config: {permissionMode: "deny-all",
			agents: {Mine: {command: "./bin/agent --stdio", args: ["two words"]}}}}}},
		agents: {list: [{id: "main"}, {id: "codex", runtime: {type: "acp"}},
			{id: "other", runtime: {type: "acp", acp: {mode: "oneshot"}}}]}}`))
	require.NoError(t, err)
	assert.NotRegexp(t, "acp|runtime", fmt.Sprint(cfg.Warnings))
	assert.Equal(t, config.DenyAll, cfg.ACP.Mode)
	mine := &config.ACPProgram{Command: filepath.Join(cfg.Dir, "bin", "agent"), Args: []string{"--stdio", "two words"}}
	assert.Equal(t, mine, cfg.ACP.Programs["mine"])
	gemini := &config.ACPProgram{Command: "gemini", Args: []string{"--acp", "--debug"}}
	assert.Equal(t, gemini, cfg.ACP.Programs["gemini"])
	assert.Equal(t, []*config.ACPRuntime{nil, {Agent: "codex"}, {Agent: "mine", Mode: "oneshot"}},
		[]*config.ACPRuntime{cfg.Agents[0].ACP, cfg.Agents[1].ACP, cfg.Agents[2].ACP})

	_, err = config.Parse(path, []byte(`{acp: {agents: {a: {}, b: {command: "run 'this one'"}}}}`))
	assert.ErrorContains(t, err, "acp.agents.a: an outside agent needs a command")
	assert.ErrorContains(t, err, "acp.agents.b: the command has quotes")
}
