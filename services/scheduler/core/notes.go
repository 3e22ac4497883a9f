package core

import (
	"slices"

	"google.golang.org/protobuf/proto"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	"github.com/brood-agents/brood/internal/trait"
)

// A note tells a session of something that happened outside it, such as a message that
// its user was sent and may well answer. It enters the transcript just before the next
// message from a user. It cannot enter sooner: the writer may be in the middle of a call.

// maxPendingNoteBytes bounds the notes that wait in one session. Beyond it the oldest are dropped.
const maxPendingNoteBytes = 64 << 10

// keepNote applies a patch to the notes that wait.
func (s *session) keepNote(patch *busv1.Patch) {
	if patch.GetFresh() {
		s.rec.PendingNotes = nil
	}
	if patch.GetNote() == nil {
		return
	}
	notes := append(s.rec.PendingNotes, patch.GetNote())
	bytes := 0
	for _, note := range notes {
		bytes += proto.Size(note)
	}
	for bytes > maxPendingNoteBytes && len(notes) > 1 {
		bytes -= proto.Size(notes[0])
		notes = slices.Delete(notes, 0, 1)
	}
	s.rec.PendingNotes = notes
}

// writePendingNotes moves the notes into the transcript, if r is about to read a user's
// message. A transient run leaves them, since its messages may be taken off again.
func (c *Core) writePendingNotes(r *run) {
	s := r.session
	if len(s.rec.GetPendingNotes()) == 0 || !r.steered() || trait.Transient(r.rec.GetSpec()) {
		return
	}
	for _, note := range s.rec.GetPendingNotes() {
		c.write(r, note)
	}
	s.rec.PendingNotes = nil
	c.touchSession(s)
}
