package agent

import (
	"testing"

	"github.com/stretchr/testify/assert"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/config/models"
)

func TestALargeCapOnOutputIsLoweredBeforeAnyHistoryIsLost(t *testing.T) {
	fitting := &storev1.Fitting{}
	assert.True(t, shrink(fitting, &models.Model{ContextWindow: 200_000, MaxTokens: 16_000}, 3000, true))
	assert.EqualValues(t, 4000, fitting.GetMaxTokens())
	assert.False(t, fitting.GetMustCompact())
}

func TestALongHistoryIsShrunkByAThirdUntilTheTriesRunOut(t *testing.T) {
	m := &models.Model{ContextWindow: 200_000, MaxTokens: 4000}
	fitting := &storev1.Fitting{}
	assert.True(t, shrink(fitting, m, 86_000, true))
	assert.Equal(t, 60_000, fitted(m, fitting).ContextWindow)
	assert.Equal(t, 200_000, m.ContextWindow, "the config's model stays as it is")
	assert.True(t, fitting.GetMustCompact())

	fitting.Overflows = maxOverflows
	assert.False(t, shrink(fitting, m, 86_000, true))
	assert.False(t, shrink(&storev1.Fitting{}, &models.Model{MaxTokens: leastOutputCap}, 86_000, false))
}

func TestOnlyTheGuessedSizesOutlastAReply(t *testing.T) {
	assert.Nil(t, lasting(&storev1.Fitting{Rejections: 2}))
	kept := lasting(&storev1.Fitting{Window: 9000, Overflows: 2, MustCompact: true})
	assert.EqualValues(t, 9000, kept.GetWindow())
	assert.Zero(t, kept.GetOverflows())
	assert.False(t, kept.GetMustCompact())
}
