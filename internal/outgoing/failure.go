package outgoing

import (
	"fmt"
	"strings"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

const maxErrorBytes = 400

// Failure tells a chat why a run has failed. It leaves out a provider's own words,
// which can name the operator's account, keys and spending.
func Failure(run *broodv1.Run) string {
	details := fmt.Sprintf("The operator finds the details with `brood tree %s`.", record.ShortID(run.GetId()))
	switch run.GetEndReason() {
	case broodv1.EndReason_END_REASON_MODEL:
		return "the model gave no answer. " + details
	case broodv1.EndReason_END_REASON_CONTEXT:
		return "the conversation does not fit the model's window. " + details
	default:
		return record.Clip(strings.Join(strings.Fields(run.GetError()), " "), maxErrorBytes)
	}
}
