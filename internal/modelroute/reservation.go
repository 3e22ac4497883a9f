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
