package config_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/catalog"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/config/reload"
	"github.com/brood-agents/brood/internal/record"
)

// charge prices a call of 1,000 tokens in and 1,000 out.
func charge(m *config.Model) *broodv1.Usage {
	usage := &broodv1.Usage{InputTokens: 1000, OutputTokens: 1000}
	m.Charge(usage)
	return usage
}

func TestOneKeyGivesACurrentPricedModelThatReasons(t *testing.T) {
	for variable, want := range map[string]string{
		"ANTHROPIC_API_KEY": "anthropic/claude-sonnet-5-6",
		"OPENAI_API_KEY":    "openai/gpt-6.2-sol",
	} {
		t.Run(variable, func(t *testing.T) {
			t.Setenv("ANTHROPIC_API_KEY", "")
			t.Setenv("OPENAI_API_KEY", "")
			t.Setenv(variable, "a-key")
			cfg := configtest.Parse(t, `{}`)
			m := model(t, cfg, "main", "")
			assert.Equal(t, want, m.Ref())
			assert.True(t, m.Reasoning)
			assert.True(t, m.Images)
			assert.Equal(t, 128_000, m.OutputLimit)
			assert.InDelta(t, 0.012, charge(m).GetCostUsd(), 1e-12)
			assert.Zero(t, charge(m).GetEstimatedCostUsd())
			assert.Empty(t, cfg.Warnings)
		})
	}
}

func TestATierHoldsForTheWholeCallByItsWholeInput(t *testing.T) {
	cfg := configtest.Parse(t, `{agents: {defaults: {params: {cacheRetention: "long"}}}}`)
	haiku := model(t, cfg, "main", "anthropic/claude-haiku-5-5")
	at := &broodv1.Usage{InputTokens: 10_000, CacheReadTokens: 80_000, CacheWriteTokens: 10_000, OutputTokens: 1000}
	haiku.Charge(at)
	assert.InDelta(t, 0.001+0.0008+0.002+0.0005, at.GetCostUsd(), 1e-12)
	above := &broodv1.Usage{InputTokens: 10_000, CacheReadTokens: 90_000, CacheWriteTokens: 10_000, OutputTokens: 1000}
	haiku.Charge(above)
	assert.InDelta(t, 0.005+0.0045+0.01+0.0025, above.GetCostUsd(), 1e-12)
}

func TestWhereAPriceComesFrom(t *testing.T) {
	cfg := configtest.Parse(t, `{models: {providers: {
		anthropic: {models: [{id: "claude-opus-5-6", cost: {input: 1, output: 1}},
			{id: "claude-opus-5-5", cost: "free"}]},
		moonshot: {models: [{id: "kimi-k2.5", cost: {input: 0, output: 0, cacheRead: 0, cacheWrite: 0}}]},
		azure: {baseUrl: "https://own.invalid"},
		proxy: {baseUrl: "https://own.invalid", models: [{id: "zero", cost: {input: 0, output: 0}}]}}}}`)
	for ref, want := range map[string]struct {
		source string
		usd    float64
	}{
		"anthropic/claude-opus-5-6":   {"config", 0.002},
		"anthropic/claude-opus-5-5":   {"config", 0},
		"anthropic/claude-opus-5":     {"catalog", 0.030},
		"azure/gpt-5.5":               {"catalog", 0.035},
		"anthropic/claude-opus-9":     {"assumed", 0.030},
		"anthropic/claude-nova-1":     {"assumed", 0.060},
		"anthropic/unheard-of":        {"assumed", 0.060},
		"moonshot/kimi-k2.5":          {"assumed", 0.0036},
		"proxy/zero":                  {"config", 0},
		"proxy/claude-opus-5-6":       {"unknown", 0},
		"ollama/qwen3:8b":             {"default", 0},
		"vllm/gpt-5.5":                {"default", 0},
		"openrouter/maker/thing:free": {"default", 0},
	} {
		assert.Equal(t, want.source, record.Word(cfg.DescribeModel(ref).GetPriceSource().GetKind()), ref)
		usage := charge(model(t, cfg, "main", ref))
		assert.InDelta(t, want.usd, usage.GetCostUsd(), 1e-12, ref)
		assert.Equal(t, want.source == "assumed", usage.GetEstimatedCostUsd() > 0, ref)
		assert.Equal(t, want.source == "unknown", usage.GetUnpricedCalls() == 1, ref)
	}
}

func TestAnUnlistedModelTakesTheAbilitiesOfItsFamily(t *testing.T) {
	cfg := configtest.Parse(t, `{models: {providers: {proxy: {baseUrl: "https://own.invalid",
		models: [{id: "claude-opus-8", contextWindow: 5000, reasoning: false, input: ["text"]}]}}}}`)
	for ref, want := range map[string][]any{
		"anthropic/claude-opus-9":          {1_000_000, true, true},
		"openai/gpt-7-sol":                 {1_050_000, true, true},
		"proxy/anthropic/claude-haiku-9":   {1_000_000, true, true},
		"proxy/claude-haiku-4-5":           {200_000, true, true},
		"proxy/claude-opus-8":              {5000, false, false},
		"proxy/qwen3.8-max":                {200_000, false, false},
		"lmstudio/claude-opus-9-distilled": {200_000, false, false},
	} {
		m := model(t, cfg, "main", ref)
		assert.Equal(t, want, []any{m.ContextWindow, m.Reasoning, m.Images}, ref)
	}
}

func TestADoubtfulPriceIsWarnedOf(t *testing.T) {
	for _, tc := range []struct{ provider, address, id, cost, want string }{
		{"moonshot", "http://127.0.0.1:9", "kimi-k2.5", "{input: 0}", "has a cost of zero, but moonshot charges"},
		{"moonshot", "http://127.0.0.1:9", "kimi-k2.5", `"free"`, ""},
		{"moonshot", "http://127.0.0.1:9", "kimi-k9", "null", "kimi-k9 has no listed price, so its cost is estimated"},
		{"own", "https://own.invalid", "m", "{input: 0}", "own/m has a cost of zero, so dollar budgets do not"},
		{"own", "http://127.0.0.1:9", "gpt-6-sol", "{input: 0}", "own/gpt-6-sol has a cost of zero"},
		{"own", "http://127.0.0.1:9", "m", "{input: 0}", ""},
		{"own", "http://127.0.0.1:9", "m", "null", "own/m has no known price"},
		{"ollama", "http://own.invalid", "m", "{input: 0}", ""},
	} {
		cfg := configtest.Parse(t, `{models: {providers: {`+tc.provider+`: {baseUrl: "`+tc.address+`", apiKey: "a-key",
			models: [{id: "`+tc.id+`", cost: `+tc.cost+`}]}}}}`)
		if tc.want == "" {
			assert.Empty(t, cfg.Warnings, tc)
		} else {
			assert.Contains(t, warnings(cfg), tc.want)
		}
	}
}

func TestOpenRoutersOwnModelsKeepItsNameInTheirID(t *testing.T) {
	cfg := configtest.Parse(t, `{models: {providers: {
		openrouter: {models: [{id: "openrouter/house", contextWindow: 7}]}}}}`)
	for ref, want := range map[string]string{
		"openrouter/auto":                      "openrouter/auto",
		"openrouter/openrouter/auto":           "openrouter/auto",
		"openrouter/anthropic/claude-opus-5.6": "anthropic/claude-opus-5.6",
	} {
		m := model(t, cfg, "main", ref)
		assert.Equal(t, want, m.RequestID())
		assert.Equal(t, ref, m.Ref())
		assert.Less(t, m.Price.Of(&broodv1.Usage{InputTokens: 100_000, OutputTokens: 16_384}), 5.0,
			"an ordinary budget can reserve a long call")
	}
	assert.Equal(t, 7, model(t, cfg, "main", "openrouter/house").ContextWindow)
}

func TestARefreshChangesWhatTheConfigLeavesOpen(t *testing.T) {
	source := reload.Static(configtest.Parse(t, `{models: {providers: {
		openai: {models: [{id: "b", cost: {input: 1}}]}}}}`))
	before := source.Current()
	assert.Positive(t, charge(model(t, before, "main", "openai/a")).GetEstimatedCostUsd())
	const entry = `{"limit": {"context": 9000}, "tool_call": false, "cost": {"input": 7, "output": 0}}`
	listing, _, err := catalog.Parse([]byte(`{"openai": {"models": {"a": ` + entry + `, "b": ` + entry + `}}}`))
	require.NoError(t, err)
	source.UseCatalog(catalog.Refreshed(listing, time.Now()))

	a, b := model(t, source.Current(), "main", "openai/a"), model(t, source.Current(), "main", "openai/b")
	assert.Equal(t, []any{7.0, 9000, true}, []any{a.Price.Input, a.ContextWindow, a.NoTools})
	assert.Equal(t, []any{1.0, 9000}, []any{b.Price.Input, b.ContextWindow})
	assert.Positive(t, charge(model(t, before, "main", "openai/a")).GetEstimatedCostUsd(), "work keeps its config")
}
