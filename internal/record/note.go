package record

import broodv1 "github.com/brood-agents/brood/gen/brood/v1"

// The kinds of note, by shorter names.
const (
	NoteRunStopped      = broodv1.NoteKind_NOTE_KIND_RUN_STOPPED
	NoteRunFailed       = broodv1.NoteKind_NOTE_KIND_RUN_FAILED
	NoteContinue        = broodv1.NoteKind_NOTE_KIND_CONTINUE
	NoteRepeatedFailure = broodv1.NoteKind_NOTE_KIND_REPEATED_FAILURE
	NoteLimits          = broodv1.NoteKind_NOTE_KIND_LIMITS
	NoteRepair          = broodv1.NoteKind_NOTE_KIND_REPAIR
	NoteSaving          = broodv1.NoteKind_NOTE_KIND_SAVING
	NoteExchange        = broodv1.NoteKind_NOTE_KIND_EXCHANGE
	NoteGoOn            = broodv1.NoteKind_NOTE_KIND_GO_ON
	NoteSentToChat      = broodv1.NoteKind_NOTE_KIND_SENT_TO_CHAT
)

// TimeLayout is how a model is told a time.
const TimeLayout = "Mon 2006-01-02 15:04 -07:00"

// NewNote makes a message from brood to a model. Code goes by its kind, so the text is free to change.
func NewNote(note *broodv1.Note, text string) *broodv1.Message {
	return &broodv1.Message{Role: Runtime, Parts: []*broodv1.Part{TextPart(text)}, Note: note}
}

// UnansweredNote follows a request whose run failed, or was stopped, before it had answered.
func UnansweredNote(failed bool) *broodv1.Message {
	kind, how := NoteRunStopped, "was stopped"
	if failed {
		kind = NoteRunFailed
		how = "failed"
	}
	return NewNote(&broodv1.Note{Kind: kind},
		"[The request above was not finished: its run "+how+". Take it up again only if what follows asks for that.]")
}

// IsUnansweredNote reports whether a message is an UnansweredNote.
func IsUnansweredNote(m *broodv1.Message) bool {
	kind := m.GetNote().GetKind()
	return kind == NoteRunStopped || kind == NoteRunFailed
}
