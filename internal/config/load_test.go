package config_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/config/document"
)

// TestMain keeps the developer's own keys and home folder out of the tests.
func TestMain(m *testing.M) {
	shared := os.Getenv("BROOD_TEST_SHARED")
	os.Clearenv()
	os.Setenv("HOME", "/nonexistent")
	os.Setenv("BROOD_TEST_SHARED", shared)
	m.Run()
}

type files = map[string]string

// write puts files in a new folder, and returns the path of its brood.json5.
func write(t *testing.T, all files) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range all {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	}
	return filepath.Join(dir, "brood.json5")
}

func load(t *testing.T, all files) *config.Config {
	t.Helper()
	cfg, err := config.Load(write(t, all))
	require.NoError(t, err)
	return cfg
}

func warnings(cfg *config.Config) string { return strings.Join(cfg.Warnings, "\n") }

func TestWithNoFile(t *testing.T) {
	cfg, err := config.Load("")
	require.NoError(t, err)
	agent := cfg.Agent("main")
	assert.Empty(t, agent.Models)
	assert.Contains(t, warnings(cfg), "set ANTHROPIC_API_KEY or OPENAI_API_KEY")
	assert.Equal(t, "/nonexistent/.brood/workspace", agent.Workspace)
	assert.Equal(t, config.Lanes{Main: 4, Subagent: 8, Cron: 1}, cfg.Lanes)
	assert.Equal(t, config.Subagents{MaxDepth: 1, MaxChildren: 5}, agent.Subagents)
	assert.Equal(t, config.Budget{MaxSteps: 200, MaxRuns: 200, MaxTokens: 10_000_000, MaxCostUSD: 20}, agent.Budget)
	assert.True(t, agent.FS.WorkspaceOnly)
	assert.Equal(t, config.VisibleTree, cfg.Visibility)
	assert.Equal(t, config.AgentToAgent{MaxPingPongTurns: 5}, cfg.AgentToAgent)

	for _, provider := range []string{"openai", "anthropic"} {
		t.Setenv(strings.ToUpper(provider)+"_API_KEY", "key-of-"+provider)
		cfg, err := config.Load("")
		require.NoError(t, err)
		assert.Empty(t, cfg.Warnings)
		model, err := cfg.Model(cfg.DefaultAgent, "")
		require.NoError(t, err)
		assert.Equal(t, provider, model.Provider)
	}
}

func TestEveryRosterSpelling(t *testing.T) {
	for _, roster := range []string{
		`list: [{id: "b"}, {id: " Ops Team!", default: true}]`,
		`entries: {b: {}, "ops-team": {default: true}}`,
		`ownership: "explicit", defaults: {systemAgent: {agentId: "OPS-team"}}, entries: {b: {}, "ops-team": {}}`,
	} {
		cfg := configtest.Parse(t, `{agents: {`+roster+`}, bindings: [{agentId: "main", match: {channel: "slack"}}]}`)
		assert.Equal(t, []string{"b", "ops-team"}, cfg.AgentIDs())
		assert.Equal(t, "ops-team", cfg.DefaultAgent.ID)
		assert.Same(t, cfg.DefaultAgent, cfg.Routing.Bindings[0].Agent)
	}
}

func TestAnAgentOverridesTheDefaultsForItselfAlone(t *testing.T) {
	cfg := configtest.Parse(t, `{
		tools: {exec: {mode: "ask", timeoutSec: 5}, fs: {readPaths: ["docs"]}},
		retention: {days: 2},
		agents: {
			defaults: {budget: {maxSteps: 7}, skills: ["x"], userTimezone: "Asia/Tokyo",
				memorySearch: {extraPaths: ["notes"]}, compaction: {reserveTokens: 10, reserveTokensFloor: 30},
				subagents: {MaxSpawnDepth: 3, allowAgents: ["B"]}},
			entries: {
				a: {budget: {maxCostUsd: 0}, skills: [], thinkingDefault: "HIGH", sandbox: {mode: "all"},
					tools: {exec: {ask: "always", timeoutSeconds: 9}}},
				b: {}}}}`)
	a, b := cfg.Agent("a"), cfg.Agent("b")
	assert.Equal(t, config.Budget{MaxSteps: 7, MaxRuns: 200, MaxTokens: 10_000_000}, a.Budget)
	assert.Equal(t, 20.0, b.Budget.MaxCostUSD)
	assert.Equal(t, [][]string{{}, {"x"}}, [][]string{a.Skills, b.Skills})
	assert.Equal(t, config.ExecAllowlist, a.Exec.Security)
	assert.Equal(t, config.AskAlways, a.Exec.Ask)
	assert.Equal(t, 9*time.Second, a.Exec.Timeout)
	assert.Equal(t, config.ExecAllowlist, b.Exec.Security)
	assert.Equal(t, config.AskOnMiss, b.Exec.Ask)
	assert.Equal(t, 5*time.Second, b.Exec.Timeout)
	assert.Equal(t, config.ThinkingHigh, a.Thinking)
	assert.Equal(t, config.SandboxAll, a.Sandbox.Mode)
	assert.Equal(t, config.SandboxOff, b.Sandbox.Mode)
	assert.Equal(t, config.Subagents{MaxDepth: 3, MaxChildren: 5, AllowAgents: []string{"b"}}, b.Subagents)
	assert.Equal(t, []string{filepath.Join(cfg.Dir, "docs")}, b.FS.ReadPaths)
	assert.Equal(t, []string{filepath.Join(b.Workspace, "notes")}, b.Memory.ExtraPaths)
	assert.Equal(t, "Asia/Tokyo", b.UserTimezone.String())
	assert.Equal(t, 30, b.Compaction.ReserveTokens)
	assert.Equal(t, 48*time.Hour, cfg.Retention)
	assert.True(t, cfg.Truthy("agents.defaults.budget.maxSteps"))
	assert.False(t, cfg.Truthy("agents.entries.a.budget.maxCostUsd"))
	assert.False(t, cfg.Truthy("browser.enabled"))
}

func TestDefaultWorkspacesStayApart(t *testing.T) {
	for entries, want := range map[string]string{
		`b: {}`:                                  "workspace",
		`a: {}, b: {}`:                           "workspace/b",
		`a: {workspace: "workspace"}, b: {}`:     "workspace-b",
		`a: {workspace: "workspace/b/x"}, b: {}`: "workspace-b",
	} {
		cfg := configtest.Parse(t, `{agents: {entries: {`+entries+`}}}`)
		assert.Equal(t, filepath.Join(cfg.Dir, want), cfg.Agent("b").Workspace)
		assert.NotContains(t, warnings(cfg), "shares")
	}
	cfg := configtest.Parse(t, `{agents: {entries: {a: {workspace: "w"}, b: {workspace: "./w"}}}}`)
	assert.Contains(t, warnings(cfg), `agents.entries.b: this agent shares its workspace with the agent "a"`)
}

func TestASecondAgentDoesNotMoveAWorkspaceInUse(t *testing.T) {
	cfg := load(t, files{"brood.json5": `{agents: {entries: {a: {}, b: {}}}}`, "workspace/AGENTS.md": "Be brief."})
	assert.Equal(t, filepath.Join(cfg.Dir, "workspace"), cfg.Agent("a").Workspace)
	assert.Equal(t, filepath.Join(cfg.Dir, "workspace-b"), cfg.Agent("b").Workspace)
}

func TestTheStricterOfConfigAndApprovalsFileWins(t *testing.T) {
	cfg := load(t, files{
		"brood.json5": `{agents: {entries: {a: {tools: {exec: {ask: "always"}}}, b: {}}}}`,
		"exec-approvals.json": `{"defaults": {"security": "deny", "ask": "on-miss"},
			"agents": {"a": {"security": "allowlist",
			"allowlist": [{"pattern": "/usr/bin/rg"}, {"pattern": "/usr/bin/git", "argPattern": "^log"}]}}}`,
	})
	a, b := cfg.Agent("a").Exec, cfg.Agent("b").Exec
	assert.Equal(t, config.ExecAllowlist, a.Security)
	assert.Equal(t, config.AskAlways, a.Ask)
	assert.Equal(t, []string{"/usr/bin/rg"}, a.Allowlist)
	assert.Equal(t, config.ExecDeny, b.Security)
	assert.Equal(t, config.AskOnMiss, b.Ask)
	assert.Nil(t, b.Allowlist)
	assert.Contains(t, warnings(cfg), "argPattern: brood cannot enforce this")
}

func TestAWrongValueNamesItsPlace(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{
			"{agents: {defaults: {\n subagents: {maxSpawnDepth: 6}}}}",
			"brood.json5:2:29: agents.defaults.subagents.maxSpawnDepth: must be from 1 to 5, not 6",
		},
		{`{agents: {defaults: {maxConcurrent: "4"}}}`, "maxConcurrent: must be a number, not a string"},
		{`{agents: {defaults: {maxConcurrent: 1.5}}}`, "must be a whole number, not 1.5"},
		{`{agents: {defaults: {budget: {maxCostUsd: NaN}}}}`, "maxCostUsd: must be from 0 to"},
		{`{agents: {defaults: {thinkingDefault: "hihg"}}}`, `did you mean "high"?`},
		{`{agents: {defaults: {userTimezone: "Mars"}}}`, `"Mars" is not a time zone`},
		{`{agents: {defaults: {tools: {deny: ["exec"]}}}}`, "agents.defaults.tools: belongs at the top"},
		{`{agents: {list: [{id: "A"}, {id: "a"}]}}`, `agents.list[1]: there is already an agent "a"`},
		{`{agents: {list: [{name: "x"}]}}`, "agents.list[0]: an agent needs an id"},
		{`{agents: []}`, "agents: must be an object, not a list"},
		{`{tools: {deny: "exec"}}`, "tools.deny: must be a list, not a string"},
		{`{tools: {exec: {timeoutSec: 1, timeoutSeconds: 2}}}`, "is the same setting as timeoutSec"},
		{`{tools: {deny: ["exec"]}, Tools: {}}`, "is the same setting as tools"},
		{
			`{bindings: [{agentId: "mian", match: {channel: "x"}}]}`,
			`bindings[0].agentId: there is no agent "mian"; did you mean "main"?`,
		},
		{`{models: {providers: {x: {baseUrl: "localhost:1"}}}}`, "models.providers.x.baseUrl: must be a URL"},
		{`{gateway: {tls: {enabled: true}}}`, "needs certPath and keyPath"},
		{`{retention: {days: 1e9}}`, "retention.days: must be from 0 to"},
		{`[]`, "must be an object, not a list"},
		{`{a: }`, "brood.json5:1:5: expected a value"},
		{"{" + strings.Repeat(" ", 2<<20) + "}", "is larger than 2 MiB"},
	} {
		_, err := config.Load(write(t, files{"brood.json5": c.text}))
		assert.ErrorContains(t, err, c.want)
		_, ok := errors.AsType[*document.Error](err)
		assert.True(t, ok, c.want)
	}
}

func TestEachUnusedKeyIsOneWarning(t *testing.T) {
	cfg := configtest.Parse(t, `{"\u001b": 1, surface: {a: 1, b: 2},
agents: {defaults: {model: "ollama/x", subagents: {maxConcurrnet: 2}}, entries: {a: {}, b: {}}},
tools: {deny: [], deny: ["exec"], web: {search: {provider: "brave"}}}}`)
	assert.ElementsMatch(t, []string{
		`brood.json5:1:12: \x1b: not used`,
		`brood.json5:1:24: surface: not used`,
		`brood.json5:2:67: agents.defaults.subagents.maxConcurrnet: not used; did you mean "maxConcurrent"?`,
		`brood.json5:3:25: tools.deny: set more than once; only this one counts`,
		`brood.json5:3:60: tools.web.search.provider: ` +
			`web_search is off: it needs an apiKey, or BRAVE_API_KEY`,
	}, cfg.Warnings)
	assert.Empty(t, cfg.Notices)
}

func TestAFileFromOpenClawHearsOfOtherDefaults(t *testing.T) {
	notices := strings.Join(configtest.Parse(t, `{meta: {}, session: {dmScope: "main"}}`).Notices, "\n")
	assert.Contains(t, notices, "maxSpawnDepth is not set, and brood's default is 1")
	assert.NotContains(t, notices, "dmScope")
}

func TestIncludesMergeInOrder(t *testing.T) {
	cfg := load(t, files{
		"brood.json5":   `{agents: {$include: ["parts/a.json5", "parts/b.json5"], defaults: {maxConcurrent: 3}}}`,
		"parts/a.json5": `{list: [{id: "a"}], defaults: {maxConcurrent: 1, subagents: {maxConcurrent: 2}}}`,
		"parts/b.json5": `{list: {$include: "c.json5"}}`,
		"parts/c.json5": `[{id: "c", nmae: 1}]`,
	})
	assert.Equal(t, []string{"a", "c"}, cfg.AgentIDs())
	assert.Equal(t, config.Lanes{Main: 3, Subagent: 2, Cron: 1}, cfg.Lanes)
	assert.Contains(t, warnings(cfg), `parts/c.json5:1:18: agents.list[1].nmae: not used; did you mean "name"?`)
	assert.Len(t, cfg.Files(), 4)
}

func TestBadIncludesAreRefused(t *testing.T) {
	outside := write(t, files{"brood.json5": `{}`})
	deep, wide := files{}, files{"9": `{}`}
	for i := range 12 {
		deep[fmt.Sprint(i)] = fmt.Sprintf(`{$include: "%d"}`, i+1)
	}
	for i := range 9 {
		wide[fmt.Sprint(i)] = `{$include: [` + strings.Repeat(fmt.Sprintf(`"%d",`, i+1), 20) + `]}`
	}
	for want, all := range map[string]files{
		"includes itself":  {"0": `{a: {$include: "brood.json5"}}`},
		"no such file":     {},
		"is outside":       {"0": `{$include: "` + outside + `"}`},
		"more than 10":     deep,
		"more than 16 MiB": wide,
		"hold an object":   {"0": `{$include: "1", a: 1}`, "1": `[]`},
	} {
		all["brood.json5"] = `{$include: "0"}`
		_, err := config.Load(write(t, all))
		assert.ErrorContains(t, err, want)
	}
}

func TestVariablesComeFromTheProcessThenDotenvThenTheFile(t *testing.T) {
	t.Setenv("A", "process")
	cfg := load(t, files{
		".env": "\ufeffA=dotenv\r\n# note\r\nexport B=\"dotenv\"\r\n",
		"brood.json5": `{env: {vars: {B: "file", C: "file"}, D: "flat"},
			agents: {entries: {a: {name: "${A} ${B} ${C} ${D} $${A} ${UNSET} ${lower}"}}}}`,
	})
	assert.Equal(t, "process dotenv file flat ${A} ${UNSET} ${lower}", cfg.DefaultAgent.Name)
	assert.Contains(t, warnings(cfg), "agents.entries.a.name: the variable UNSET is not set")
	assert.Empty(t, os.Getenv("B"))
}

func TestSecretsAreResolvedAndNeverPrinted(t *testing.T) {
	t.Setenv("T", "from-the-env")
	for token, want := range map[string]config.Secret{
		`"as-written"`: "as-written", `"${T}"`: "from-the-env", `"$T"`: "from-the-env", `"${UNSET}"`: "",
		`{source: "env", provider: "default", id: "T"}`:    "from-the-env",
		`{source: "file", provider: "all", id: "/a/b~1c"}`: "from-json",
		`{source: "file", provider: "one", id: "value"}`:   "from-a-file",
		`{source: "file", provider: "all", id: "/x"}`:      "",
		`{source: "exec", provider: "vault", id: "x"}`:     "",
	} {
		cfg := load(t, files{"all.json": `{"a": {"b/c": "from-json"}}`, "one": "from-a-file\r\n", "brood.json5": `{
			secrets: {providers: {
				all: {source: "file", path: "all.json"}, one: {source: "file", path: "one", mode: "singleValue"}}},
			channels: {unknown: {botToken: "of-an-unused-key"}}, gateway: {auth: {token: ` + token + `}}}`})
		assert.Equal(t, string(want), string(cfg.Gateway.Token), token)
		assert.Contains(t, cfg.Secrets(), config.Secret("of-an-unused-key"))
		if want == "" {
			assert.Contains(t, warnings(cfg), "gateway.auth.token: ")
		} else {
			assert.Contains(t, cfg.Secrets(), want)
			assert.NotContains(t, fmt.Sprintf("%+v %v", cfg.Gateway, cfg.Warnings), string(want))
		}
	}
}

func TestSearchUsesTheServiceThatIsSetUp(t *testing.T) {
	for text, want := range map[string]config.SearchProvider{
		``: config.ModelSearch,
		`tools: {web: {search: {provider: "DuckDuckGo"}}}`:                                         config.DuckDuckGo,
		`tools: {web: {search: {provider: "tavily", apiKey: "k"}}}`:                                "",
		`tools: {web: {search: {provider: "searxng"}}}`:                                            "",
		`env: {BRAVE_API_KEY: "k"}`:                                                                config.Brave,
		`tools: {web: {search: {apiKey: "k", enabled: false}}}`:                                    "",
		`plugins: {entries: {searxng: {config: {webSearch: {baseUrl: "http://search.invalid"}}}}}`: config.SearXNG,
	} {
		assert.Equal(t, want, configtest.Parse(t, "{"+text+"}").Web.Search.Provider, text)
	}
}

func TestOpenClawFilesLoad(t *testing.T) {
	paths, err := filepath.Glob(configtest.Shared(t, "configs/*"))
	require.NoError(t, err)
	for _, path := range paths {
		_, err := config.Load(path)
		assert.NoError(t, err)
	}
}

func TestAVariableMayBeWrittenAsANumberOrABoolean(t *testing.T) {
	cfg := configtest.Parse(t, `{mcp: {servers: {a: {command: "a", env: {PORT: 3000, DEBUG: false}}}}}`)
	assert.Equal(t, map[string]config.Secret{"PORT": "3000", "DEBUG": "false"}, cfg.MCP[0].Env)
}
