// Package textedit replaces passages of a text as a model names them, and leaves the rest byte for byte.
package textedit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// An Edit replaces text that occurs exactly once.
type Edit struct{ OldText, NewText string }

// WithLF gives a text the line endings in which edits are matched.
func WithLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// A span is what one edit replaces, and with what.
type span struct {
	number, start, end int
	newText            string
}

var (
	errNoPlace    = errors.New("is not in it; read it again and copy the text exactly")
	errManyPlaces = errors.New("occurs more than once; include more of the text around it")
)

func onlyPlace(text, wanted string) (int, error) {
	start := strings.Index(text, wanted)
	switch {
	case start < 0:
		return 0, errNoPlace
	case strings.Contains(text[start+1:], wanted):
		return 0, errManyPlaces
	default:
		return start, nil
	}
}

// Apply matches with either line ending, and loosely where there is no exact match.
// It leaves all other bytes as they are, and gives new lines the file's usual ending.
func Apply(original string, edits []Edit) (string, error) {
	if strings.ContainsRune(original, 0) {
		return "", errors.New("it is binary or UTF-16, and edit handles only UTF-8")
	}
	text := WithLF(original)
	loose := sync.OnceValue(func() looseText { return loosen(text) })
	spans := make([]span, len(edits))
	for i, edit := range edits {
		oldText, newText := WithLF(edit.OldText), WithLF(edit.NewText)
		start, err := onlyPlace(text, oldText)
		spans[i] = span{start: start, end: start + len(oldText), newText: newText}
		if errors.Is(err, errNoPlace) {
			spans[i], err = loose().find(oldText, newText)
		}
		if err != nil {
			return "", fmt.Errorf("the oldText of edit %d %w", i+1, err)
		}
		spans[i].number = i
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Or(a.start-b.start, a.end-b.end) })

	ending := usualEnding(original)
	var result strings.Builder
	// The spans are places in text. advance moves on in both texts, and returns what it passed of the original.
	inText, inOriginal := 0, 0
	advance := func(to int) (passed string) {
		from := inOriginal
		for ; inText < to; inText, inOriginal = inText+1, inOriginal+1 {
			if strings.HasPrefix(original[inOriginal:], "\r\n") {
				inOriginal++
			}
		}
		return original[from:inOriginal]
	}
	for i, s := range spans {
		if s.start < inText {
			return "", fmt.Errorf("edits %d and %d overlap", spans[i-1].number+1, s.number+1)
		}
		result.WriteString(advance(s.start))
		result.WriteString(strings.ReplaceAll(s.newText, "\n", ending))
		advance(s.end)
	}
	return result.String() + original[inOriginal:], nil
}

func usualEnding(text string) string {
	if 2*strings.Count(text, "\r\n") > strings.Count(text, "\n") {
		return "\r\n"
	}
	return "\n"
}

// Append adds lines to a text, with its usual line ending.
func Append(original, lines string) string {
	return original + strings.ReplaceAll(WithLF(lines), "\n", usualEnding(original))
}
