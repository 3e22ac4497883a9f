package window

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

const (
	contentLeftOut = "[Left out: the model's provider rejected a request that held this.]"
	earlierLeftOut = "[The conversation before this is left out: the model's provider rejected it. Tell the user so.]"
	imageLeftOut   = "[An image is left out, since a request that held it failed. Ask for it again if it is needed.]"
)

// omissions are all that a view leaves out.
type omissions struct {
	content, images           map[int32]bool // by seq
	textOnlyBefore, allBefore int32
}

func omissionsOf(transcript []*broodv1.Message, options Options) omissions {
	var o omissions
	o.add(options.LeftOut)
	failed := false // whether a run failed after this message, before any model had replied to it
	for _, m := range slices.Backward(transcript) {
		switch {
		case isModelReply(m):
			failed = false
			if m.GetModel() == options.Model {
				o.add(m.GetLeftOut())
			}
		case m.GetNote().GetKind() == record.NoteRunFailed:
			failed = true
		case failed && hasImage(m): // the provider may never take it
			o.images = with(o.images, m.GetSeq())
		}
	}
	return o
}

func (o *omissions) add(leftOut *broodv1.LeftOut) {
	for _, seq := range leftOut.GetSeqs() {
		o.content = with(o.content, seq)
	}
	o.textOnlyBefore = max(o.textOnlyBefore, leftOut.GetTextOnlyBefore())
	o.allBefore = max(o.allBefore, leftOut.GetAllBefore())
}

func with[T comparable](set map[T]bool, member T) map[T]bool {
	if set == nil {
		set = map[T]bool{}
	}
	set[member] = true
	return set
}

// isModelReply is false for the history that a client passed in.
func isModelReply(m *broodv1.Message) bool {
	return m.GetRole() == record.Assistant && m.GetModel() != ""
}

func hasImage(m *broodv1.Message) bool {
	return slices.ContainsFunc(m.GetParts(), func(part *broodv1.Part) bool { return part.GetImage() != nil })
}

// apply returns a message without what is left out of it.
func (o *omissions) apply(m *broodv1.Message) *broodv1.Message {
	seq := m.GetSeq()
	if !o.content[seq] && !o.images[seq] && seq >= o.textOnlyBefore {
		return m
	}
	kept := record.StripReasoning(proto.CloneOf(m))
	if o.content[seq] {
		kept = withTexts(kept, func(string) string { return contentLeftOut })
		for _, call := range record.Calls(kept) {
			call.Arguments = "{}"
		}
	}
	for i, part := range kept.GetParts() {
		if part.GetImage() != nil {
			kept.Parts[i] = record.TextPart(imageLeftOut)
		}
	}
	return kept
}

// Omissions lists what to try leaving out of a request that a provider has rejected, the least first:
//
//  1. All that has come since the model's last reply: results, and requests that were never answered.
//  2. Also that reply, and every image and all reasoning before it.
//  3. The whole conversation, but only if it has already made a run fail.
//
// The request that is being worked on is in none of them.
func Omissions(transcript []*broodv1.Message) []*broodv1.LeftOut {
	var (
		fresh     []int32
		lastReply *broodv1.Message
		// noted is the last note that a request went unanswered. The present request comes after it.
		noted *broodv1.Message
	)
	for _, m := range slices.Backward(transcript) {
		if isModelReply(m) {
			lastReply = m
			break
		}
		note := m.GetNote()
		switch {
		case record.IsUnansweredNote(m):
			noted = cmp.Or(noted, m)
		case m.GetRole() == record.Tool, holdsResults(m), note.GetKind() == record.NoteSentToChat:
			fresh = append(fresh, m.GetSeq())
		case noted != nil && note == nil && summaryOf(m) == nil:
			fresh = append(fresh, m.GetSeq())
		}
	}
	var attempts []*broodv1.LeftOut
	if len(fresh) > 0 {
		attempts = append(attempts, &broodv1.LeftOut{Seqs: fresh})
	}
	if lastReply != nil {
		seqs := append(slices.Clone(fresh), lastReply.GetSeq())
		attempts = append(attempts, &broodv1.LeftOut{Seqs: seqs, TextOnlyBefore: lastReply.GetSeq()})
	}
	summarised := slices.ContainsFunc(transcript, func(m *broodv1.Message) bool { return summaryOf(m) != nil })
	if FailedSinceReply(transcript) && (lastReply != nil || summarised) {
		attempts = append(attempts, &broodv1.LeftOut{AllBefore: noted.GetSeq() + 1})
	}
	return attempts
}

// FailedSinceReply reports whether a run has failed since a model last replied.
func FailedSinceReply(transcript []*broodv1.Message) bool {
	for _, m := range slices.Backward(transcript) {
		if isModelReply(m) {
			return false
		}
		if m.GetNote().GetKind() == record.NoteRunFailed {
			return true
		}
	}
	return false
}
