package policy_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/rights"
)

type removed = map[string]policy.Layer

func room(channel, id string) *broodv1.Origin {
	return &broodv1.Origin{Channel: channel, Peer: &broodv1.Peer{Kind: "group", Id: id}}
}

func inRoom(channel, id string) policy.Query { return policy.Query{Origin: room(channel, id)} }

func spawnedWith(lists ...[]string) policy.Query {
	held := &storev1.Rights{}
	for _, list := range lists {
		held.Tools = append(held.Tools, &storev1.ToolList{Allow: list})
	}
	return policy.Query{Inherited: held}
}

func madeBy(maker *storev1.Maker) policy.Query {
	return policy.Query{Inherited: &storev1.Rights{Makers: []*storev1.Maker{maker}}}
}

func TestEachLayer(t *testing.T) {
	const telegram = `channels: {telegram: {
		groups: {"*": {tools: {deny: ["exec"]}}, "-1": {tools: {deny: ["write"]}},
			"-2": {toolsBySender: {"id:7": {deny: ["read"]}, "id:8": {alsoAllow: ["exec"]}}}},
		accounts: {biz: {groups: {"-1": {tools: {allow: ["read"]}}}}}}}`
	const twoAgents = `tools: {byProvider: {x: {deny: ["exec"]}}},
		agents: {entries: {a: {}, b: {tools: {toolsBySender: {"*": {deny: ["write"]}}}}}}`
	biz := inRoom("telegram", "-1")
	biz.Origin.AccountId = "Biz"
	direct := inRoom("telegram", "5")
	direct.Origin.Peer.Kind = "direct"
	thread := inRoom("discord", "99")
	thread.Origin.GuildId = "1"
	thread.Origin.ParentPeer = &broodv1.Peer{Kind: "channel", Id: "2"}
	twoRooms := inRoom("telegram", "-1")
	twoRooms.Inherited = rights.ChatOf(room("telegram", "-9"))

	for name, c := range map[string]struct {
		config string
		query  policy.Query
		want   removed
	}{
		"nothing set": {``, policy.Query{}, removed{"exec": "", "lobster": "", "git__log": ""}},
		"profile": {
			`tools: {profile: "coding", alsoAllow: ["message"]}`, policy.Query{},
			removed{"message": "", "agents_list": "profile", "git__log": "", "lobster": "profile"},
		},
		"the agent's profile replaces the global one": {
			`tools: {profile: "minimal"}, agents: {entries: {a: {tools: {profile: "messaging"}}}}`,
			policy.Query{}, removed{"message": "", "read": "profile"},
		},
		"a model's entry replaces its provider's": {
			`tools: {byProvider: {OpenAI: {deny: ["read"]}, "openai/GPT": {profile: "coding", deny: ["exec"]}}}`,
			policy.Query{Provider: "openai", Model: "gpt"},
			removed{"read": "", "exec": "global-provider", "message": "provider-profile"},
		},
		"deny wins, by alias, group or pattern": {
			`tools: {allow: ["*"], deny: [" BASH ", "automations", "group:web", "sess*_l*t", "bundle-mcp"]}`,
			policy.Query{},
			removed{
				"exec": "global", "cron": "global", "web_fetch": "global", "sessions_list": "global",
				"git__log": "global", "lobster": "", "sessions_send": "",
			},
		},
		"an agent cannot restore": {
			`tools: {deny: ["exec"]}, agents: {entries: {a: {
				tools: {allow: ["exec", "group:plugins", "edit"], byProvider: {x: {deny: ["edit"]}}}}}}`,
			policy.Query{Provider: "x"},
			removed{"exec": "global", "read": "agent", "lobster": "", "git__log": "", "edit": "agent-provider"},
		},
		"unknown names allow nothing": {`tools: {allow: ["browser"]}`, policy.Query{}, removed{"read": "global"}},

		"any group":             {telegram, inRoom("telegram", "-9"), removed{"exec": "group", "write": ""}},
		"one group, in a topic": {telegram, inRoom("telegram", "-1:topic:4"), removed{"exec": "", "write": "group"}},
		"senders only narrow": {
			telegram, inRoom("telegram", "-2"), removed{"exec": "group", "read": "group", "write": ""},
		},
		"an account's group":        {telegram, biz, removed{"exec": "group", "read": ""}},
		"a direct chat is no group": {telegram, direct, removed{"exec": ""}},
		"two rooms":                 {telegram, twoRooms, removed{"exec": "group", "write": "group", "read": ""}},
		"a thread takes its room's": {
			`channels: {discord: {guilds: {"1": {
				tools: {deny: ["read"]}, channels: {"2": {tools: {deny: ["exec"]}}}}}}}`,
			thread, removed{"exec": "group", "read": ""},
		},
		"a room known by name limits all": {
			`channels: {slack: {channels: {"#ops": {tools: {deny: ["exec"]}}, C01: {tools: {deny: ["edit"]}}}}}`,
			inRoom("slack", "C01"), removed{"exec": "group", "edit": "group", "read": ""},
		},
		"global senders": {`tools: {toolsBySender: {"*": {deny: ["exec"]}}}`, direct, removed{"exec": "sender"}},
		"sandbox default": {
			``, policy.Query{Sandboxed: true},
			removed{"exec": "", "web_fetch": "sandbox", "cron": "sandbox", "git__log": "sandbox"},
		},
		"sandbox widened": {
			`tools: {sandbox: {tools: {alsoAllow: ["cron"]}}}`, policy.Query{Sandboxed: true},
			removed{"cron": "", "read": ""},
		},
		"leaf": {
			``, policy.Query{Depth: 1},
			removed{"sessions_spawn": "subagent", "message": "subagent", "lobster": "subagent", "sessions_yield": ""},
		},
		"orchestrator": {
			`agents: {defaults: {subagents: {maxSpawnDepth: 2}}},
				tools: {subagents: {tools: {alsoAllow: ["message", "cr*"]}}}`,
			policy.Query{Depth: 1}, removed{"sessions_spawn": "", "message": "", "cron": "subagent"},
		},
		"spawn lists only narrow": {
			`tools: {deny: ["edit"]}`, spawnedWith([]string{"group:fs"}, []string{"read", "edit", "exec"}),
			removed{"read": "", "edit": "global", "write": "spawn", "exec": "spawn"},
		},
		"an empty spawn list": {``, spawnedWith([]string{}), removed{"read": "spawn"}},
		"a maker's model": {
			twoAgents, madeBy(&storev1.Maker{AgentId: "a", Model: "x/m"}), removed{"exec": "maker-model", "read": ""},
		},
		"another agent passes on its chat and depth, and not its model": {
			twoAgents, madeBy(&storev1.Maker{AgentId: "b", Model: "x/m", InChat: true, Depth: 1}),
			removed{"exec": "", "write": "sender", "cron": "subagent", "git__log": ""},
		},
		"a maker whose agent has left the config": {
			twoAgents, madeBy(&storev1.Maker{AgentId: "gone", Depth: 1}), removed{"cron": "subagent", "read": ""},
		},
		"what cannot be enforced is off": {
			`tools: {exec: {host: "node"}}, proxy: {enabled: true}, session: {sendPolicy: {rules: [{action: "deny"}]}}`,
			policy.Query{},
			removed{"exec": "unenforceable", "web_fetch": "unenforceable", "message": "unenforceable", "read": ""},
		},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := configtest.Parse(t, "{"+c.config+"}")
			c.query.Agent = cfg.DefaultAgent
			p := policy.For(cfg, c.query)
			for tool, layer := range c.want {
				assert.Equal(t, layer, p.RemovedBy(tool), tool)
				assert.Equal(t, layer == "", p.Allows(tool), tool)
			}
		})
	}
}

func TestSandboxed(t *testing.T) {
	for mode, want := range map[string][2]bool{"off": {false, false}, "non-main": {false, true}, "all": {true, true}} {
		agent := configtest.Parse(t, `{agents: {defaults: {sandbox: {mode: "`+mode+`"}}}}`).DefaultAgent
		assert.Equal(t, want[0], policy.Sandboxed(agent, "agent:main:main"), mode)
		assert.Equal(t, want[1], policy.Sandboxed(agent, "agent:main:subagent:1"), mode)
	}
}

func TestAMisspeltToolIsAnError(t *testing.T) {
	for text, want := range map[string]string{
		`tools: {deny: ["read", "exce"]}`:                          `:1:25: tools.deny[1]: "exce" is not a tool`,
		`tools: {allow: ["webFetch"]}`:                             `did you mean "web_fetch"?`,
		`tools: {approve: ["web_ftech"]}`:                          `tools.approve[0]`,
		`tools: {deny: ["sesion_spawn"]}`:                          `did you mean "sessions_spawn"?`,
		`tools: {deny: ["group:runtmie"]}`:                         `did you mean "group:runtime"?`,
		`tools: {deny: ["group:filesystem"]}`:                      `is not a group of tools; those are`,
		`tools: {deny: ["exec, write"]}`:                           `give each name its own quotes`,
		`tools: {toolsBySender: {"*": {deny: ["wirte"]}}}`:         `did you mean "write"?`,
		`agents: {list: [{id: "a", tools: {deny: ["corn"]}}]}`:     `agents.list[0].tools.deny[0]`,
		`channels: {irc: {groups: {a: {tools: {deny: ["exc"]}}}}}`: `did you mean "exec"?`,

		`mcp: {servers: {github: {url: "http://h"}}}, tools: {deny: ["gihtub__*"]}`:    `did you mean "github"?`,
		`mcp: {servers: {"my.db": {url: "http://h"}}}, tools: {deny: ["my.db__drop"]}`: `did you mean "my-db"?`,
	} {
		assert.ErrorContains(t, policy.CheckNames(configtest.Parse(t, "{"+text+"}")), want, text)
	}
}

func TestOtherUnknownToolsPass(t *testing.T) {
	cfg := configtest.Parse(t, `{tools: {allow: ["group:everything"], deny: ["browser", "git__log", "web_*", "group:ui",
		"Bash", "exa", "process", "apply_patch", "memory_forget", "memory_store", "sessions_search", "kb_search"]}}`)
	assert.NoError(t, policy.CheckNames(cfg))
	warnings := strings.Join(policy.Warnings(cfg), "\n")
	assert.Contains(t, warnings, `"group:everything" is not a group of tools`)
	assert.Contains(t, warnings, `"kb_search" is not a tool; did you mean "web_search"?`)
	assert.NotContains(t, warnings, "browser")
}

func TestAllowsWhatOpenClawDoes(t *testing.T) {
	type input struct {
		AgentID, Provider, Model string
		Depth                    int
		Sandboxed                bool
	}
	// The vectors answer for these tools, and say nothing of the others.
	askedAbout := strings.Fields(`agents_list cron edit exec memory_get memory_search message read session_status
		sessions_history sessions_list sessions_send sessions_spawn sessions_yield subagents web_fetch web_search
		write`)
	for _, v := range configtest.Vectors[input, []string](t, "tools.jsonl") {
		t.Run(v.ID, func(t *testing.T) {
			cfg, in := configtest.Parse(t, string(v.Config)), v.Input
			p := policy.For(cfg, policy.Query{
				Agent: cfg.Agent(in.AgentID), Provider: in.Provider, Model: in.Model,
				Depth: in.Depth, Sandboxed: in.Sandboxed,
			})
			var got []string
			for _, tool := range askedAbout {
				if p.Allows(tool) {
					got = append(got, tool)
				}
			}
			assert.Equal(t, strings.Join(v.Want, " "), strings.Join(got, " "), "%s\n%s\n%+v", v.Note, v.Config, in)
		})
	}
}
