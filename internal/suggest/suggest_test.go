package suggest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/internal/suggest"
)

func TestOnlyANearMissIsSuggested(t *testing.T) {
	options := []string{"", "exec", "read", "maxSpawnDepth", "maxSpawnDepths"}
	for word, want := range map[string]string{
		"exce":          `; did you mean "exec"?`,
		"MAXSPWANDEPTH": `; did you mean "maxSpawnDepth"?`,
		"head":          "",
		"browser":       "",
		"":              "",
	} {
		assert.Equal(t, want, suggest.DidYouMean(word, options), word)
	}
}
