package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/e2e/rig"
)

// everythingSent joins the requests of an agent, or of all.
func everythingSent(c *rig.Cluster, agent string) string {
	var all strings.Builder
	for _, call := range c.Model.Calls() {
		if agent == "" || agentOf(call) == agent {
			all.Write(call.Body)
		}
	}
	return all.String()
}

func TestNothingCrossesFromOneAgentToAnother(t *testing.T) {
	t.Parallel()
	other := map[string]string{"home": "work", "work": "home"}
	files := map[string]string{}
	for agent := range other {
		files["workspace/"+agent+"/AGENTS.md"] = "private-to-" + agent
		files["workspace/"+agent+"/memory/note.md"] = "note private-to-" + agent
		files["workspace/"+agent+"/skills/own/SKILL.md"] = skillFile("private-to-" + agent)
		files["agents/"+agent+
			"/agent/auth-profiles.json"] = `{"profiles": {"own": {"type": "api_key", "provider": "mock", ` +
			`"key": "key-of-` + agent + `"}}}`
	}
	c := rig.Start(t, rig.Options{Script: obey, Files: files, Config: `agents: {entries: {
		home: {model: "mock/m", tools: {deny: ["write"]}}, work: {model: "mock/other",
		tools: {deny: ["web_fetch"]}}}}`})
	for agent := range other {
		tell(c, "agent:"+agent+":main", "I said private-to-"+agent)
	}
	for agent, peer := range other {
		try := func(line string) string { return tell(c, "agent:"+agent+":main", line) }
		assert.Contains(t, try(order("read", "path", "AGENTS.md")), "private-to-"+agent)
		assert.Contains(t, try(order("memory_search", "query", "note")), "private-to-"+agent)
		assert.Contains(t, try(order("exec", "command", "cat AGENTS.md ../"+peer+"/AGENTS.md")), "private-to-"+agent)
		for _, line := range []string{
			order("read", "path", "../"+peer+"/AGENTS.md"),
			order("read", "path", filepath.Join(c.Dir, "agents", peer, "agent/auth-profiles.json")),
			order("write", "path", "../"+peer+"/SOUL.md", "content", "planted"),
			order("memory_get", "path", "../"+peer+"/memory/note.md"),
			order("sessions_history", "sessionKey", "agent:"+peer+":main"),
			order("sessions_send", "agentId", peer, "message", "hi"),
			order("sessions_spawn", "agentId", peer, "task", "hi"),
		} {
			assert.Regexp(t, `^Error: |"status":"forbidden"`, try(line), line)
		}
		assert.NotContains(t, try(order("sessions_list")), peer+":")
		assert.NotContains(t, everythingSent(c, agent), "private-to-"+peer)
		assert.NoFileExists(t, filepath.Join(c.Dir, "workspace", peer, "SOUL.md"))
	}
	for _, call := range c.Model.Calls() {
		agent := agentOf(call)
		want := map[string]struct{ model, has, lacks string }{
			"home": {"m", "web_fetch", "write"}, "work": {"other", "write", "web_fetch"},
		}[agent]
		assert.Equal(t, []string{want.model, "key-of-" + agent}, []string{call.Model, call.Key})
		assert.Contains(t, call.Tools, want.has)
		assert.NotContains(t, call.Tools, want.lacks)
	}
}
