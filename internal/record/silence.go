package record

import (
	"strings"
	"unicode"
)

// The replies by which a model says nothing.
const (
	NoReply      = "NO_REPLY"
	AnnounceSkip = "ANNOUNCE_SKIP"
	ReplySkip    = "REPLY_SKIP"
)

// maxSilentBytes is the longest reply that can be silent.
const maxSilentBytes = 256

// silenceWords gives a reply's words in upper case, without what is around them or the key of {"action": "NO_REPLY"}.
func silenceWords(text string) string {
	text = strings.ToUpper(strings.TrimSpace(text))
	words := strings.FieldsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || r == '`' || unicode.IsPunct(r) && r != '_'
	})
	if strings.HasPrefix(text, "{") && len(words) > 0 && strings.HasPrefix("ACTION", words[0]) {
		words = words[1:]
	}
	return strings.TrimLeft(strings.Join(words, ""), "_")
}

// Silent reports whether a reply is NO_REPLY and nothing else: in any letter case,
// with punctuation around it, repeated, as a JSON string or as {"action": "NO_REPLY"}.
func Silent(reply string) bool {
	if len(reply) > maxSilentBytes || !strings.Contains(reply, "_") {
		return false
	}
	words := strings.TrimRight(silenceWords(reply), "_")
	return words != "" && strings.ReplaceAll(words, NoReply, "") == ""
}

// MayBeSilent reports whether a reply that starts like this could still turn out to be silent.
func MayBeSilent(start string) bool {
	if len(start) > maxSilentBytes {
		return false
	}
	unfinished := strings.ReplaceAll(silenceWords(start), NoReply, "")
	return Silent(start) || strings.HasPrefix(NoReply, unfinished)
}

// SkipsAnnounce reports whether a reply is exactly ANNOUNCE_SKIP.
func SkipsAnnounce(reply string) bool { return strings.TrimSpace(reply) == AnnounceSkip }
