package record

import (
	"fmt"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// Priced is anything that has a cost, such as a Usage.
type Priced interface {
	GetCostUsd() float64
	GetEstimatedCostUsd() float64
	GetUnpricedCalls() int32
}

// FormatCost gives "$0.4200", with "~" before it if any part is an estimate. Calls
// that had no price make it "unknown", or "$0.4200 + unknown" if others had one.
func FormatCost(cost Priced) string {
	usd := cost.GetCostUsd()
	text := fmt.Sprintf("$%.2f", usd)
	switch {
	case usd == 0 && cost.GetUnpricedCalls() > 0:
		return "unknown"
	case usd > 0 && usd < 0.00005:
		text = "<$0.0001"
	case usd < 1:
		text = fmt.Sprintf("$%.4f", usd)
	}
	if cost.GetEstimatedCostUsd() > 0 {
		text = "~" + text
	}
	if cost.GetUnpricedCalls() > 0 {
		text += " + unknown"
	}
	return text
}

// CostFields gives a cost in a tool's JSON result, under the API's names. Embed it.
type CostFields struct {
	CostUSD          float64 `json:"costUsd"`
	EstimatedCostUSD float64 `json:"estimatedCostUsd,omitempty"`
	UnpricedCalls    int32   `json:"unpricedCalls,omitempty"`
	// Cost is set only where costUsd alone would mislead.
	Cost string `json:"cost,omitempty"`
}

// CostFieldsOf returns the cost in usage.
func CostFieldsOf(usage *broodv1.Usage) CostFields {
	fields := CostFields{
		CostUSD:          usage.GetCostUsd(),
		EstimatedCostUSD: usage.GetEstimatedCostUsd(),
		UnpricedCalls:    usage.GetUnpricedCalls(),
	}
	if fields.EstimatedCostUSD > 0 || fields.UnpricedCalls > 0 {
		fields.Cost = FormatCost(usage)
	}
	return fields
}
