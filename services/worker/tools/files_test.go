package tools

import (
	"bufio"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPageSaysHowToGoOn(t *testing.T) {
	for _, test := range []struct {
		args readArgs
		want string
	}{
		{readArgs{Limit: 1}, "one\n[Lines 1-1. Continue with offset=2.]"},
		{readArgs{}, "one\ntwo\n[Lines 1-2. Continue with offset=3.]"},
		{readArgs{Offset: 2, LineNumbers: true}, "2\ttwo\n[Lines 2-2. Continue with offset=3.]"},
		{readArgs{Offset: 3}, "a line tha\n[Line 3 goes on. Continue with offset=3, cursor=10.]"},
		{readArgs{Offset: 3, Cursor: 10}, "t is long"},
	} {
		got, err := readLines(bufio.NewReader(strings.NewReader("one\r\ntwo\na line that is long")), test.args, 10)
		require.NoError(t, err)
		assert.Equal(t, test.want, got)
	}
}
