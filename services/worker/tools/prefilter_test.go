package tools

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAPrefilterRulesOutTextsThatLackAWord(t *testing.T) {
	for _, pattern := range []string{`needle`, `(?i)needle|hay`, `\w+Needle\(`, `^func (Get|Put)[A-Z]`} {
		filter := newPrefilter(regexp.MustCompile(pattern))
		assert.False(t, filter.mayMatch("Some other text"), pattern)
	}
}

func FuzzAPrefilterPassesEveryMatch(f *testing.F) {
	for pattern, text := range map[string]string{
		`(?i)ask`: "AſK", `(?i)ΣΑΣ`: "σας", `[Nn]eedle|HAY`: "HAY", `a(bc)?d*`: "a", `x|\d`: "1", `\x{FFFD}`: "\xff",
	} {
		f.Add(pattern, text)
	}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		compiled, err := regexp.Compile(pattern)
		if err == nil && compiled.MatchString(text) {
			filter := newPrefilter(compiled)
			assert.True(t, filter.mayMatch(text))
		}
	})
}
