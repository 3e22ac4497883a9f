package agent

import (
	"slices"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

// A detour is a stretch of a run in which the model's replies are not for the run's reader: it saves
// notes, or talks with another session. A note opens it. Another note ends it, and so does any news.
type detour struct {
	*broodv1.Note // nil if there is none
	replies       int
	// isOvertaken says that news has come since, which the model is to answer as usual.
	isOvertaken bool
}

func (d detour) is(kind broodv1.NoteKind) bool { return d.GetKind() == kind && !d.isOvertaken }

func (d detour) isOpen() bool { return d.Note != nil && !d.isOvertaken }

// detour returns the one that no note has ended yet. It may be from an earlier run, which was stopped within it.
func (s *stepMaker) detour() (d detour) {
	for _, m := range slices.Backward(s.transcript) {
		switch kind := m.GetNote().GetKind(); {
		case kind == record.NoteGoOn || isFinalReply(m):
			return detour{}
		case kind == record.NoteSaving || kind == record.NoteExchange:
			d.Note = m.GetNote()
			return d
		case m.GetRole() == record.Assistant:
			d.replies++
		case isNews(m):
			d.isOvertaken = true
		}
	}
	return detour{}
}

func isFinalReply(m *broodv1.Message) bool {
	return m.GetRole() == record.Assistant && !m.GetCutOff() && len(record.Calls(m)) == 0
}

// end returns the note that ends a detour.
func (d detour) end() *broodv1.Message {
	text := "[Your notes are dealt with. Now go on with what you were asked, and reply as usual.]"
	if d.GetKind() == record.NoteExchange {
		text = "[The exchange is over. Go on with what you were asked: your replies no longer go to that session.]"
	}
	return record.NewNote(&broodv1.Note{Kind: record.NoteGoOn}, text)
}
