package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/client"
)

func TestAdviceAfterALostAnswerNamesOnlyAKeyThatWasSent(t *testing.T) {
	adviceByKey := map[string]string{"k": "repeat the command with --idempotency-key k", "": "repeat the command"}
	for key, advice := range adviceByKey {
		err := startError(&client.Error{Message: "cut", Uncertain: true, IdempotencyKey: key})
		assert.EqualError(t, err, "cut; the run may have been accepted, so "+advice)
	}
	assert.EqualError(t, startError(&client.Error{Message: "refused", IdempotencyKey: "k"}), "refused")
}
