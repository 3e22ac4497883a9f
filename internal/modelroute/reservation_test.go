package modelroute_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/modelroute"
)

func TestAReservationCoversTheTierAndTheLongCache(t *testing.T) {
	cfg := configtest.Parse(t, `{agents: {defaults: {params: {cacheRetention: "long"}}}}`)
	model, err := cfg.Model(cfg.DefaultAgent, "anthropic/claude-haiku-5-5")
	require.NoError(t, err)
	for _, input := range []int{100_000, 100_001} {
		dearest := &broodv1.Usage{CacheWriteTokens: int64(input), OutputTokens: 500}
		model.Charge(dearest)
		assert.InDelta(t, dearest.GetCostUsd(), modelroute.Reservation(model, input, 500).GetUsd(), 1e-12)
	}
}
