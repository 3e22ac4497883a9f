package modelroute

import (
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
)

// Reservation is the most that a call with this much input and output can use.
func Reservation(model *config.Model, input, output int) *storev1.Amount {
	price := model.PriceFor(input)
	price.Input = max(price.Input, price.CacheWrite)
	return &storev1.Amount{
		Tokens: int64(input + output),
		Usd:    price.Of(&broodv1.Usage{InputTokens: int64(input), OutputTokens: int64(output)}),
	}
}

// The lowest caps on output that a call is given so that others of its tree can be made beside it.
const (
	LeastOutput         = 2048
	LeastThinkingOutput = 8192
)

// Need is what a call asks for: a reservation for its whole cap on output, or at the least for a lower one.
func Need(model *config.Model, input, leastOutput int) *storev1.Amount {
	need := Reservation(model, input, model.MaxTokens)
	if leastOutput < model.MaxTokens {
		need.Least = Reservation(model, input, leastOutput)
	}
	return need
}

// Covers reports whether an amount is at least another, in tokens and in dollars.
func Covers(have, want *storev1.Amount) bool {
	return have.GetTokens() >= want.GetTokens() && have.GetUsd() >= want.GetUsd()
}
