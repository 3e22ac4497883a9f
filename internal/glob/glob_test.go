package glob_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/internal/glob"
)

func TestOnlyAStarIsSpecial(t *testing.T) {
	for pattern, want := range map[string]bool{
		"abab": true, "*": true, "a*": true, "*b": true, "a*a*b": true, "a**b": true,
		"aba": false, "aba*bab": false, "*a": false, "a?ab": false, "": false,
	} {
		assert.Equal(t, want, glob.Match(pattern, "abab"), pattern)
	}
}
