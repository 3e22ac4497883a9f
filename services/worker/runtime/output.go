package runtime

import (
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/schema"
)

// MaxRepairs is how often one run asks for a reply again because the last was not what its caller asked for.
const MaxRepairs = 2

// FinishWithOutput completes the step that holds the last reply of a run with an output schema. The step's
// checkpoint must be set. If the reply does not fit, the run goes on with RepairNote, or fails.
func FinishWithOutput(step *busv1.Step, state *busv1.Turn, reply string) {
	text := schema.Unfence(reply)
	output, misfit := checkOutput(state.GetRecord().GetSpec().GetOutputSchema(), text)
	switch {
	case misfit == nil:
		step.Next = &busv1.Step_Finish{Finish: &busv1.Finish{Reply: text, Output: output}}
	case state.GetChildren() > 0 || state.GetUnread(): // it has only stopped talking, and will reply again
		step.Next = &busv1.Step_Finish{Finish: &busv1.Finish{Reply: reply}}
	default:
		const advice = "[Your reply does not fit the JSON Schema: %v. Reply again, with only the corrected JSON.]"
		Repair(step, fmt.Sprintf(advice, misfit), "the reply does not fit the output schema: "+misfit.Error())
	}
}

func checkOutput(source, text string) (*structpb.Value, error) {
	wanted, err := schema.Compile(source)
	if err != nil {
		return nil, err
	}
	if err := wanted.Check(text); err != nil {
		return nil, err
	}
	output := &structpb.Value{}
	return output, output.UnmarshalJSON([]byte(text))
}

// Repair has the model told what is wrong with the reply in a step, or ends the run if that has been done enough.
func Repair(step *busv1.Step, advice, failure string) {
	if step.GetCheckpoint().GetRepairs() >= MaxRepairs {
		Fail(step, broodv1.EndReason_END_REASON_OUTPUT, "after %d tries, %s", MaxRepairs+1, failure)
		return
	}
	step.Checkpoint.Repairs++
	step.Checkpoint.RepairAdvice = record.Clean(advice)
}

// RepairNote returns the step that gives the model the advice that Repair has left, or nil if there is none.
func RepairNote(checkpoint *storev1.Checkpoint) *busv1.Step {
	advice := checkpoint.GetRepairAdvice()
	if advice == "" {
		return nil
	}
	told := proto.CloneOf(checkpoint)
	told.RepairAdvice = ""
	return &busv1.Step{Message: record.NewNote(&broodv1.Note{Kind: record.NoteRepair}, advice), Checkpoint: told}
}
