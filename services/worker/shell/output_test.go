package shell

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOutputKeepsItsStartAndItsEnd(t *testing.T) {
	output := &Output{Limit: 6}
	fmt.Fprint(output, "abcdef")
	assert.Equal(t, "abcdef", output.String())
	for _, letter := range "ghijklmnopqrstuvwxyz" {
		fmt.Fprint(output, string(letter))
	}
	assert.Equal(t, "abc\n[... 20 bytes left out ...]\nxyz", output.String())
}
