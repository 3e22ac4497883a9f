package config_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/configtest"
)

func TestOpenClawsProviderIDsNeedOnlyTheirKey(t *testing.T) {
	for _, c := range []struct {
		provider, variable, url string
		priced                  bool
	}{
		{"nvidia", "NVIDIA_API_KEY", "https://integrate.api.nvidia.com/v1/chat/completions", false},
		{"modelstudio", "DASHSCOPE_API_KEY", "https://coding-intl.dashscope.aliyuncs.com/v1/chat/completions", false},
		{"meta", "MODEL_API_KEY", "https://api.meta.ai/v1/responses", false},
		{"ollama-cloud", "OLLAMA_API_KEY", "https://ollama.com/api/chat", false},
		{"minimax-cn", "MINIMAX_CODE_PLAN_KEY", "https://api.minimaxi.com/anthropic/v1/messages", true},
		{"vercel-ai-gateway", "AI_GATEWAY_API_KEY", "https://ai-gateway.vercel.sh/v1/messages", true},
		{"opencode", "OPENCODE_ZEN_API_KEY", "https://opencode.ai/zen/v1/chat/completions", true},
	} {
		keyless := configtest.Parse(t, `{}`)
		assert.Empty(t, keyless.Credentials(keyless.DefaultAgent, c.provider), c.provider)

		cfg := configtest.Parse(t, fmt.Sprintf(`{env: {%s: "key-of-the-provider"}}`, c.variable))
		model, err := cfg.Model(cfg.DefaultAgent, c.provider+"/some-model")
		require.NoError(t, err)
		assert.Equal(t, c.url, model.URL(model.API.Path()))
		assert.Equal(t, c.provider+"/some-model", model.Ref())
		assert.Equal(t, c.priced, model.Priced, c.provider)
		keys := cfg.Credentials(cfg.DefaultAgent, c.provider)
		require.Len(t, keys, 1, c.provider)
		assert.Contains(t, cfg.Secrets(), keys[0].Key)
	}
}

func TestAServerOfOnesOwnMayHaveOneOfOpenClawsIDs(t *testing.T) {
	cfg := configtest.Parse(t, `{models: {providers: {kimi: {baseUrl: "http://gpu.invalid/v1"}}}}`)
	model, err := cfg.Model(cfg.DefaultAgent, "kimi/mine")
	require.NoError(t, err)
	assert.Equal(t, config.OpenAICompletions, model.API)
	assert.False(t, model.Priced)
	assert.Equal(t, []config.Credential{{ID: "kimi"}}, cfg.Credentials(cfg.DefaultAgent, "kimi"))
}

func TestAProviderThatNeedsOAuthIsRefusedByName(t *testing.T) {
	for entry, isRefused := range map[string]bool{
		``: true,
		`"qwen-portal": {baseUrl: "https://portal.invalid/v1"}`:                       true,
		`"qwen-portal": {baseUrl: "https://portal.invalid/v1", apiKey: "qwen-oauth"}`: true,
		`"qwen-portal": {baseUrl: "https://proxy.invalid/v1", apiKey: "a-real-key"}`:  false,
		`"qwen-portal": {baseUrl: "http://127.0.0.1:9/v1"}`:                           false,
	} {
		cfg := configtest.Parse(t, `{models: {providers: {`+entry+`}}}`)
		_, err := cfg.Model(cfg.DefaultAgent, "qwen-portal/coder-model")
		if isRefused {
			assert.ErrorContains(t, err, `"qwen-portal" needs a sign-in by OAuth`, entry)
		} else {
			assert.NoError(t, err, entry)
		}
	}
}
