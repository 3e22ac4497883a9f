package model

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/internal/config"
)

func billing(t *testing.T, usage string) *rig {
	r := streaming(t, chat, sse(text("12345678"), stopped, `{"choices":[],"usage":{`+usage+`}}`))
	r.Model.Price = config.Price{Input: 1e3, Output: 1e4, CacheRead: 1e2}
	r.Model.Priced = true
	return r
}

func TestCostAndWhatOfItIsAnEstimate(t *testing.T) {
	const counted = `"prompt_tokens":100,"completion_tokens":10`
	for usage, want := range map[string]struct{ cost, estimated float64 }{
		counted: {0.2, 0},
		counted + `,"prompt_tokens_details":{"cached_tokens":80}`:                              {0.128, 0},
		counted + `,"cost":0.42`:                                                               {0.42, 0},
		counted + `,"cost":{"total_cost":0.42}`:                                                {0.42, 0},
		counted + `,"cost_in_usd_ticks":42000000`:                                              {0.0042, 0},
		counted + `,"cost":0.02,"is_byok":true,"cost_details":{"upstream_inference_cost":0.4}`: {0.42, 0},
		counted + `,"cost":0.42,"cost_details":{"upstream_inference_cost":0.42}`:               {0.42, 0},
		counted + `,"cost":0`:                                                                  {0.2, 0},
		counted + `,"cost":-1`:                                                                 {0.2, 0},
		counted + `,"cost":"lots"`:                                                             {0.2, 0},
		`"cost":0.42`:                                                                          {0.42, 0},
		`"prompt_tokens":100`:                                                                  {0.12, 0.02},
		``:                                                                                     {0.034, 0.034},
	} {
		got := billing(t, usage).ask().Message.GetUsage()
		assert.InDelta(t, want.cost, got.GetCostUsd(), 1e-9, usage)
		assert.InDelta(t, want.estimated, got.GetEstimatedCostUsd(), 1e-9, usage)
	}
}

func TestStatedCostPricesAModelWithNoPrice(t *testing.T) {
	for _, cost := range []string{"0.42", "0"} {
		r := billing(t, `"prompt_tokens":9,"cost":`+cost)
		r.Model.Provider = "openrouter"
		r.Model.Priced = false
		usage := r.ask().Message.GetUsage()
		assert.Equal(t, as[float64]([]byte(cost)), usage.GetCostUsd())
		assert.Zero(t, usage.GetUnpricedCalls())
	}
}

func TestUnreportedUsageIsAllAnEstimate(t *testing.T) {
	r := streaming(t, chat, sse(text("twelve bytes")))
	r.Model.Price = config.Price{Output: 1e6}
	unreported := r.fail().Unreported
	assert.Equal(t, []float64{3, 3}, []float64{unreported.GetCostUsd(), unreported.GetEstimatedCostUsd()})
}
