package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/egress"
)

func TestAnAgentsNetworkReplacesTheGlobalOneAndItsLimitsMerge(t *testing.T) {
	assert.Equal(t, egress.Rules{Public: true}, configtest.Parse(t, `{}`).DefaultAgent.Exec.Network.Rules)
	cfg := configtest.Parse(t, `{tools: {exec: {network: "all", limits: {memoryMiB: 100, processes: 50}}},
		agents: {entries: {a: {}, b: {tools: {exec: {network: ["Git.Example:22"], limits: {processes: 9}}}}}}}`)
	assert.Equal(t, egress.Rules{All: true}, cfg.Agent("a").Exec.Network.Rules)
	own := cfg.Agent("b").Exec
	assert.Equal(t, egress.Rules{Hosts: []egress.Host{{Name: "git.example", Port: 22}}}, own.Network.Rules)
	assert.Equal(t, config.ExecLimits{MemoryMiB: 100, Processes: 9}, own.Limits)

	for _, value := range []string{`"pubic"`, `false`, `["none"]`, `["*.example.com"]`, `["https://example.com"]`} {
		assert.ErrorContains(t, parseAt(t, "tools.exec.network", value), "tools.exec.network", value)
	}
}

func TestTheProxyOfCommands(t *testing.T) {
	for _, name := range []string{"HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"} {
		t.Setenv(name, "")
	}
	assert.True(t, configtest.Parse(t, `{proxy: {enabled: true}}`).DefaultAgent.Exec.Network.None)
	t.Setenv("https_proxy", "http://usual.invalid")
	off := configtest.Parse(t, `{proxy: {enabled: false, proxyUrl: "http://own.invalid"}}`)
	assert.EqualValues(t, "http://usual.invalid", off.Proxy.HTTPS)
	const own = "http://me:password@own.invalid"
	on := configtest.Parse(t, `{proxy: {proxyUrl: "`+own+`"}}`)
	assert.Equal(t, config.Proxy{HTTP: own, HTTPS: own}, on.Proxy)
	assert.Contains(t, on.Secrets(), config.Secret(own))
}

func TestOnlyBroodsOwnAndNamedVariablesAreSecrets(t *testing.T) {
	for name, value := range map[string]string{
		"SORT_KEY": "created_at", "POSTGRES_PASSWORD": "postgres", "OPENAI_API_KEY": "of-a-provider",
		"BROOD_TOKEN": "of-the-api", "GITHUB_TOKEN": "passed-on", "DB_PASSWORD": "in-a-setting", "TARGET": "no-secret",
	} {
		t.Setenv(name, value)
	}
	secrets := configtest.Parse(t, `{tools: {exec: {passEnv: ["GITHUB_TOKEN", "TARGET"]}},
		mcp: {servers: {db: {command: "db", args: ["--password=${DB_PASSWORD}"]}}}}`).Secrets()
	assert.Subset(t, secrets, []config.Secret{"of-a-provider", "of-the-api", "passed-on", "in-a-setting"})
	for _, value := range []config.Secret{"created_at", "postgres", "no-secret"} {
		assert.NotContains(t, secrets, value)
	}
}
