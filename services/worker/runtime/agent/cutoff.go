package agent

import (
	"slices"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/outgoing"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/services/worker/runtime"
)

// maxContinuations is how often one run asks for more of one reply.
const maxContinuations = 3

// A cutReply is a reply that has reached the cap on output, with all its pieces so far.
// The zero value is none.
//
// Each piece is stored as it came, and is followed by a note that asks for more and holds the
// joined text. So the reply survives a lost worker, a summary and a retry of the run.
type cutReply struct {
	text          string
	continuations int32
	needsNote     bool // the last piece has no note yet
}

// unfinishedReply returns the reply that a run has to go on with.
func unfinishedReply(transcript []*broodv1.Message, run *broodv1.Run) cutReply {
	var lastPiece *broodv1.Message
	var cut cutReply
	for _, m := range slices.Backward(transcript) {
		own := m.GetRunId() == run.GetId()
		if !own && record.Predecessor(run) == "" || record.IsUnansweredNote(m) {
			break
		}
		if note := m.GetNote(); note.GetKind() == record.NoteContinue {
			cut.text = note.GetReplySoFar()
			if own {
				cut.continuations = note.GetContinuations()
			}
			break
		}
		if m.GetRole() == record.Assistant {
			if !m.GetCutOff() || lastPiece != nil {
				break
			}
			lastPiece = m
		}
	}
	if lastPiece != nil {
		cut.text = outgoing.Join(cut.text, record.Text(lastPiece))
		cut.needsNote = true
	}
	return cut
}

func (cut cutReply) note() *broodv1.Note {
	return &broodv1.Note{Kind: record.NoteContinue, ReplySoFar: cut.text, Continuations: cut.continuations}
}

// askForTheRest makes the step that follows a piece. The note is written even if the run
// gives up, since it is what makes all the pieces the run's partial text.
func (s *stepMaker) askForTheRest(cut cutReply) *busv1.Step {
	text := "[Your reply was cut off at the length limit. Unless a newer message asks otherwise, " +
		"write the rest now, with no preface. The reader gets the pieces joined.]"
	if seam := outgoing.Seam(cut.text); seam != "" {
		text += "\nBegin by repeating its last words exactly:\n" + seam
	}
	cut.continuations++
	step := &busv1.Step{Message: record.NewNote(cut.note(), text)}
	if cut.continuations > maxContinuations {
		return runtime.Fail(step, broodv1.EndReason_END_REASON_CUT_SHORT,
			"the reply was cut off %d times at the limit of %d tokens (params.maxTokens)",
			cut.continuations, s.Model.MaxTokens)
	}
	return step
}
