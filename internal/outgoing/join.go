package outgoing

import (
	"strings"
	"unicode/utf8"
)

// The bounds of a seam, in bytes.
const (
	minSeam = 24
	maxSeam = 200
)

// Seam returns the last words of a reply that was cut off, for the model to repeat when it goes on.
// Without them there is no telling whether the cut fell inside a word, since models begin with no
// space. The words occur nowhere else in the text. If no such words are to be had, it returns "".
func Seam(text string) string {
	text = strings.TrimRight(text, spaces)
	for start := len(text) - minSeam; start >= max(len(text)-maxSeam, 0); start-- {
		seam := text[start:]
		if startsWord(text, start) && strings.Index(text, seam) == start {
			return seam
		}
	}
	return ""
}

// startsWord takes any character beyond ASCII for a word, since some scripts have no spaces.
func startsWord(text string, at int) bool {
	if text[at] >= utf8.RuneSelf {
		return utf8.RuneStart(text[at])
	}
	return isWordByte(text[at]) && (at == 0 || !isWordByte(text[at-1]))
}

func isWordByte(b byte) bool {
	return '0' <= b && b <= '9' || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || b >= utf8.RuneSelf
}

// Join adds to a reply that was cut off what the model wrote next. What
// that repeats of the reply's end, from its Seam up to all of it, is left out.
func Join(soFar, more string) string {
	seam := Seam(soFar)
	lead, rest, repeats := strings.Cut(more, seam)
	if seam == "" || !repeats {
		return soFar + more
	}
	kept := strings.TrimRight(soFar, spaces)
	if !strings.HasSuffix(kept, strings.TrimLeft(lead, spaces+".…")+seam) {
		return soFar + more
	}
	return kept + rest
}
