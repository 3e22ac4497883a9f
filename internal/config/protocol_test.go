package config_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/configtest"
)

func modelAt(t *testing.T, provider, settings string) *config.Model {
	cfg := configtest.Parse(t, `{models: {providers: {`+provider+`: {`+settings+`}}}}`)
	return model(t, cfg, "main", provider+"/m")
}

func TestWhereCallsGo(t *testing.T) {
	const azure = "https://r.openai.azure.com/openai"
	for _, tc := range []struct{ provider, settings, want string }{
		{"openai", ``, "https://api.openai.com/v1/responses"},
		{"openai", `baseUrl: "https://eu.api.openai.com/v1"`, "https://eu.api.openai.com/v1/responses"},
		{"openai", `api: "openai-completions"`, "https://api.openai.com/v1/chat/completions"},
		{"openai", `baseUrl: "https://proxy.invalid/v1"`, "https://proxy.invalid/v1/chat/completions"},
		{"own", `baseUrl: "http://box/v1", api: "openai-responses"`, "http://box/v1/responses"},
		{"ollama", `baseUrl: "http://box:11434/v1"`, "http://box:11434/api/chat"},
		{"ollama", `baseUrl: "http://box/v1", api: "openai-completions"`, "http://box/v1/chat/completions"},
		{"azure", `baseUrl: "` + azure + `/v1/", api: "azure-openai-responses"`, azure + "/v1/responses"},
		{"azure", `baseUrl: "` + azure + `/responses?api-version=1"`, azure + "/responses?api-version=1"},
		{
			"azure", `baseUrl: "` + azure + `/deployments/d/?api-version=1"`,
			azure + "/deployments/d/chat/completions?api-version=1",
		},
	} {
		m := modelAt(t, tc.provider, tc.settings)
		assert.Equal(t, tc.want, m.URL(m.API.Path()), tc.settings)
	}
}

func TestBedrockTakesItsKeyAsABearerToken(t *testing.T) {
	const settings = `baseUrl: "https://bedrock-mantle.us-east-1.api.aws/anthropic", api: "anthropic-messages"`
	assert.True(t, modelAt(t, "bedrock", settings).BearerAuth)
	assert.False(t, modelAt(t, "anthropic", "").BearerAuth)
}

func TestHowLongAServerMayBeSilent(t *testing.T) {
	const patience = 6 * time.Hour
	for settings, want := range map[string][]time.Duration{
		`baseUrl: "https://api.example.com"`:                          {2 * time.Minute, 0},
		`baseUrl: "https://api.example.com", api: "openai-responses"`: {10 * time.Minute, 0},
		`baseUrl: "http://127.0.0.1:8080"`:                            {2 * time.Minute, patience},
		`baseUrl: "http://192.168.1.9:8080"`:                          {2 * time.Minute, patience},
		`baseUrl: "http://host.docker.internal"`:                      {2 * time.Minute, patience},
		`baseUrl: "http://gpu:11434", api: "ollama"`:                  {10 * time.Minute, patience},
		`baseUrl: "http://127.0.0.1:8080", timeoutSeconds: 9`:         {9 * time.Second, 0},
	} {
		m := modelAt(t, "own", settings)
		assert.Equal(t, want, []time.Duration{m.StallTimeout, m.QueueTimeout}, settings)
	}
}

func TestOllamaIsNotAskedForAHugeWindowUnlessTheConfigSaysSo(t *testing.T) {
	m := modelAt(t, "ollama", "")
	assert.Equal(t, []int{32_768, 32_768, 8192}, []int{m.ContextWindow, m.OllamaWindow, m.MaxTokens})
	assert.Equal(t, 131_072, modelAt(t, "ollama", `models: [{id: "m", contextWindow: 131072}]`).ContextWindow)
}
