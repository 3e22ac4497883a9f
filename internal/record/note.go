package record

import broodv1 "github.com/brood-agents/brood/gen/brood/v1"

// The kinds of note, by shorter names.
const (
	NoteRunStopped      = broodv1.NoteKind_NOTE_KIND_RUN_STOPPED
	NoteRunFailed       = broodv1.NoteKind_NOTE_KIND_RUN_FAILED
	NoteContinue        = broodv1.NoteKind_NOTE_KIND_CONTINUE
	NoteRepeatedFailure = broodv1.NoteKind_NOTE_KIND_REPEATED_FAILURE
	NoteLimits          = broodv1.NoteKind_NOTE_KIND_LIMITS
	NoteSentToChat      = broodv1.NoteKind_NOTE_KIND_SENT_TO_CHAT
)

// TimeLayout is how a model is told a time.
const TimeLayout = "Mon 2006-01-02 15:04 -07:00"

// untypedNotes are the two notes that release 0.1 stored as text alone. These texts must never change.
var untypedNotes = map[string]broodv1.NoteKind{
	"[The request above was not finished: its run was stopped. " +
		"Take it up again only if what follows asks for that.]": NoteRunStopped,
	"[The request above was not finished: its run failed. " +
		"Take it up again only if what follows asks for that.]": NoteRunFailed,
}

// NewNote makes a message from brood to a model. Code goes by its kind, so the text is free to change.
func NewNote(note *broodv1.Note, text string) *broodv1.Message {
	return &broodv1.Message{Role: Runtime, Parts: []*broodv1.Part{TextPart(text), NotePart(note)}}
}

// NotePart makes the part that says what a message means.
func NotePart(note *broodv1.Note) *broodv1.Part {
	return &broodv1.Part{Kind: &broodv1.Part_Note{Note: note}}
}

// NoteOf returns a message's note, or nil.
func NoteOf(m *broodv1.Message) *broodv1.Note {
	if m.GetRole() != Runtime {
		return nil
	}
	parts := m.GetParts()
	for _, part := range parts {
		if note := part.GetNote(); note != nil {
			return note
		}
	}
	if len(parts) != 1 {
		return nil
	}
	if kind, known := untypedNotes[parts[0].GetText()]; known {
		return &broodv1.Note{Kind: kind}
	}
	return nil
}

// UnansweredNote follows a request whose run failed, or was stopped, before it had answered.
func UnansweredNote(failed bool) *broodv1.Message {
	kind, how := NoteRunStopped, "was stopped"
	if failed {
		kind, how = NoteRunFailed, "failed"
	}
	return NewNote(&broodv1.Note{Kind: kind},
		"[The request above was not finished: its run "+how+". Take it up again only if what follows asks for that.]")
}

// IsUnansweredNote reports whether a message is an UnansweredNote.
func IsUnansweredNote(m *broodv1.Message) bool {
	kind := NoteOf(m).GetKind()
	return kind == NoteRunStopped || kind == NoteRunFailed
}
