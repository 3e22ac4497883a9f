package config_test

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/document"
	"github.com/brood-agents/brood/internal/json5"
)

const everySection = `{
	meta: {}, $include: [], env: {vars: {A: "a"}, B: "b"},
	secrets: {providers: {p: {source: "file", path: "x", mode: "json"}}, defaults: {file: "p"}},
	gateway: {auth: {mode: "token", token: {source: "file", id: "/a"}},
		tls: {enabled: true, certPath: "c", keyPath: "k"}},
	auth: {profiles: {a: {provider: "p", key: "k"}}, order: {p: ["a"]}},
	models: {providers: {p: {baseUrl: "http://p.invalid", headers: {h: "v"},
		models: [{id: "m", input: ["text"], cost: {input: 1}}]}}},
	agents: {
		ownership: "explicit", list: [{id: "a", default: true, workspace: "w"}],
		entries: {b: {model: "p/m", models: {"p/m": {params: {maxTokens: 1}}},
			tools: {exec: {host: "node", safeBinProfiles: {wc: {}}}}}},
		defaults: {systemAgent: {agentId: "b"}, model: {primary: "m", fallbacks: ["x"]}, modelPolicy: {allow: ["*"]},
			userTimezone: "UTC", thinkingDefault: "low", compaction: {model: "m"}, subagents: {allowAgents: ["a"]}}},
	bindings: [{type: "route", agentId: "a", match: {channel: "c", peer: {kind: "dm", id: 1}, roles: ["r"]}}],
	session: {identityLinks: {n: ["1"]}, sendPolicy: {default: "allow", rules: [{action: "deny"}]}},
	tools: {byProvider: {p: {deny: ["x"]}}, exec: {mode: "ask"},
		agentToAgent: {allow: ["a"]}, web: {search: {provider: "brave"}}},
	channels: {slack: {accounts: {x: {channels: {room: {tools: {deny: ["x"]}, toolsBySender: {s: {deny: ["y"]}}}}}}}},
	memory: {search: {extraPaths: ["a", {path: "b"}]}}, skills: {entries: {s: {enabled: true, env: {A: "a"}}}},
}`

func TestAnyValueInAnyPlaceLoadsOrIsAPlacedError(t *testing.T) {
	path := filepath.Join(t.TempDir(), "brood.json5")
	root, err := json5.Parse(path, []byte(everySection))
	require.NoError(t, err)
	_, err = config.Parse(path, []byte(everySection))
	require.NoError(t, err)

	var visit func(*json5.Node)
	visit = func(node *json5.Node) {
		original := *node
		for _, other := range []json5.Node{
			{Kind: json5.Null}, {Kind: json5.Bool}, {Kind: json5.Number, Text: "-1"}, {Kind: json5.String},
			{Kind: json5.Array, Items: []*json5.Node{{Kind: json5.Null}}}, {Kind: json5.Object},
		} {
			*node = other
			text, err := root.MarshalJSON()
			require.NoError(t, err)
			if cfg, err := config.Parse(path, text); err == nil {
				assert.NotNil(t, cfg.DefaultAgent, "%s", text)
			} else if fault, ok := errors.AsType[*document.Error](err); assert.True(t, ok) {
				assert.Equal(t, 1, fault.Pos.Line, "%v", err)
			}
		}
		*node = original
		for _, item := range node.Items {
			visit(item)
		}
		for _, member := range node.Members {
			visit(member.Value)
		}
	}
	visit(root)
}
