package textedit

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEditsKeepAFilesLineEndings(t *testing.T) {
	edits := []Edit{{"three", "3"}, {"one\ntwo", "1\n1.5\n2"}}
	got, err := Apply("one\r\ntwo\r\nthree\r\nfour\n", edits)
	require.NoError(t, err)
	assert.Equal(t, "1\r\n1.5\r\n2\r\n3\r\nfour\n", got)
}

func TestAnEditMustHaveExactlyOnePlace(t *testing.T) {
	for want, edits := range map[string][]Edit{
		"edit 2 is not in it":          {{"b", ""}, {"x", ""}},
		"edit 1 occurs more than once": {{"aa", ""}},
		"edits 1 and 2 overlap":        {{"ab", ""}, {"bc", ""}},
	} {
		_, err := Apply("aaabc", edits)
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
		got, err := Apply(test.file, []Edit{{test.old, test.changed}})
		require.NoError(t, err, test.file)
		assert.Equal(t, test.want, got)
	}
	_, err := Apply("it’s and it‘s", []Edit{{"it's", ""}})
	require.ErrorContains(t, err, "more than once")
	_, err = Apply("if a:\n    b\n", []Edit{{"if a:\n  b", ""}})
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
