package tools

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
)

// A prefilter rules out most texts at a tenth of the cost of matching an expression.
type prefilter struct {
	words []string // of which each match has one; nil if none are known
	folds bool     // letter case does not count
}

func newPrefilter(pattern *regexp.Regexp) prefilter {
	var f prefilter
	parsed, err := syntax.Parse(pattern.String(), syntax.Perl)
	if err != nil {
		return f
	}
	f.words = f.neededWords(parsed)
	for i, word := range f.words {
		f.words[i] = f.fold(word)
	}
	return f
}

func (f *prefilter) neededWords(expression *syntax.Regexp) []string {
	var words []string
	switch expression.Op {
	case syntax.OpLiteral:
		folds := expression.Flags&syntax.FoldCase != 0
		f.folds = f.folds || folds
		// These match more than one sequence of bytes, even in lower case.
		isUnsure := func(char rune) bool { return char == unicode.ReplacementChar || folds && char > unicode.MaxASCII }
		if !slices.ContainsFunc(expression.Rune, isUnsure) {
			words = []string{string(expression.Rune)}
		}
	case syntax.OpCapture, syntax.OpPlus:
		words = f.neededWords(expression.Sub[0])
	case syntax.OpConcat:
		for _, part := range expression.Sub {
			if own := f.neededWords(part); shortest(own) > shortest(words) {
				words = own
			}
		}
	case syntax.OpAlternate:
		for _, choice := range expression.Sub {
			own := f.neededWords(choice)
			if own == nil {
				return nil
			}
			words = append(words, own...)
		}
	default:
	}
	return words
}

func shortest(words []string) int {
	if words == nil {
		return 0
	}
	return len(slices.MinFunc(words, func(a, b string) int { return len(a) - len(b) }))
}

func (f *prefilter) fold(text string) string {
	if !f.folds {
		return text
	}
	// The long s is the one letter beyond ASCII that matches one within it, and is not lowered to that.
	return strings.ReplaceAll(strings.ToLower(text), "ſ", "s")
}

func (f *prefilter) mayMatch(text string) bool {
	if f.words == nil {
		return true
	}
	text = f.fold(text)
	return slices.ContainsFunc(f.words, func(word string) bool { return strings.Contains(text, word) })
}
