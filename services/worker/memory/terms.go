package memory

import (
	"hash/maphash"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// A term is the hash of a word.
type term = uint64

var seed = maphash.MakeSeed()

// unspaced says whether words with this letter cannot be told apart by spaces.
func unspaced(r rune) bool {
	return r >= 0x0e00 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai)
}

// terms returns a text's words, sorted and with repeats. In a script without
// spaces, each letter and each pair of letters counts as a word.
func terms(text string) []term {
	text = strings.ToLower(norm.NFKC.String(text)) + " "
	var found []term
	add := func(word string) { found = append(found, maphash.String(seed, word)) }
	word, letter := -1, -1 // where the current word began, and the unspaced letter before this one
	for i, r := range text {
		single := unspaced(r)
		inWord := !single && (unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r))
		if inWord && word < 0 {
			word = i
		} else if !inWord && word >= 0 {
			add(singular(text[word:i]))
			word = -1
		}
		if !single {
			letter = -1
			continue
		}
		end := i + len(string(r))
		add(text[i:end])
		if letter >= 0 {
			add(text[letter:end])
		}
		letter = i
	}
	slices.Sort(found)
	return slices.Clip(found)
}

func singular(word string) string {
	if len(word) > 3 && !strings.HasSuffix(word, "ss") {
		return strings.TrimSuffix(word, "s")
	}
	return word
}

func count(sorted []term, t term) int {
	first, _ := slices.BinarySearch(sorted, t)
	n := 0
	for first+n < len(sorted) && sorted[first+n] == t {
		n++
	}
	return n
}
