package tools

import (
	"bufio"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEditsKeepAFilesLineEndings(t *testing.T) {
	edits := []replacement{{"three", new("3")}, {"one\ntwo", new("1\n1.5\n2")}}
	got, err := applyEdits("one\r\ntwo\r\nthree\r\nfour\n", edits)
	require.NoError(t, err)
	assert.Equal(t, "1\r\n1.5\r\n2\r\n3\r\nfour\n", got)
}

func TestAnEditMustHaveExactlyOnePlace(t *testing.T) {
	for want, edits := range map[string][]replacement{
		"edit 2 is not in it":          {{"b", new("")}, {"x", new("")}},
		"edit 1 occurs more than once": {{"aa", new("")}},
		"edits 1 and 2 overlap":        {{"ab", new("")}, {"bc", new("")}},
	} {
		_, err := applyEdits("aaabc", edits)
		assert.ErrorContains(t, err, want)
	}
}

func TestAPageSaysHowToGoOn(t *testing.T) {
	for _, test := range []struct {
		args readArgs
		want string
	}{
		{readArgs{Limit: 1}, "one\n[Lines 1-1. Continue with offset=2.]"},
		{readArgs{}, "one\ntwo\n[Lines 1-2. Continue with offset=3.]"},
		{readArgs{Offset: 3}, "a line tha\n[Line 3 goes on. Continue with offset=3, cursor=10.]"},
		{readArgs{Offset: 3, Cursor: 10}, "t is long"},
	} {
		got, err := readLines(bufio.NewReader(strings.NewReader("one\r\ntwo\na line that is long")), test.args, 10)
		require.NoError(t, err)
		assert.Equal(t, test.want, got)
	}
}
