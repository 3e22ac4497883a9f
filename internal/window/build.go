package window

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

const (
	summaryHeading = "[Summary of the conversation so far]\n"
	startInSummary = "[The start of this is in the summary.]\n"
)

// A builder turns a transcript into a view, a message at a time.
type builder struct {
	Options
	transcript []*broodv1.Message
	view       *View
	omitted    omissions
	summary    *broodv1.Summary // the latest, if there is one
	summarySeq int32
	oldImages  map[*broodv1.Part]bool
	cleared    map[*broodv1.Part]bool // old results
	droppedAt  int32                  // the seq at which the last of either went
	bytes      int                    // of the request so far
}

func newBuilder(transcript []*broodv1.Message, options Options) *builder {
	b := &builder{Options: options, transcript: transcript, omitted: omissionsOf(transcript, options), summarySeq: -1}
	b.view = &View{preamble: options.PreambleBytes, perByte: 1 / bytesPerToken, items: make([]item, 0, len(transcript))}
	b.view.recipe = newRecipe(transcript, options)
	b.view.end = b.view.recipe.GetToSeq()
	b.oldImages, b.droppedAt = OldImages(transcript)
	cleared, clearedAt := clearedResults(transcript, options.Pruning)
	b.cleared = cleared
	b.droppedAt = max(b.droppedAt, clearedAt)
	for _, m := range slices.Backward(transcript) {
		if summary := summaryOf(m); summary != nil {
			b.summary = summary
			b.summarySeq = m.GetSeq()
			b.view.summary = strings.TrimSpace(b.stamp(m) + "\n\n" + summaryHeading + summary.GetText())
			break
		}
	}
	if b.omitted.allBefore > max(b.summarySeq, 0) {
		b.view.summary = earlierLeftOut
	}
	b.view.editedAt = max(b.summarySeq, b.droppedAt)
	b.bytes = options.PreambleBytes + len(b.view.summary)
	return b
}

func summaryOf(m *broodv1.Message) *broodv1.Summary {
	if parts := m.GetParts(); len(parts) > 0 {
		return parts[0].GetSummary()
	}
	return nil
}

func holdsResults(m *broodv1.Message) bool {
	parts := m.GetParts()
	return len(parts) > 0 && parts[0].GetChildResult() != nil
}

func (b *builder) add(i int) {
	m := b.transcript[i]
	switch {
	case m.GetSeq() < b.omitted.allBefore, summaryOf(m) != nil:
	case m.GetRole() == record.Assistant:
		b.addReply(m)
	case m.GetRole() == record.Tool:
		b.push(item{source: m}, b.omitted.apply(b.withoutOldParts(m)))
	case holdsResults(m):
		b.addResults(m)
	case m.GetNote().GetKind() == record.NoteLimits: // shown with the message before it
	default:
		b.addWords(m, b.headings(i))
	}
}

func (b *builder) push(it item, shown *broodv1.Message) {
	it.show(shown)
	b.view.items = append(b.view.items, it)
	b.bytes += it.bytes
}

func (b *builder) addReply(m *broodv1.Message) {
	shown := b.omitted.apply(m)
	counted := requestTokens(m)
	if isModelReply(m) {
		b.view.lastReply = m
	}
	if m.GetSeq() < b.view.editedAt {
		// Signed reasoning is bound to the history before it, which a summary or the drop of old parts has changed.
		shown = record.StripReasoning(proto.CloneOf(shown))
	} else if counted > 0 && b.PreambleBytes > 0 {
		// A count far below the estimate is from a server that leaves out cached tokens.
		b.view.perByte = max(float64(counted)/float64(b.bytes), 0.5/bytesPerToken)
		isSameStart := m.GetModel() == b.Model && m.GetPreambleDigest() == b.PreambleDigest && !b.wasTrimmed(counted)
		if isSameStart && b.PreambleDigest != 0 {
			b.view.counted.tokens = counted
			b.view.counted.bytes = b.bytes
		}
	}
	b.push(item{source: m}, shown)
}

// wasTrimmed reports whether a count is too low to be of the request so far.
func (b *builder) wasTrimmed(counted int) bool { return counted < b.bytes/mostBytesPerToken }

// summarised returns how much of a message the summary has taken: some parts, and some bytes of the next.
func (b *builder) summarised(m *broodv1.Message) (parts, bytes int) {
	if m.GetSeq() != b.summary.GetKeptFrom() {
		return 0, 0
	}
	return int(b.summary.GetKeptFromPart()), int(b.summary.GetKeptFromByte())
}

func (b *builder) addResults(m *broodv1.Message) {
	first, offset := b.summarised(m)
	for part := first; part < len(m.GetParts()); part++ {
		result, items := m.GetParts()[part].GetChildResult(), b.view.items
		it := item{source: m, result: result, part: part, offset: offset, text: ResultText(result.GetRun())[offset:]}
		it.opensRow = len(items) == 0 || items[len(items)-1].result == nil
		if b.omitted.content[m.GetSeq()] {
			it.text = contentLeftOut
			it.shortened = true
		}
		b.push(it, it.fenced())
		offset = 0
	}
}

// addWords adds a message from a user, or from brood. A workflow's journal has no text, and is not for a model.
func (b *builder) addWords(m *broodv1.Message, headings []*broodv1.Part) {
	kept := b.omitted.apply(m)
	it := item{source: m, text: record.Text(kept)}
	parts := slices.DeleteFunc(slices.Clone(kept.GetParts()), func(part *broodv1.Part) bool {
		return part.GetText() == "" && part.GetImage() == nil
	})
	if _, offset := b.summarised(m); offset > 0 && offset < len(it.text) {
		it.offset = offset
		it.text = it.text[offset:]
		images := slices.DeleteFunc(parts, func(part *broodv1.Part) bool { return part.GetImage() == nil })
		parts = append([]*broodv1.Part{record.TextPart(startInSummary + it.text)}, images...)
	}
	if len(parts) > 0 {
		b.push(it, &broodv1.Message{Role: record.User, Note: m.GetNote(), Parts: append(headings, parts...)})
	}
}

// headings returns what goes before a user's message: its time, and the limits of its run.
//
// Of the messages that were stored together only the last gets them. The others may be a history
// that a client passes in anew with each request, and a new time would spoil its cache entry.
func (b *builder) headings(i int) []*broodv1.Part {
	m := b.transcript[i]
	if m.GetRole() != record.User {
		return nil
	}
	var next *broodv1.Message
	if i+1 < len(b.transcript) {
		next = b.transcript[i+1]
	}
	passedIn := next.GetRole() == record.User || next.GetRole() == record.Assistant && next.GetModel() == ""
	if passedIn && next.GetTime().AsTime().Equal(m.GetTime().AsTime()) {
		return nil
	}
	var headings []*broodv1.Part
	if stamp := b.stamp(m); stamp != "" {
		headings = append(headings, record.TextPart(stamp))
	}
	if next.GetNote().GetKind() == record.NoteLimits {
		headings = append(headings, record.TextPart(record.Text(next)))
	}
	return headings
}

func (b *builder) stamp(m *broodv1.Message) string {
	if b.Zone == nil && b.offsets == nil || m.GetTime() == nil {
		return ""
	}
	return "[" + b.localTime(m.GetTime().AsTime()).Format(record.TimeLayout) + "]"
}
