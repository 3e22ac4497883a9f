package search

import (
	"slices"
	"time"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"
)

// A Term is a hash of something that a run has. Terms are stored, so how they are made must never change.
type Term = int32

// A Fact is something about a run besides its text.
type Fact string

// The facts.
const (
	Project  Fact = "project"
	User     Fact = "user"
	Agent    Fact = "agent"
	State    Fact = "state"
	Root     Fact = "root"
	metadata Fact = "metadata"
)

// Is returns the term for a fact with a value.
func (f Fact) Is(value string) Term { return termOf(string(f) + "=" + value) }

func termOf(text string) Term { return Term(xxhash.Sum64String(text)) }

// MetadataTerms returns one for each pair.
func MetadataTerms(pairs map[string]string) (terms []Term) {
	for key, value := range pairs {
		terms = append(terms, metadata.Is(key+"="+value))
	}
	return terms
}

// startLengths are those, in characters, at which the start of a word is a term. A shorter word is one itself.
var startLengths = []int{leastStart, 5, 7, 10, 14, 20}

const leastStart = 3

// TextTerms returns the terms of some texts, with repeats.
func TextTerms(texts ...string) (terms []Term) {
	for _, text := range texts {
		for word, class := range words(fold(text)) {
			if class == spaced {
				terms = appendStarts(terms, word)
			} else {
				terms = appendPairs(appendCharacters(terms, word), word)
			}
		}
	}
	return terms
}

// wordTerms returns terms that every text has in which a word begins like this one.
func wordTerms(word string, class class) []Term {
	switch {
	case class == spaced:
		starts := appendStarts(nil, word)
		return starts[len(starts)-1:]
	case utf8.RuneCountInString(word) == 1:
		return appendCharacters(nil, word)
	default:
		return appendPairs(nil, word)
	}
}

func appendStarts(terms []Term, word string) []Term {
	length := 0
	for i := range word {
		if slices.Contains(startLengths, length) {
			terms = append(terms, termOf(word[:i]))
		}
		length++
	}
	if length < leastStart || slices.Contains(startLengths, length) {
		terms = append(terms, termOf(word))
	}
	return terms
}

func appendCharacters(terms []Term, word string) []Term {
	for i, r := range word {
		terms = append(terms, termOf(word[i:i+utf8.RuneLen(r)]))
	}
	return terms
}

func appendPairs(terms []Term, word string) []Term {
	previous := 0
	for i, r := range word {
		if i > 0 {
			terms = append(terms, termOf(word[previous:i+utf8.RuneLen(r)]))
		}
		previous = i
	}
	return terms
}

// Distinct sorts terms, and drops the repeats.
func Distinct(terms []Term) []Term {
	slices.Sort(terms)
	return slices.Compact(terms)
}

// slotLength is the time within which the runs of one row of the index were made.
const slotLength = 128 * time.Millisecond

// SlotAt returns the slot that a time lies in.
func SlotAt(t time.Time) int64 { return t.UnixMilli() / slotLength.Milliseconds() }

// StartOf returns the first moment of a slot.
func StartOf(slot int64) time.Time { return time.UnixMilli(slot * slotLength.Milliseconds()) }
