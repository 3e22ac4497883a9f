package core

import (
	"slices"

	"google.golang.org/protobuf/proto"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
)

// A job's message reaches a chat from another session, and the person may well
// answer it. So the chat's session keeps a note of it, and the note enters the
// transcript just before the next message from a user. It cannot enter sooner:
// the session may be held by a run that is in the middle of a call.

// maxSentToChatBytes bounds the notes that wait in one session. Beyond it the oldest are dropped.
const maxSentToChatBytes = 64 << 10

// keepSentToChat applies a patch to the notes that wait.
func (s *session) keepSentToChat(patch *busv1.Patch) {
	if patch.GetFresh() {
		s.rec.SentToChat = nil
	}
	if patch.GetSentToChat() == nil {
		return
	}
	notes := append(s.rec.SentToChat, patch.GetSentToChat())
	bytes := 0
	for _, note := range notes {
		bytes += proto.Size(note)
	}
	for bytes > maxSentToChatBytes && len(notes) > 1 {
		bytes -= proto.Size(notes[0])
		notes = slices.Delete(notes, 0, 1)
	}
	s.rec.SentToChat = notes
}

// writeSentToChat moves the notes into the transcript, if r is about to read a user's
// message. A heartbeat leaves them, since its messages may be taken off again.
func (c *Core) writeSentToChat(r *run) {
	s := r.session
	if len(s.rec.GetSentToChat()) == 0 || !r.steered() || r.rec.GetSpec().GetDuty().GetBeat() {
		return
	}
	for _, note := range s.rec.GetSentToChat() {
		c.write(r, note)
	}
	s.rec.SentToChat = nil
	c.touchSession(s)
}
