// Package outgoing is the one stage between what a model writes and what its
// reader gets. It takes out control words, joins the pieces of a reply that was
// cut off, and keeps a chat from being sent the same text twice. It is pure.
package outgoing

import (
	"strings"
	"unicode/utf8"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/beat"
)

// jobRemarkChars is how much text beside a job's NO_REPLY counts as the model talking to itself.
const jobRemarkChars = 300

// A Reader is whoever gets a run's text: a chat, an API caller or a parent.
type Reader struct {
	// Scheduled is set if a schedule started the run. Nobody is following such a run, so only its conclusion is sent.
	Scheduled *storev1.Scheduled
	// Sent is what the run has sent to its chat since the person last wrote.
	Sent []string
}

// Aside returns what a chat is sent of the text that comes with tool calls. It may be empty.
func (r Reader) Aside(text string) string {
	if r.Scheduled != nil {
		return ""
	}
	return r.Unsent(Clean(text))
}

// Finish turns a run's last text into its reply, and into what its chat is sent.
// A reply that says nothing keeps its control word, since that is all there is to it.
func (r Reader) Finish(text string) *busv1.Finish {
	shown := Clean(text)
	switch {
	case r.Scheduled.GetHeartbeat():
		shown, _ = Alert(text, int(r.Scheduled.GetAckMaxChars()))
	case r.Scheduled != nil:
		shown = conclusion(text, 0, jobRemarkChars)
	}
	if isBlank(shown) {
		return &busv1.Finish{Reply: text, Silent: true}
	}
	unsent := r.Unsent(shown)
	switch {
	// A heartbeat's reply is its alert, which the heartbeat service sends.
	case r.Scheduled.GetHeartbeat() && unsent == "":
		return &busv1.Finish{Reply: beat.OK, Silent: true}
	case r.Scheduled.GetHeartbeat():
		return &busv1.Finish{Reply: unsent}
	case unsent == shown:
		return &busv1.Finish{Reply: shown}
	default:
		return &busv1.Finish{Reply: shown, Say: unsent, Silent: unsent == ""}
	}
}

// Alert returns what a heartbeat's reply has to say, or that it is quiet.
func Alert(reply string, ackMaxChars int) (alert string, quiet bool) {
	alert = conclusion(reply, ackMaxChars, ackMaxChars)
	return alert, alert == ""
}

// conclusion returns what a scheduled run has to say, or "". Beside HEARTBEAT_OK, and
// beside NO_REPLY, so many characters of other text count as nothing.
func conclusion(text string, besideOK, besideNoReply int) string {
	text, quiet := beat.Judge(withoutDirectives(text), besideOK)
	if quiet {
		return ""
	}
	rest := withoutWords(text)
	if rest != text && utf8.RuneCountInString(rest) <= besideNoReply {
		return ""
	}
	return rest
}

// Unsent returns text without those lines at its start that the chat already has.
func (r Reader) Unsent(text string) string {
	if isBlank(text) {
		return ""
	}
	for _, sent := range r.Sent {
		text = cutRepeat(text, sent)
	}
	return text
}

// cutRepeat takes sent off the start of text, if it fills whole lines there. Spacing does not count.
func cutRepeat(text, sent string) string {
	rest := text
	for word := range strings.FieldsSeq(sent) {
		var found bool
		rest, found = strings.CutPrefix(strings.TrimLeft(rest, spaces), word)
		if !found {
			return text
		}
	}
	endOfLine, _, _ := strings.Cut(rest, "\n")
	if rest == text || !isBlank(endOfLine) {
		return text
	}
	return strings.TrimSpace(rest)
}

const spaces = " \t\r\n"

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }
