// Package window is what a model sees of a transcript: the latest summary and
// the messages after it, in the three roles that models know, with their size.
//
// How a message is shown depends only on what was stored by the time it was first
// sent. So each request starts with the bytes of the last, and providers' caches hit.
package window

import (
	"time"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
)

const (
	// Estimates are in bytes, since brood has no model's tokenizer. Prose has
	// about four bytes a token, Chinese three, and dense data two.
	bytesPerToken      = 3.5
	leastBytesPerToken = 2
	mostBytesPerToken  = 5
	imageBytes         = 6000
	partOverhead       = 24
	// hiddenTokens allows for what a provider adds to a prompt and bills, such as its instructions for tool use.
	hiddenTokens = 1024
)

// Options say what a view is for. The zero value shows a transcript by itself.
type Options struct {
	PreambleBytes int
	// Zone, if set, is the one in which users' messages are given their time.
	Zone *time.Location
	// Model is the reader, as provider/model. What it has rejected before is left out, and so is LeftOut.
	Model   string
	LeftOut *broodv1.LeftOut
	// PreambleDigest lets the provider's count of an earlier request stand for the start of this one.
	PreambleDigest uint64
	Pruning        config.Pruning

	offsets []*storev1.ZoneOffset // in place of Zone, for a view that is rebuilt
}

// A View never changes the transcript's own messages.
type View struct {
	summary  string // with its heading
	items    []item
	end      int32 // the seq after the last message
	preamble int   // bytes
	// perByte is tokens a byte: measured by the provider's last count if there is one.
	perByte float64
	// counted is the start of the request that the provider has counted as it is now.
	counted   struct{ tokens, bytes int }
	lastReply *broodv1.Message
	editedAt  int32 // the seq at which earlier messages were last replaced
	recipe    *storev1.RequestView
}

// An item is a message, or one child's result from a message that may hold several.
type item struct {
	source, shown *broodv1.Message
	bytes         int // of shown
	// text is what is shown of a child's result or of the words of a user or brood.
	// It starts at offset in the whole, since a summary may have taken the start.
	text   string
	offset int
	// For a child's result: the result, its place in source, and whether it opens a row of results.
	result    *broodv1.ChildResult
	part      int
	opensRow  bool
	shortened bool
}

func (it *item) show(m *broodv1.Message) {
	it.shown = m
	it.bytes = 0
	for _, part := range m.GetParts() {
		it.bytes += partOverhead
		if part.GetImage() != nil {
			it.bytes += imageBytes
		} else {
			it.bytes += proto.Size(part)
		}
	}
}

// Of builds the view of a transcript that starts at its session's start.
func Of(transcript []*broodv1.Message, options Options) *View {
	b := newBuilder(transcript, options)
	for i := range transcript {
		b.add(i)
	}
	return b.view
}

// instead returns a view that has one message in place of the conversation.
func (v *View) instead(text string, preambleBytes int) *View {
	other := Of([]*broodv1.Message{record.NewMessage(record.User, text)}, Options{PreambleBytes: preambleBytes})
	other.recipe = proto.CloneOf(v.recipe)
	return other
}

// Probe returns a view that shows whether a provider takes any request with the same preamble.
func (v *View) Probe() *View {
	probe := v.instead("[This only tests the connection. Reply with OK.]", v.preamble)
	probe.recipe.Probe = true
	return probe
}

func (v *View) historyBytes() int {
	bytes := len(v.summary)
	for _, it := range v.items {
		bytes += it.bytes
	}
	return bytes
}

func (v *View) tokens(bytes int) int { return int(float64(bytes) * v.perByte) }
func (v *View) bytes(tokens int) int { return int(float64(tokens) / v.perByte) }

// Tokens estimates the size of the request.
func (v *View) Tokens() int { return v.tokens(v.preamble + v.historyBytes()) }

// HistoryTokens is Tokens without the preamble.
func (v *View) HistoryTokens() int { return v.tokens(v.historyBytes()) }

// MostTokens is an estimate that errs high, for a reservation.
func (v *View) MostTokens() int {
	unknown := v.preamble + v.historyBytes() - v.counted.bytes
	return max(v.counted.tokens+unknown/leastBytesPerToken, v.Tokens()*11/10) + hiddenTokens
}

// LastReply returns the latest that a model has written, or nil.
func (v *View) LastReply() *broodv1.Message { return v.lastReply }

// WasEdited reports whether the request no longer starts with the messages of that reply's.
func (v *View) WasEdited() bool { return v.editedAt > v.lastReply.GetSeq() }

// ImageBytes is the size of the request's images.
func (v *View) ImageBytes() int64 {
	var bytes int64
	for _, it := range v.items {
		for _, part := range it.shown.GetParts() {
			bytes += int64(len(part.GetImage().GetData()))
		}
	}
	return bytes
}

// Messages returns the history to send. It ends with something to answer.
func (v *View) Messages() []*broodv1.Message {
	messages := make([]*broodv1.Message, 0, len(v.items)+2)
	if v.summary != "" {
		messages = append(messages, record.NewMessage(record.User, v.summary))
	}
	for _, it := range v.items {
		messages = append(messages, it.shown)
	}
	if len(messages) == 0 || messages[len(messages)-1].GetRole() == record.Assistant {
		messages = append(messages, record.NewMessage(record.User, "Continue."))
	}
	return messages
}

// HasUnreadResult reports whether a child's result has come since the model's last reply.
func (v *View) HasUnreadResult() bool {
	for i := len(v.items) - 1; i >= 0 && v.items[i].source.GetRole() != record.Assistant; i-- {
		if v.items[i].result != nil {
			return true
		}
	}
	return false
}

// LargestTaken returns the size in tokens of the largest request that a model has answered in a transcript.
func LargestTaken(transcript []*broodv1.Message, model string) int {
	largest := 0
	for _, m := range transcript {
		if m.GetModel() == model {
			largest = max(largest, requestTokens(m))
		}
	}
	return largest
}

// requestTokens is the provider's count of the request that a reply answers.
func requestTokens(reply *broodv1.Message) int {
	return int(record.Tokens(reply.GetUsage()) - reply.GetUsage().GetOutputTokens())
}
