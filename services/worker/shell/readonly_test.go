package shell

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyPlainReadersCountAsWritingNothing(t *testing.T) {
	for line, want := range map[string]bool{
		"ls -la && cat a | head -3":       true,
		"cd src; grep -r x . 2>/dev/null": true,
		"git diff HEAD 2>&1 | wc -l":      true,
		"cat a > b":                       false,
		"echo hi >& log":                  false,
		"echo $(touch a)":                 false,
		"git diff --output='a b'":         false,
		"git checkout main":               false,
		"./cat a":                         false,
		"$EDITOR a":                       false,
		"cat 'unclosed":                   false,
	} {
		assert.Equal(t, want, OnlyReads(line), line)
	}
}
