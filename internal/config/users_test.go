package config_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/rights"
)

var someUser = &storev1.Rights{Project: "p", UserId: "u"}

func TestWhichVariablesServeEveryUser(t *testing.T) {
	cfg := configtest.Parse(t, `{
		tools: {exec: {passEnv: ["PROXY", {name: "TOKEN", users: "operator"}], users: "all"}},
		agents: {entries: {
			inherits: {},
			replaces: {tools: {exec: {passEnv: ["KEY", {name: "LANGUAGE", users: "all"}]}}},
			revokes: {tools: {exec: {users: "operator"}}},
			shared: {users: "shared"},
		}}}`)
	assert.NotContains(t, strings.Join(cfg.Warnings, "\n"), "not used")
	for id, want := range map[string][]string{
		"inherits": {"PROXY"}, "replaces": {"LANGUAGE"}, "revokes": nil, "shared": {"PROXY", "TOKEN"},
	} {
		assert.Equal(t, want, cfg.Agent(id).AsSeenBy(someUser).Exec.PassEnv, id)
	}
	assert.Equal(t, []string{"KEY", "LANGUAGE"}, cfg.Agent("replaces").AsSeenBy(rights.Operator()).Exec.PassEnv)
}

func TestWhichNotesServeEveryUser(t *testing.T) {
	agent := configtest.Parse(t,
		`{memory: {search: {extraPaths: ["diary", {path: "handbook", users: "all"}]}}}`).DefaultAgent
	assert.Len(t, agent.Memory.ExtraPaths, 2)
	assert.Equal(t, []string{filepath.Join(agent.Workspace, "handbook")}, agent.AsSeenBy(someUser).Memory.ExtraPaths)
}

func TestWhichOutsideAgentsServeWhom(t *testing.T) {
	cfg := configtest.Parse(t, `{acp: {enabled: true, agents: {codex: {users: "all"}}}}`)
	agent := cfg.DefaultAgent
	assert.Equal(t, []string{"claude", "codex", "gemini"}, cfg.ACP.OutsideAgentsFor(agent, rights.Operator()))
	assert.Equal(t, []string{"codex"}, cfg.ACP.OutsideAgentsFor(agent, someUser))
	assert.Empty(t, cfg.ACP.OutsideAgentsFor(agent, rights.Narrow(someUser, &storev1.Rights{BelowAdmin: true})))
}

func TestTheUsersFolderLiesApartFromWorkspaces(t *testing.T) {
	assert.ErrorContains(t, parseAt(t, "workspaces.usersDir", `"workspace/users"`), "lies in the workspace of main")
	assert.ErrorContains(t, parseAt(t, "workspaces.usersDir", `"."`), "holds the workspace of main")
	assert.Contains(t, configtest.Parse(t, `{agents: {defaults: {workspace: "."}}}`).Warnings[0],
		"workspaces.usersDir: is not set")
}
