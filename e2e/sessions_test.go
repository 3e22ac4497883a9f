package e2e

import (
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/e2e/rig"
)

func TestVisibilityBoundsListsAndHistories(t *testing.T) {
	t.Parallel()
	const between = `sessions: {visibility: "all"}, agentToAgent: {enabled: true, allow: ["main", "fr*"]}`
	for name, test := range map[string]struct {
		tools, sandbox string
		sees           []string
	}{
		"self":    {`sessions: {visibility: "self"}`, "off", []string{"own"}},
		"default": {``, "off", []string{"own", "child", "grandchild"}},
		"agent": {
			`sessions: {visibility: "agent"}`, "off", []string{"own", "child", "grandchild", "sibling"},
		},
		"all, within": {
			`sessions: {visibility: "all"}`, "off", []string{"own", "child", "grandchild", "sibling"},
		},
		"all, between":      {between, "off", []string{"own", "child", "grandchild", "sibling", "friend"}},
		"all, in a sandbox": {between, "all", []string{"own", "child", "grandchild"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{Script: obey,
				Config: `tools: {` + test.tools + `}, agents: {entries: {main: {}, friend: {}, stranger: {}},
				defaults: {sandbox: {mode: "` + test.sandbox +
					`"}, subagents: {maxSpawnDepth: 2, allowAgents: ["stranger"]}}}`})
			tree := c.Tree(c.Ask(order("sessions_spawn", "agentId", "stranger", "task",
				order("sessions_spawn", "task", "hi"))))
			names := map[string]string{
				"agent:main:other": "sibling", "agent:friend:main": "friend", "agent:stranger:main": "stranger",
			}
			for key := range names {
				tell(c, key, "hi")
			}
			for i, name := range []string{"own", "child", "grandchild"} {
				names[tree[i].GetSessionKey()] = name
			}
			var listed, read []string
			for _, match := range regexp.MustCompile(`"key":"(.*?)"`).FindAllStringSubmatch(tell(c, "",
				order("sessions_list")), -1) {
				listed = append(listed, names[match[1]])
			}
			for key, name := range names {
				if tell(c, "", order("sessions_history", "sessionKey", key, "limit", 1))[0] == '{' {
					read = append(read, name)
				}
			}
			assert.ElementsMatch(t, test.sees, listed)
			assert.ElementsMatch(t, test.sees, read)
		})
	}
}

func TestHistoryPagesAndShowsNoReasoning(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Script: obey, Config: `tools: {sessions: {visibility: "agent"}}, agents: {defaults: {model: "claude/c"}}`,
	})
	tell(c, "other", "one")
	tell(c, "other", "two")
	assert.JSONEq(t, `{"sessionKey":"agent:main:other","nextOffset":1,"untrustedMessages":[
		{"role":"assistant","text":"heard one"},{"role":"user","text":"two"},{"role":"assistant","text":"heard two"}]}`,
		tell(c, "", order("sessions_history", "sessionKey", "other", "limit", 3, "includeTools", true)))
	assert.JSONEq(t, `{"sessionKey":"agent:main:other","untrustedMessages":[{"role":"user","text":"one"}]}`,
		tell(c, "", order("sessions_history", "sessionKey", "other", "offset", 1)))
}

func TestStatusAndAgents(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: obey, Config: `agents: {defaults: {userTimezone: "Asia/Tokyo"},
		entries: {main: {subagents: {allowAgents: ["coder"]}}, coder: {description: "Writes code"}, hidden: {}}}`})
	assert.Regexp(t, `"now":"\w+day \d{4}-.*\+09:00".*"model":"mock/m".*"maxCostUsd":20`,
		tell(c, "", order("session_status")))
	assert.NotContains(t, lastCall(c).System, time.Now().Format("2006-01"))
	assert.Contains(t, tell(c, "", order("session_status", "sessionKey", "agent:coder:main")), "is visible from here")
	assert.JSONEq(t, `{"requester":"main","agents":[{"id":"main","canSpawn":true,"canSend":false},
		{"id":"coder","description":"Writes code","canSpawn":true,"canSend":false}]}`, tell(c, "",
		order("agents_list")))
}

func TestSessionsAreListedResetAndDeleted(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	c.Ask("first")
	assert.Contains(t, prints(c, "sessions"), "agent:main:main")
	prints(c, "sessions", "reset", "main")
	c.Ask("second")
	assert.NotContains(t, latestCall(c).Text(), "first")
	assert.Contains(t, prints(c, "history"), "first")

	prints(c, "sessions", "delete", "main")
	assert.Empty(t, prints(c, "sessions"))
	_, stderr := exits(t, 1, c.Command("sessions", "delete", "main"))
	assert.Contains(t, stderr, "there is no session")
}
