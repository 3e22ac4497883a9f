package tools

import (
	"bufio"
	"strings"
	"testing"
	"unicode/utf8"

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

func TestAnEditForgivesQuotesAndTrailingSpaces(t *testing.T) {
	for _, test := range []struct{ file, old, changed, want string }{
		{"It’s due Monday.  \nBring it.\n", "It's due Monday.\nBring it.", "Done.", "Done.\n"},
		{"“a”  \r\nb \r\n‘c’\r\n", "\"a\"\nb\n'c'", "\"a\"\nB\n'c'", "“a”  \r\nB \r\n‘c’\r\n"},
		{"say 'x'\nend", "say ‘x’ \t\nend", "say ‘y’ \t\nend", "say 'y'\nend"},
		{"it’s é", "it's é", "it's è", "it’s è"},
		{"it’s and it's", "it's", "exact", "it’s and exact"},
		{"a \nb", "a\nb", "a\nnew\nb", "a \nnew\nb"},
	} {
		got, err := applyEdits(test.file, []replacement{{test.old, &test.changed}})
		require.NoError(t, err, test.file)
		assert.Equal(t, test.want, got)
	}
	_, err := applyEdits("it’s and it‘s", []replacement{{"it's", new("")}})
	require.ErrorContains(t, err, "more than once")
	_, err = applyEdits("if a:\n    b\n", []replacement{{"if a:\n  b", new("")}})
	assert.ErrorContains(t, err, "is not in it", "indentation counts")
}

func FuzzALooseEditIsTheSameEditLoosely(f *testing.F) {
	f.Add("x “a”  \nb \n", "\"a\"\nb", "\"a\" c\nb")
	f.Add("a\nb", "a  \nb", "a \nb")
	f.Fuzz(func(t *testing.T, file, oldText, newText string) {
		if oldText == "" || !utf8.ValidString(file) || !utf8.ValidString(oldText) || !utf8.ValidString(newText) {
			t.Skip()
		}
		loose := loosen(file)
		found, err := loose.find(oldText, newText)
		if err != nil {
			return
		}
		bare := func(text string) string { return strings.NewReplacer(" ", "", "\t", "").Replace(loosen(text).text) }
		want := strings.Replace(loose.text, loosen(oldText).text, newText, 1)
		require.LessOrEqual(t, found.start, found.end)
		assert.Equal(t, bare(want), bare(file[:found.start]+found.newText+file[found.end:]))
	})
}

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
