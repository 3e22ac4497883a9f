package record_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

func TestFormatCost(t *testing.T) {
	for want, usage := range map[string]*broodv1.Usage{
		"$0.0000":           nil,
		"<$0.0001":          {CostUsd: 0.00001},
		"$12.35":            {CostUsd: 12.349},
		"~$0.4200":          {CostUsd: 0.42, EstimatedCostUsd: 0.01},
		"unknown":           {UnpricedCalls: 2},
		"$0.4200 + unknown": {CostUsd: 0.42, UnpricedCalls: 1},
		"~$1.00 + unknown":  {CostUsd: 1, EstimatedCostUsd: 1, UnpricedCalls: 1},
	} {
		assert.Equal(t, want, record.FormatCost(usage))
	}
}
