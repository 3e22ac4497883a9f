// Package suggest finds the word that someone meant to type.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// DidYouMean returns a clause for the end of a message, which names the option that word narrowly misses, or "".
func DidYouMean(word string, options []string) string {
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
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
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
