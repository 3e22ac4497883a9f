package validate_test

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/validate"
)

func TestInputIsTakenUpToItsLimitAndRefusedBeyond(t *testing.T) {
	assert.NoError(t, validate.Text("text", strings.Repeat("x", validate.MaxTextBytes)))
	assert.NoError(t, validate.Key("label", strings.Repeat("x", validate.MaxKeyBytes)))
	assert.NoError(t, validate.Budget(nil))

	_, webhookErr := validate.Webhook(&broodv1.Webhook{Url: "ftp://host.invalid"})
	for want, err := range map[string]error{
		"text has 1048577 bytes":    validate.Text("text", strings.Repeat("x", validate.MaxTextBytes+1)),
		"task is empty":             validate.Text("task", " \n"),
		"label has 513 bytes":       validate.Key("label", strings.Repeat("x", validate.MaxKeyBytes+1)),
		"holds a control character": validate.Key("label", "a\nb"),
		"must be a number":          validate.Budget(&broodv1.Budget{MaxCostUsd: math.NaN()}),
		"tools has 201 names":       validate.ToolNames(make([]string, 201)),
		"origin has":                validate.Origin(&broodv1.Origin{Roles: make([]string, 10_000)}),
		"an http or https URL":      webhookErr,
	} {
		assert.ErrorContains(t, err, want)
		assert.Equal(t, refusal.Invalid, refusal.Reason(err), want)
	}
}
