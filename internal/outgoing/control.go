package outgoing

import (
	"regexp"
	"strings"
	"sync"

	"github.com/brood-agents/brood/internal/beat"
	"github.com/brood-agents/brood/internal/record"
)

// controlWords are addressed to brood, or to the gateway that an agent's instructions were written for.
var controlWords = []string{record.NoReply, record.AnnounceSkip, record.ReplySkip, beat.OK, beat.Escalate}

// directiveStarts open the tags by which such instructions ask for a way of delivery.
var directiveStarts = []string{"[[reply_to", "[[ reply_to", "[[audio_as_voice", "[[ audio_as_voice"}

const markup = "*_`~"

var directive = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\[\[ ?(?:reply_to_current|reply_to ?:[^\]\n]{1,100}|audio_as_voice) ?\]\][ \t]*`)
})

// wordsAtEdges match control words that stand apart from the sentences at the start, and at the end, of a text.
var wordsAtEdges = sync.OnceValues(func() (start, end *regexp.Regexp) {
	marks := "[" + markup + "]*"
	word := marks + "(?:" + strings.Join(controlWords, "|") + ")" + marks
	start = regexp.MustCompile(`\A(?:\s*` + word + `(?:[.!]` + marks + `\s|[ \t\r]*\n))+`)
	end = regexp.MustCompile(`(\A|\n|[.!?…。！？\p{So}])(?:\s*` + word + `[.!]?` + marks + `)+\s*\z`)
	return start, end
})

// Clean returns text without control words and directives. A word that a sentence
// speaks of stays, as does a directive in code. Text that has none is returned as it is.
func Clean(text string) string { return withoutWords(withoutDirectives(text)) }

// SaysNothing reports whether a text is blank, once it is clean.
func SaysNothing(text string) bool { return isBlank(Clean(text)) }

func withoutDirectives(text string) string {
	if indexAny(text, directiveStarts) < 0 {
		return text
	}
	pieces := strings.Split(text, "`")
	for outsideCode := 0; outsideCode < len(pieces); outsideCode += 2 {
		pieces[outsideCode] = directive().ReplaceAllString(pieces[outsideCode], "")
	}
	return trimIfChanged(strings.Join(pieces, "`"), text)
}

func withoutWords(text string) string {
	if record.Silent(text) {
		return ""
	}
	if indexAny(text, controlWords) < 0 {
		return text
	}
	start, end := wordsAtEdges()
	return trimIfChanged(end.ReplaceAllString(start.ReplaceAllString(text, ""), "$1"), text)
}

// HasControl reports whether text holds a control word or a directive anywhere.
func HasControl(text string) bool {
	return indexAny(text, controlWords) >= 0 || indexAny(text, directiveStarts) >= 0
}

func trimIfChanged(text, original string) string {
	if text == original {
		return text
	}
	return strings.TrimSpace(text)
}

// indexAny returns where the first of some markers is in text, or -1.
func indexAny(text string, markers []string) int {
	first := -1
	for _, marker := range markers {
		if at := strings.Index(text, marker); at >= 0 && (first < 0 || at < first) {
			first = at
		}
	}
	return first
}

// Streamable returns the start of a reply's unsent text that is safe to show while more is to
// come: all that comes before anything that Clean may yet take out. The rest should be offered again.
func Streamable(unsent string, atStart bool) string {
	if atStart && record.MayBeSilent(unsent) {
		return ""
	}
	for _, markers := range [][]string{controlWords, directiveStarts} {
		if at := indexAny(unsent, markers); at >= 0 {
			unsent = unsent[:at]
		}
		for _, marker := range markers {
			unsent = cutStartOf(unsent, marker)
		}
	}
	return strings.TrimRight(unsent, spaces+markup)
}

// cutStartOf takes off the end of text whatever could be the start of marker.
func cutStartOf(text, marker string) string {
	for length := len(marker) - 1; length > 0; length-- {
		if rest, found := strings.CutSuffix(text, marker[:length]); found {
			return rest
		}
	}
	return text
}
