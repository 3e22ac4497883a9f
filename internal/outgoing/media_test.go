package outgoing

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyALineOfItsOwnOutsideCodeNamesAFile(t *testing.T) {
	for _, c := range []struct {
		text, rest string
		files      []string
	}{
		{"Here.\r\nMEDIA:a.png\r\nMEDIA: `b c`\r\nMEDIA:a.png", "Here.", []string{"a.png", "b c"}},
		{"MEDIA:file:///w/my report.pdf", "", []string{"/w/my report.pdf"}},
		{"See\nMEDIA:https://x.test/a.png", "See\nhttps://x.test/a.png", nil},
		{"````\n```\nMEDIA:a.png\n````\nMEDIA:b.png", "````\n```\nMEDIA:a.png\n````", []string{"b.png"}},
		{"Write MEDIA:a.png\nMEDIA: it went well.", "Write MEDIA:a.png\nMEDIA: it went well.", nil},
		{WithFile("Here.", "two words"), "Here.", []string{"two words"}},
	} {
		rest, files := SplitFiles(c.text)
		assert.Equal(t, c.rest, rest)
		assert.Equal(t, c.files, files, c.text)
	}
}
