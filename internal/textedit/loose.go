package textedit

import (
	"sort"
	"strings"
	"unicode/utf8"
)

// A looseText is a text as models tend to copy it: with plain quotes, and no spaces at the ends of its lines.
type looseText struct {
	text   string
	shifts []shift
}

// A shift says how far the original is ahead, at each place in the loose text that lies after one.
type shift struct{ after, by int }

var plainQuotes = map[rune]byte{'‘': '\'', '’': '\'', '‚': '\'', '‛': '\'', '“': '"', '”': '"', '„': '"', '‟': '"'}

func loosen(original string) looseText {
	var text strings.Builder
	var shifts []shift
	for at := 0; at < len(original); {
		rest := original[at:]
		char, size := utf8.DecodeRuneInString(rest)
		blanks := len(rest) - len(strings.TrimLeft(rest, " \t"))
		switch {
		case blanks > 0 && strings.HasPrefix(rest[blanks:], "\n"):
			at += blanks
			shifts = append(shifts, shift{after: text.Len(), by: at - text.Len()})
		case char >= utf8.RuneSelf && plainQuotes[char] != 0:
			at += size
			text.WriteByte(plainQuotes[char])
			shifts = append(shifts, shift{after: text.Len() - 1, by: at - text.Len()})
		default:
			size = max(size, blanks)
			at += size
			text.WriteString(rest[:size])
		}
	}
	return looseText{text: text.String(), shifts: shifts}
}

// inOriginal returns the place in the original for one in the loose text.
func (l looseText) inOriginal(at int) int {
	passed := sort.Search(len(l.shifts), func(i int) bool { return l.shifts[i].after >= at })
	if passed == 0 {
		return at
	}
	return at + l.shifts[passed-1].by
}

// find places an edit whose old text is not in the original as it stands. The span leaves out
// what the old and the new text share at their ends, so the file keeps its own quotes and spaces there.
func (l looseText) find(oldText, newText string) (span, error) {
	looseOld := loosen(oldText).text
	start, err := onlyPlace(l.text, looseOld)
	if err != nil {
		return span{}, err
	}
	head := sharedHead(oldText, newText)
	tail := sharedTail(oldText[len(head):], newText[len(head):])
	return span{
		start:   l.inOriginal(start + len(loosen(head).text)),
		end:     l.inOriginal(start + len(looseOld) - len(loosen(tail).text)),
		newText: newText[len(head) : len(newText)-len(tail)],
	}, nil
}

// sharedHead does not end in a space, of which only what follows tells whether it ends a line.
func sharedHead(a, b string) string {
	size := 0
	for size < min(len(a), len(b)) && a[size] == b[size] {
		size++
	}
	for size > 0 && size < len(a) && !utf8.RuneStart(a[size]) {
		size--
	}
	return strings.TrimRight(a[:size], " \t")
}

func sharedTail(a, b string) string {
	size := 0
	for size < min(len(a), len(b)) && a[len(a)-1-size] == b[len(b)-1-size] {
		size++
	}
	for size > 0 && !utf8.RuneStart(a[len(a)-size]) {
		size--
	}
	return a[len(a)-size:]
}
