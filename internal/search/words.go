// Package search says which runs a query matches, and which terms of an index lead to them.
// The index holds only hashes, and may offer a run that does not match. Query.Matches has the last word.
package search

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// fold makes texts equal that differ only in letter case, in width, or in how an accent is encoded.
func fold(text string) string { return strings.ToLower(norm.NFKC.String(text)) }

// A class says what a character is part of.
type class int

const (
	gap class = iota
	// spaced characters make up words that something separates.
	spaced
	// unspaced ones are of scripts in which a word may begin anywhere, or are symbols.
	unspaced
)

var unspacedScripts = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
	unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.So,
}

// prolongedSound is used within Japanese words, though Unicode counts it to no script.
const prolongedSound = 'ー'

func classOf(r rune) class {
	switch {
	case 'a' <= r && r <= 'z', '0' <= r && r <= '9':
		return spaced
	case r < utf8.RuneSelf, r == utf8.RuneError:
		return gap
	case r == prolongedSound, unicode.In(r, unspacedScripts...):
		return unspaced
	case unicode.In(r, unicode.L, unicode.N, unicode.Mc), unicode.Is(unicode.Mn, r) && !isSelector(r):
		return spaced
	default:
		return gap
	}
}

func isSelector(r rune) bool { return unicode.Is(unicode.Variation_Selector, r) }

func isGap(r rune) bool { return classOf(r) == gap }

// words yields each stretch of a folded text whose characters have one class, but for gaps.
func words(text string) iter.Seq2[string, class] {
	return func(yield func(string, class) bool) {
		start, current := 0, gap
		for i, r := range text {
			next := classOf(r)
			if next == current {
				continue
			}
			if current != gap && !yield(text[start:i], current) {
				return
			}
			start, current = i, next
		}
		if current != gap {
			yield(text[start:], current)
		}
	}
}
