package markup

import (
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/clipperhouse/uax29/v2/graphemes"

	"github.com/brood-agents/brood/internal/record"
)

// An atom is rendered text that is never cut.
type atom struct {
	text  string
	marks []Mark
}

const maxAtomBytes = 100

// words cuts text after each space and line, and a long word between its characters.
func words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for text != "" {
			end := min(len(text), maxAtomBytes)
			space := strings.IndexAny(text[:end], " \n")
			if space >= 0 {
				end = space + 1
			} else if end < len(text) {
				end = wholeCharacters(record.Clip(text, 2*maxAtomBytes))
			}
			if !yield(text[:end]) {
				return
			}
			text = text[end:]
		}
	}
}

// wholeCharacters returns the length of as many of text's first characters as fit an atom, and of one at least.
func wholeCharacters(text string) (end int) {
	characters := graphemes.FromString(text)
	for characters.Next() {
		if end > 0 && characters.End() > maxAtomBytes {
			break
		}
		end = characters.End()
	}
	return max(end, 1)
}

func utf16Len(text string) (n int) {
	for _, r := range text {
		n += utf16.RuneLen(r)
	}
	return n
}

// transition returns the markup that leads from one set of marks to another.
func transition(from, to []Mark) (signs string) {
	shared := 0
	for shared < min(len(from), len(to)) && from[shared] == to[shared] {
		shared++
	}
	for _, mark := range slices.Backward(from[shared:]) {
		signs += mark.Close
	}
	for _, mark := range to[shared:] {
		signs += mark.Open
	}
	return signs
}

// breakQuality ranks the place after an atom as the end of a message: a paragraph's end is best.
func (a atom) breakQuality() int {
	switch {
	case strings.HasSuffix(a.text, "\n\n"):
		return 3
	case strings.HasSuffix(a.text, "\n"):
		return 2
	case strings.HasSuffix(a.text, " "):
		return 1
	default:
		return 0
	}
}

func (a atom) blank() bool { return strings.TrimSpace(a.text) == "" }

// split puts atoms into messages of at most limit. Marks are closed at the end of each, and opened again in the next.
func split(atoms []atom, limit int) (messages []string) {
	for len(atoms) > 0 {
		count := atomsInFirstMessage(atoms, limit)
		message := join(atoms[:count])
		if message != "" {
			messages = append(messages, message)
		}
		atoms = atoms[count:]
	}
	return messages
}

// atomsInFirstMessage takes all atoms if they fit, and otherwise ends at the best break in the message's second half.
func atomsInFirstMessage(atoms []atom, limit int) int {
	var marks []Mark
	count := 1
	size := 0
	bestQuality := 0
	for i, a := range atoms {
		size += utf16Len(transition(marks, a.marks)) + utf16Len(a.text)
		marks = a.marks
		if size+utf16Len(transition(marks, nil)) > limit {
			return count
		}
		if size <= limit/2 {
			count = i + 1
		} else if a.breakQuality() >= bestQuality {
			count = i + 1
			bestQuality = a.breakQuality()
		}
	}
	return len(atoms)
}

func join(atoms []atom) string {
	for len(atoms) > 0 && atoms[len(atoms)-1].blank() {
		atoms = atoms[:len(atoms)-1]
	}
	var out strings.Builder
	var marks []Mark
	for i, a := range atoms {
		if out.Len() == 0 && a.blank() && len(a.marks) == 0 {
			continue
		}
		if i == len(atoms)-1 { // a closing sign after a space does not count as one
			a.text = strings.TrimRightFunc(a.text, unicode.IsSpace)
		}
		out.WriteString(transition(marks, a.marks) + a.text)
		marks = a.marks
	}
	return out.String() + transition(marks, nil)
}
