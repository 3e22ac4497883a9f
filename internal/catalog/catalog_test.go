package catalog_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/catalog"
)

func TestTheSnapshotPassesTheChecksOfARefresh(t *testing.T) {
	data, err := json.Marshal(catalog.Snapshot())
	require.NoError(t, err)
	listing, faults, err := catalog.Parse(data)
	require.NoError(t, err)
	assert.Empty(t, faults)
	assert.Equal(t, catalog.Snapshot(), listing)
}

func TestCurrentModelsAreListedWithAPrice(t *testing.T) {
	for provider, ids := range map[string]string{
		// All that @anthropic-ai/sdk 1.25.0 names.
		"anthropic": `claude-opus-5-6 claude-sonnet-5-6 claude-fable-5-2 claude-mythos-5-2 claude-haiku-5-5
			claude-sonnet-5-5 claude-fable-5-1 claude-opus-5-5 claude-mythos-5-1 claude-sonnet-5 claude-fable-5
			claude-mythos-5 claude-opus-5 claude-opus-4-8 claude-opus-4-7 claude-opus-4-6 claude-sonnet-4-6
			claude-haiku-4-5 claude-haiku-4-5-20251001 claude-opus-4-5 claude-opus-4-5-20251101`,
		"openai": `gpt-6-astra gpt-6.2-astra gpt-6.3-astra gpt-6-sol gpt-6.1-sol gpt-6.2-sol gpt-6.1-terra gpt-6-luna
			GPT-5.5-2026-04-23`,
		"google":  "gemini-4-argon gemini-4-carbon gemini-4-hydrogen gemini-4-neon",
		"mistral": "mistral-large-4 mistral-5-flash mistral-medium-latest",
	} {
		for id := range strings.FieldsSeq(ids) {
			model := catalog.BuiltIn().Find(provider, id)
			require.NotNil(t, model, id)
			require.NotNil(t, model.Cost, id)
			assert.Positive(t, model.Cost.Price.Output, id)
			assert.True(t, model.Reasoning, id)
		}
	}
	assert.Equal(t, "claude-3-opus-20240229", catalog.BuiltIn().Find("anthropic", "claude-3-opus").ID)
	assert.Nil(t, catalog.BuiltIn().Find("anthropic", "claude-opus"))
	assert.Nil(t, catalog.BuiltIn().Find("nowhere", "claude-opus-5-6"))
}

func refreshed(t *testing.T, at time.Time, provider, models string) *catalog.Catalog {
	t.Helper()
	listing, faults, err := catalog.Parse(fmt.Appendf(nil, `{%q: {"name": "P", "models": {%s}}}`, provider, models))
	require.NoError(t, err)
	require.Empty(t, faults)
	return catalog.Refreshed(listing, at)
}

var future = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)

func TestAnEntryIsReadAsModelsDevWritesIt(t *testing.T) {
	c := refreshed(t, future, "openai", `
		"new": {"id": "new", "reasoning": true, "tool_call": true,
			"limit": {"context": 400, "input": 300.0, "output": 100},
			"modalities": {"input": ["text", "image", "pdf"], "output": ["text"]},
			"cost": {"input": 1, "output": 2, "cache_read": 0.1, "context_over_200k": {"input": 9, "output": 9},
				"tiers": [{"input": 5, "output": 6, "tier": {"type": "context", "size": 250}},
					{"input": 3, "output": 4, "cache_write": 3.75, "tier": {"type": "context", "size": 150}}]}},
		"old": {"tool_call": false, "limit": {"context": 400},
			"cost": {"input": 1, "output": 2, "context_over_200k": {"input": 2, "output": 3}}},
		"painter": {"limit": {"context": 0}, "modalities": {"output": ["image"]}}`)
	assert.Equal(t, &catalog.Model{
		ID: "new", ContextWindow: 300, MaxOutput: 100, Reasoning: true, Images: true, AsOf: future,
		Cost: &catalog.Cost{
			Price: catalog.Price{Input: 1, Output: 2, CacheRead: 0.1, CacheWrite: 1},
			Tiers: []catalog.Tier{
				{Above: 150, Price: catalog.Price{Input: 3, Output: 4, CacheRead: 3, CacheWrite: 3.75}},
				{Above: 250, Price: catalog.Price{Input: 5, Output: 6, CacheRead: 5, CacheWrite: 5}},
			},
		},
	}, c.Find("openai", "new"))
	assert.True(t, c.Find("openai", "old").NoTools)
	assert.Equal(t, 200_000, c.Find("openai", "old").Cost.Tiers[0].Above)
	assert.Nil(t, c.Find("openai", "painter"))
}

func TestTheNewerPriceCounts(t *testing.T) {
	const models = `"claude-opus-5-6": {"limit": {"context": 9}, "cost": {"input": 77, "output": 77}},
		"claude-sonnet-5-6": {"limit": {"context": 9}},
		"extra": {"limit": {"context": 9}}`
	builtIn := func(id string) *catalog.Model { return catalog.BuiltIn().Find("anthropic", id) }

	later := refreshed(t, future, "anthropic", models)
	assert.Equal(t, 77.0, later.Find("anthropic", "claude-opus-5-6").Cost.Price.Input)
	assert.Equal(t, builtIn("claude-sonnet-5-6"), later.Find("anthropic", "claude-sonnet-5-6"), "a price is not lost")
	assert.Equal(t, builtIn("claude-haiku-5-5"), later.Find("anthropic", "claude-haiku-5-5"))

	earlier := refreshed(t, time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), "anthropic", models)
	assert.Equal(t, builtIn("claude-opus-5-6"), earlier.Find("anthropic", "claude-opus-5-6"))
	assert.NotNil(t, earlier.Find("anthropic", "extra"))
}

func TestABadEntryIsLeftOutAndNamed(t *testing.T) {
	const window = `"limit": {"context": 9}, `
	for entry, want := range map[string]string{
		window + `"cost": {"input": -1, "output": 1}`:                    "cost needs input and output",
		window + `"cost": {"input": 1e9, "output": 1}`:                   "every price from 0 to 100000",
		window + `"cost": {}`:                                            "cost needs input and output",
		window + `"cost": {"input": "1", "output": 1}`:                   "unexpected string at cost.input",
		window + `"cost": {"input": 1, "output": 1, "tiers": [{}]}`:      "a tier needs a tier.size",
		window + `"cost": {"input": 1, "output": 1, "cache_read": -0.1}`: "every price from 0",
		`"limit": {"context": 0}`:                                        "limit.context must be from 1",
	} {
		text := `{"openai": {"models": {"good": {"limit": {"context": 9}}, "bad": {` + entry + `}}}}`
		listing, faults, err := catalog.Parse([]byte(text))
		require.NoError(t, err)
		assert.Equal(t, 1, listing.Count(), entry)
		require.Len(t, faults, 1, entry)
		assert.Contains(t, faults[0], `openai "bad": `)
		assert.Contains(t, faults[0], want)
	}
}

func TestWhatIsNoListingIsRefused(t *testing.T) {
	for body, want := range map[string]string{
		"":                                      "unexpected end of JSON input",
		"<html>":                                "at byte 1",
		"[]":                                    "unexpected array",
		`{"nowhere": {"models": {"m": {}}}}`:    "no model of a provider that brood knows",
		`{"openai": {"models": {"m": {}}}}`:     `no usable model: openai "m"`,
		strings.Repeat(" ", catalog.MaxBytes+9): "more than 32 MiB",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, body)
		}))
		_, _, err := catalog.Read(t.Context(), server.URL)
		server.Close()
		assert.ErrorContains(t, err, want)
	}
	server := httptest.NewServer(http.NotFoundHandler())
	_, _, err := catalog.Read(t.Context(), server.URL)
	assert.ErrorContains(t, err, "404")
	server.Close()
	_, _, err = catalog.Read(t.Context(), server.URL+"/?token=hidden")
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "hidden")
}

func TestAFamilyIsTheModelsThatShareTheMostWords(t *testing.T) {
	entry := func(id string, price int, more string) string {
		return fmt.Sprintf(`%q: {"limit": {"context": 9}, "cost": {"input": %d, "output": %[2]d}%s}`, id, price, more)
	}
	c := refreshed(t, future, "groq", strings.Join([]string{
		entry("maker/zeta-big-1-20250101", 900, `, "status": "deprecated"`),
		entry("maker/zeta-big-2", 50, ""),
		entry("maker/zeta-big-2.10", 40, ""),
		entry("maker/zeta-big-2.10-fast", 45, ""),
		entry("maker/zeta-huge-1", 70, ""),
		entry("maker/zeta-embedder-9", 999, `, "tool_call": false`),
	}, ","))
	for id, want := range map[string][2]string{
		"zeta-big-3":             {"maker/zeta-big-2.10", "maker/zeta-big-2"},
		"us.maker.Zeta-Big-2.9":  {"maker/zeta-big-2", "maker/zeta-big-2"},
		"other/zeta-big-latest":  {"maker/zeta-big-2.10", "maker/zeta-big-2"},
		"maker/zeta-big-3-fast":  {"maker/zeta-big-2.10-fast", "maker/zeta-big-2.10-fast"},
		"maker/zeta-unheardof-9": {"maker/zeta-big-2.10", "maker/zeta-huge-1"},
	} {
		family := c.Family("groq", id)
		assert.Equal(t, want, [2]string{family.Nearest.ID, family.Dearest.ID}, id)
	}
	assert.Zero(t, c.Family("groq", "omega-1"))
	assert.Zero(t, c.Family("groq", "7"))
}

func TestOnlyClosedModelsHaveAMaker(t *testing.T) {
	for id, want := range map[string]string{
		"us.anthropic.claude-opus-5-v1:0": "anthropic", "openai/gpt-7": "openai", "gemini-5": "google",
		"gpt-oss:20b": "", "Qwen3.5-Claude-Distilled": "", "gemma-4": "", "": "",
	} {
		assert.Equal(t, want, catalog.Maker(id), id)
	}
}
