// Package suggest finds the word that someone meant to type.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// DidYouMean returns a clause for the end of a message, which names the option that word narrowly misses, or "".
func DidYouMean(word string, options []string) string { return Clause(Nearest(word, options)) }

// Clause returns the end of a message that names what was meant, or "" for nothing.
func Clause(meant string) string {
	if meant == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", meant)
}

// Nearest returns the option that word narrowly misses, or "".
func Nearest(word string, options []string) string {
	best := ""
	limit := mostSlips(word)
	for _, option := range options {
		if option == "" || len(word) > len(option)+limit {
			continue
		}
		// Short words lie close together, so they must at least start alike.
		if len(word) <= 5 && !strings.EqualFold(word[:min(len(word), 1)], option[:1]) {
			continue
		}
		distance := levenshtein.ComputeDistance(fold(word), fold(option))
		if distance <= limit {
			best = option
			limit = distance - 1
		}
	}
	return best
}

// Squash gives a name in lower case without the marks between its words, which people write in many ways.
func Squash(name string) string { return wordMarks.Replace(fold(name)) }

var wordMarks = strings.NewReplacer("_", "", "-", "", " ", "", ".", "")

// IsSlipFor is stricter than Nearest. It reports whether word is so close to a name that it is hardly a name of its
// own: apart from case and the marks between words, one letter differs, two are swapped, or two differ in a long name.
func IsSlipFor(word, name string) bool {
	const longName = 8
	word, name = Squash(word), Squash(name)
	if word == "" || name == "" || len(word) > len(name)+2 {
		return false
	}
	distance := levenshtein.ComputeDistance(word, name)
	if distance != 2 {
		return distance < 2
	}
	return swapsNeighbours(word, name) || len(name) >= longName && word[0] == name[0]
}

func swapsNeighbours(word, name string) bool {
	for i := range len(word) - 1 {
		if word[:i]+word[i+1:i+2]+word[i:i+1]+word[i+2:] == name {
			return true
		}
	}
	return false
}

// mostSlips is how many letters of a word may be wrong. Two that are swapped count as two.
func mostSlips(word string) int {
	switch {
	case len(word) <= 3:
		return 1
	case len(word) <= 8:
		return 2
	default:
		return 3
	}
}

func fold(word string) string { return strings.ToLower(strings.TrimSpace(word)) }
