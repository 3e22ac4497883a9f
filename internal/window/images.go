package window

import (
	"slices"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

const (
	// maxToolImages keeps a request within what providers take, however many images its tools have returned.
	maxToolImages = 20
	// toolImagesDropped go at once, since each drop spoils the provider's cache.
	toolImagesDropped = 10

	oldImageLeftOut = "[This image is left out, to make room for newer ones. Get it again if it is needed.]"
)

// OldImages returns the images of tools' results that a view no longer shows, and so need no data.
// The seq is that of the message which pushed the last of them out.
func OldImages(transcript []*broodv1.Message) (old map[*broodv1.Part]bool, seq int32) {
	var shown []*broodv1.Part
	for _, m := range transcript {
		if m.GetRole() != record.Tool {
			continue
		}
		shown = slices.AppendSeq(shown, record.ImageParts(m))
		for len(shown) > maxToolImages {
			for _, part := range shown[:toolImagesDropped] {
				old = with(old, part)
			}
			shown = shown[toolImagesDropped:]
			seq = m.GetSeq()
		}
	}
	return old, seq
}

// ShownImages returns a message that holds those of a transcript's images that a view shows.
func ShownImages(transcript []*broodv1.Message) *broodv1.Message {
	old, _ := OldImages(transcript)
	all := slices.Collect(record.ImageParts(transcript...))
	return &broodv1.Message{Parts: slices.DeleteFunc(all, func(part *broodv1.Part) bool { return old[part] })}
}

// withoutOldParts returns a tool's message as it is shown.
func (b *builder) withoutOldParts(m *broodv1.Message) *broodv1.Message {
	isOld := func(part *broodv1.Part) bool { return b.oldImages[part] || b.cleared[part] }
	if !slices.ContainsFunc(m.GetParts(), isOld) {
		return m
	}
	kept := &broodv1.Message{Role: m.GetRole(), Seq: m.GetSeq()}
	for _, part := range m.GetParts() {
		switch {
		case b.cleared[part]:
			part = clearedNotice(part.GetToolResult())
		case b.oldImages[part]:
			part = record.TextPart(oldImageLeftOut)
		}
		kept.Parts = append(kept.Parts, part)
	}
	return kept
}
