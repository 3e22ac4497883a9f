// Package glob matches the patterns of the config, in which * stands for any text and nothing else is special.
package glob

import (
	"slices"
	"strings"
)

// Match says whether name fits pattern.
func Match(pattern, name string) bool {
	head, pattern, starred := strings.Cut(pattern, "*")
	name, found := strings.CutPrefix(name, head)
	if !found || !starred {
		return found && name == ""
	}
	for {
		part, rest, more := strings.Cut(pattern, "*")
		if !more {
			return strings.HasSuffix(name, part)
		}
		_, name, found = strings.Cut(name, part)
		if !found {
			return false
		}
		pattern = rest
	}
}

// MatchAny says whether name fits one of the patterns.
func MatchAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Match(pattern, name) })
}
