package shell

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyASearchAtTheEndFindsNothing(t *testing.T) {
	for line, want := range map[string]bool{
		"grep -r x .": true, "cd src && LC_ALL=C /bin/grep x *.go 2>/dev/null": true, "ps ax | rg x": true,
		"ls; git grep x": true, "grep x f; false": false, "grep x f && make": false, "! grep x f": false,
		"echo grep": false, "grep 'x": false,
	} {
		assert.Equal(t, want, FoundNothing(line, 1, ""), line)
	}
	assert.True(t, FoundNothing("grep -c x f", 1, "0\n"))
	assert.False(t, FoundNothing("make && grep x f", 1, "it does not compile"))
	assert.False(t, FoundNothing("grep x missing", 2, ""))
}
