package config_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/config/models"
	"github.com/brood-agents/brood/internal/refusal"
)

func model(t *testing.T, cfg *config.Config, agent, ref string) *config.Model {
	t.Helper()
	m, err := cfg.Model(cfg.Agent(agent), ref)
	require.NoError(t, err)
	return m
}

func TestKnownProvidersNeedNoConfig(t *testing.T) {
	cfg := configtest.Parse(t, `{}`)
	for ref, want := range map[string]string{
		"Anthropic/claude-sonnet-4-5":            "https://api.anthropic.com",
		"claude-opus-4-6":                        "https://api.anthropic.com",
		"google/gemini-3.5-flash":                "https://generativelanguage.googleapis.com/v1beta/openai",
		"openrouter/anthropic/claude-sonnet-4.6": "https://openrouter.ai/api/v1",
		"moonshot/kimi-k2.5":                     "https://api.moonshot.ai/v1",
		"z.ai/glm-5.1":                           "https://api.z.ai/api/paas/v4",
		"xai/grok-4.5":                           "https://api.x.ai/v1",
		"minimax/MiniMax-M3":                     "https://api.minimax.io/anthropic",
		"ollama/qwen3:8b":                        "http://127.0.0.1:11434",
	} {
		m := model(t, cfg, "main", ref)
		assert.Equal(t, want, m.BaseURL)
		assert.True(t, m.Priced, ref)
		assert.Same(t, m, model(t, cfg, "main", ref))
	}
	sonnet := model(t, cfg, "main", "anthropic/claude-sonnet-4-5")
	assert.Equal(t, config.Price{Input: 3, Output: 15, CacheRead: 0.3, CacheWrite: 3.75}, sonnet.Price)
	assert.Equal(t, config.AnthropicMessages, sonnet.API)
	assert.Equal(t, 16_384, sonnet.MaxTokens)
	assert.Equal(t, 2*time.Minute, sonnet.StallTimeout)
	gpt := model(t, cfg, "main", "openai/gpt-5.5")
	assert.Equal(t, config.Price{Input: 5, Output: 30, CacheRead: 0.5, CacheWrite: 5}, gpt.Price)
	assert.Equal(t, "anthropic/claude-haiku-5-5", models.SmallModel("anthropic"))
	for _, ref := range []string{"", "nowhere/x", "openai/", "fast"} {
		_, err := cfg.Model(cfg.DefaultAgent, ref)
		assert.Equal(t, refusal.Invalid, refusal.Reason(err), ref)
	}
}

func TestAliasesParamsAndFallbacks(t *testing.T) {
	cfg := configtest.Parse(t, `{
		models: {providers: {
			own: {baseUrl: "http://own.invalid/v1/", api: "anthropic-messages", timeoutSeconds: 9,
				headers: {"X-Team": "platform-team"},
				models: [{id: "small", contextWindow: 8000, compat: {supportsTools: false}},
					{id: "big", maxTokens: 30000, cost: {input: 1, output: 2}}]},
			aws: {baseUrl: "https://aws.invalid", api: "bedrock-converse-stream"}}},
		agents: {
			defaults: {model: {primary: "Big", fallbacks: ["own/small", "own/big", "aws/x"]}, params: {temperature: 1},
				models: {"own/big": {alias: "big", params: {temperature: 0}}}},
			entries: {a: {}, b: {model: "own/small", params: {maxTokens: 50000}, modelPolicy: {allow: ["own/*"]}}}}}`)
	assert.Equal(t, []string{"own/big", "own/small", "aws/x"}, cfg.Agent("a").Models)
	assert.Equal(t, []string{"own/small"}, cfg.Agent("b").Models)
	big, small := model(t, cfg, "a", "BIG"), model(t, cfg, "a", "own/small")
	assert.Equal(t, "http://own.invalid", big.BaseURL)
	assert.Equal(t, 9*time.Second, big.StallTimeout)
	assert.Equal(t, []float64{0, 1}, []float64{*big.Temperature, *small.Temperature})
	assert.Equal(t, []int{16_384, 2000}, []int{big.MaxTokens, small.MaxTokens})
	assert.Equal(t, 30_000, model(t, cfg, "b", "big").MaxTokens)
	assert.Equal(t, []int{30_000, 8000}, []int{big.OutputLimit, small.OutputLimit})
	assert.True(t, small.NoTools)
	assert.False(t, big.NoTools)
	assert.Equal(t, config.Price{Input: 1, Output: 2, CacheRead: 1, CacheWrite: 1}, big.Price,
		"an unpriced cache is not free")
	assert.Equal(t, config.Secret("platform-team"), big.Headers["X-Team"])
	assert.Empty(t, cfg.Secrets())
	assert.Contains(t, warnings(cfg), "own/small has no known price")
	assert.Contains(t, warnings(cfg), `the api "bedrock-converse-stream", which brood does not speak`)
	_, err := cfg.Model(cfg.Agent("b"), "openai/gpt-5.5")
	assert.Equal(t, refusal.Forbidden, refusal.Reason(err))
}

func keys(cfg *config.Config, agent, provider string) []string {
	var keys []string
	for _, credential := range cfg.Credentials(cfg.Agent(agent), provider) {
		keys = append(keys, string(credential.Key))
	}
	return keys
}

func TestCredentialsRotateInOrderAndStayWithTheirAgent(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "variable")
	cfg := load(t, files{
		"agents/a/agent/auth-profiles.json": `{"version": 1, "profiles": {
			"openai:mine": {"type": "api_key", "provider": "openai", "key": "only-for-a"},
			"openai:login": {"type": "oauth", "provider": "openai", "access": "x"}}}`,
		"brood.json5": `{agents: {entries: {a: {}, b: {}}}, models: {providers: {openai: {apiKey: "apiKey"}}},
			auth: {order: {openai: ["two", "one"]}, profiles: {
				one: {provider: "openai", key: "1"}, two: {provider: "openai", key: "2"},
				unlisted: {provider: "openai", key: "3"}}}}`,
	})
	assert.Equal(t, []string{"only-for-a", "2", "1", "apiKey", "variable"}, keys(cfg, "a", "openai"))
	assert.Equal(t, []string{"2", "1", "apiKey", "variable"}, keys(cfg, "b", "openai"))
	assert.Equal(t, cfg.Credentials(cfg.Agent("a"), "openai")[1:], cfg.Credentials(cfg.Agent("b"), "openai"))
	assert.Contains(t, cfg.Secrets(), config.Secret("only-for-a"))
	assert.Contains(t, warnings(cfg), "cannot sign in with oauth")
}

func TestWhichProvidersNeedAKey(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "the-vendors")
	cfg := configtest.Parse(t, `{agents: {defaults: {model: "xai/grok-4.5"}}, models: {providers: {
		open: {baseUrl: "http://a.invalid"}, closed: {baseUrl: "http://b.invalid", apiKey: "${UNSET}"},
		openai: {baseUrl: "http://proxy.invalid", apiKey: "the-proxys"}}}}`)
	for provider, want := range map[string][]string{
		"ollama": {""}, "open": {""}, "closed": nil, "xai": nil, "nowhere": nil, "openai": {"the-proxys"},
	} {
		assert.Equal(t, want, keys(cfg, "main", provider), provider)
	}
	assert.Contains(t, warnings(cfg), "there is no key for xai: set XAI_API_KEY")
}
