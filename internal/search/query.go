package search

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/brood-agents/brood/internal/refusal"
)

const maxQueryBytes = 1024

// A Query is what a person has typed. Its zero value matches every text.
type Query struct {
	phrases []string // folded; each begins and ends with a word
}

var plainQuotes = strings.NewReplacer("“", `"`, "”", `"`, "„", `"`)

// Parse takes each stretch between double quotes as one phrase, and each between spaces outside them.
func Parse(typed string) (Query, error) {
	if len(typed) > maxQueryBytes {
		return Query{}, refusal.New(refusal.Invalid, "query has %d bytes, and can have %d", len(typed), maxQueryBytes)
	}
	var q Query
	for i, stretch := range strings.Split(plainQuotes.Replace(fold(typed)), `"`) {
		phrases := strings.Fields(stretch)
		if isQuoted := i%2 == 1; isQuoted {
			phrases = []string{oneLine(stretch)}
		}
		for _, phrase := range phrases {
			if phrase = strings.TrimFunc(phrase, isGap); phrase != "" {
				q.phrases = append(q.phrases, phrase)
			}
		}
	}
	if q.IsEmpty() && strings.TrimSpace(typed) != "" {
		return Query{}, refusal.New(refusal.Invalid, "query has no letter or digit to search for")
	}
	return q, nil
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// IsEmpty reports whether the query asks for nothing.
func (q Query) IsEmpty() bool { return len(q.phrases) == 0 }

// Terms returns some that TextTerms gives for any texts that match.
func (q Query) Terms() (terms []Term) {
	for _, phrase := range q.phrases {
		for word, class := range words(phrase) {
			terms = append(terms, wordTerms(word, class)...)
		}
	}
	return terms
}

// Matches reports whether each of the query's phrases is in one of the texts.
func (q Query) Matches(texts ...string) bool {
	missing := slices.Clone(q.phrases)
	for _, text := range texts {
		if len(missing) == 0 {
			break
		}
		folded := fold(text)
		if slices.ContainsFunc(missing, func(phrase string) bool { return strings.Contains(phrase, " ") }) {
			folded = oneLine(folded)
		}
		missing = slices.DeleteFunc(missing, func(phrase string) bool { return hasPhrase(folded, phrase) })
	}
	return len(missing) == 0
}

// hasPhrase looks for a phrase at the start of a word. Its last word may go on, unless that is a short one.
func hasPhrase(text, phrase string) bool {
	first, _ := utf8.DecodeRuneInString(phrase)
	needsEnd := false
	for word, class := range words(phrase) {
		needsEnd = class == spaced && utf8.RuneCountInString(word) < leastStart
	}
	for from := 0; ; {
		offset := strings.Index(text[from:], phrase)
		if offset < 0 {
			return false
		}
		start := from + offset
		before, _ := utf8.DecodeLastRuneInString(text[:start])
		after, _ := utf8.DecodeRuneInString(text[start+len(phrase):])
		beginsWell := classOf(first) == unspaced || classOf(before) != spaced
		if beginsWell && (!needsEnd || classOf(after) != spaced) {
			return true
		}
		from = start + 1
	}
}
