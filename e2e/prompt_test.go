package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
)

// systems returns the system prompts of the calls whose first message is task.
func systems(c *rig.Cluster, task string) (prompts []string) {
	for _, call := range c.Model.Calls() {
		if call.Task() == task {
			prompts = append(prompts, call.System)
		}
	}
	require.NotEmpty(c.T, prompts)
	return prompts
}

func promptFor(c *rig.Cluster, session string) string {
	tell(c, session, "hi")
	return lastCall(c).System
}

func TestEachRoleGetsItsOwnStablePrompt(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Script: obey,
		Config: `agents: {defaults: {userTimezone: "Asia/Tokyo", subagents: {maxSpawnDepth: 2,
			allowAgents: ["*"]}}, entries: {main: {}, other: {}}}, commands: {ownerAllowFrom: ["telegram:1"]}`,
		Files: map[string]string{
			"workspace/main/agents.md": "\uFEFFRule one.\r\nRule two.\r\n", "workspace/main/SOUL.md": "Be kind.",
			"workspace/main/MEMORY.md": "The door code is 4711.", "workspace/other/AGENTS.md": "Other rules.",
		},
	})
	middle := order("sessions_spawn", "task", "leaf")
	root := order("sessions_spawn", "task", "twin", "label", "a") + order("sessions_spawn", "task", "twin", "label",
		"b") +
		order("sessions_spawn", "task", middle) + order("sessions_spawn", "task", "guest", "agentId", "other")
	tell(c, "", root)

	main := systems(c, root)
	assert.Equal(t, main[0], main[len(main)-1])
	for _, text := range []string{
		"## agents.md\nRule one.\nRule two.\n\n", "Be kind.", "4711", "Asia/Tokyo", "- other",
	} {
		assert.Contains(t, main[0], text)
	}
	twins := systems(c, "twin")
	assert.Equal(t, twins[0], twins[1])
	assert.Regexp(t, `(?s)You are a sub-agent.*sessions_spawn.*Rule one`, twins[0])
	assert.NotRegexp(t, `4711|Be kind`, twins[0])
	assert.Contains(t, systems(c, "leaf")[0], "You cannot spawn")
	assert.Contains(t, systems(c, "guest")[0], "Other rules.")
	assert.NotContains(t, systems(c, "guest")[0], "Rule one")

	for kind, remembers := range map[string]bool{"direct": true, "group": false} {
		c.Reply(c.Submit(&broodv1.SendRequest{
			Text: kind, Origin: &broodv1.Origin{Channel: "telegram", Peer: &broodv1.Peer{Kind: kind, Id: "1"}},
		}))
		assert.Equal(t, remembers, strings.Contains(lastCall(c).System, "4711"), kind)
	}
}

func TestPromptModesAndCaps(t *testing.T) {
	t.Parallel()
	files := map[string]string{}
	for _, agent := range []string{"none", "minimal", "capped"} {
		files["workspace/"+agent+"/AGENTS.md"] = "一二三四五六七八九十"
		files["workspace/"+agent+"/SOUL.md"] = "Be kind."
	}
	c := rig.Start(t, rig.Options{Files: files, Config: `agents: {entries: {
		none: {promptMode: "none"}, minimal: {promptMode: "minimal"}, capped: {bootstrapMaxChars: 8,
		bootstrapTotalMaxChars: 10}}}`})
	assert.Equal(t, "You are none, an AI agent.", promptFor(c, "agent:none:main"))
	assert.Regexp(t, `## AGENTS.md\n一二三四五六七八九十$`, promptFor(c, "agent:minimal:main"))
	assert.Regexp(t, `\n一二三四五六\n\[2 characters are left out.*\n九十\n\n## SOUL.md\nBe\n\[6 characters`,
		promptFor(c, "agent:capped:main"))
}

func TestAChangedFileIsInTheNextPromptUnlessItLeadsOutOfReach(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	assert.NotContains(t, promptFor(c, ""), "AGENTS.md")
	for _, text := range []string{"first", "again"} {
		c.Write("workspace/AGENTS.md", text)
		assert.Contains(t, promptFor(c, ""), "## AGENTS.md\n"+text)
	}
	require.NoError(t, os.Symlink("../base.json5", filepath.Join(c.Dir, "workspace", "SOUL.md")))
	assert.Contains(t, promptFor(c, ""), "## SOUL.md\n[This file could not be read.]")
	assert.NotContains(t, lastCall(c).System, "key-of-the-mock")
}

func TestAModelIsToldTheDateAndItsLimitsWhereNoCacheSuffers(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: obey, Config: `agents: {defaults: {userTimezone: "Asia/Tokyo",
		models: {"claude/c": {alias: "deep"}},
		budget: {maxSteps: 77, maxCostUsd: 3}, subagents: {maxChildrenPerAgent: 9}}}`})
	task := order("sessions_spawn", "task", "free") +
		order("sessions_spawn", "task", "tight", "runTimeoutSeconds", 45, "budget",
			json.RawMessage(`{"maxCostUsd":0.5}`))
	root := c.Ask(task)
	calls := map[string]*scripted.Call{}
	for _, call := range c.Model.Calls() {
		calls[call.Task()] = call
	}
	zone, err := time.LoadLocation("Asia/Tokyo")
	require.NoError(t, err)
	stamp := root.GetStartedAt().AsTime().In(zone).Format("[Mon 2006-01-02 15:04 +09:00]")
	assert.Equal(t, []string{stamp}, calls[task].Headings)
	for _, told := range []string{"77 replies", "$3 ", "At most 9 ", "mock/m, deep (claude/c), mock/other"} {
		assert.Contains(t, calls[task].System, told)
	}
	assert.Len(t, calls["free"].Headings, 1)
	assert.Equal(t, "[Limits of this task: 45 seconds, $0.5.]", calls["tight"].Headings[1])
	assert.Equal(t, calls["free"].System, calls["tight"].System)
	assert.NotRegexp(t, `\d{4}-\d\d-\d\d`, calls[task].System)

	c.Restart()
	tell(c, "", "later")
	earlier, _, _ := strings.Cut(string(calls[task].Body), `],"model"`)
	assert.True(t, strings.HasPrefix(string(lastCall(c).Body), earlier), "a request starts with the one before it")
}
