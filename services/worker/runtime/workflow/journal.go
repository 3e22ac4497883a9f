package workflow

import (
	"cmp"
	"context"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/workflow"
)

const (
	started = broodv1.WorkflowPhase_WORKFLOW_PHASE_STARTED
	done    = broodv1.WorkflowPhase_WORKFLOW_PHASE_DONE
	failed  = broodv1.WorkflowPhase_WORKFLOW_PHASE_FAILED
)

// A journal is what a workflow's transcript says of its operations.
type journal struct {
	messagesRead int
	outcomeCount int
	outcomeBytes int
	source       *broodv1.WorkflowSource
	outcomes     map[string]*workflow.Outcome // by the operation's key
	starts       map[string]start             // likewise
	children     map[string]string            // the keys of agent steps without an outcome, by run id
}

type start struct {
	at    time.Time
	by    string // the run, which differs from this one after a retry
	child string // of an agent step
}

// catchUp reads the messages that are new.
func (j *journal) catchUp(ctx context.Context, db *store.Store, messages []*broodv1.Message) error {
	for ; j.messagesRead < len(messages); j.messagesRead++ {
		m := messages[j.messagesRead]
		for _, part := range m.GetParts() {
			switch kind := part.GetKind().(type) {
			case *broodv1.Part_Workflow:
				j.source = kind.Workflow
			case *broodv1.Part_WorkflowEvent:
				j.note(kind.WorkflowEvent, m)
			case *broodv1.Part_ToolResult:
				j.noteSpawnResult(kind.ToolResult)
			case *broodv1.Part_ChildResult:
				if err := j.noteChildResult(ctx, db, kind.ChildResult); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// noteSpawnResult fails a step whose spawn the scheduler refused. A spawn's call has its child's id.
func (j *journal) noteSpawnResult(result *broodv1.ToolResult) {
	if result.GetIsError() {
		j.childEnded(result.GetCallId(), "the agent could not be started: "+result.GetText(), true)
	}
}

func (j *journal) noteChildResult(ctx context.Context, db *store.Store, result *broodv1.ChildResult) error {
	child := result.GetRun()
	if child.GetEndReason() == broodv1.EndReason_END_REASON_PARENT_ENDED {
		// It went down with an earlier run. That is no outcome, and the retry resumes the step.
		delete(j.children, child.GetId())
		return nil
	}
	if isCut := result.GetReplyBytes() > int64(len(child.GetReply())); isCut {
		whole, err := db.Run(ctx, child.GetId())
		if err != nil {
			return err
		}
		child = whole.GetRun()
	}
	j.childEnded(child.GetId(), cmp.Or(child.GetReply(), child.GetError()), child.GetState() != record.OK)
	return nil
}

func (j *journal) note(event *broodv1.WorkflowEvent, m *broodv1.Message) {
	key := event.GetKey()
	if event.GetPhase() != started {
		j.settle(key, event.GetText(), event.GetPhase() == failed)
		return
	}
	delete(j.outcomes, key) // a retry does it anew
	j.starts[key] = start{m.GetTime().AsTime(), m.GetRunId(), event.GetRunId()}
	if event.GetRunId() != "" {
		j.children[event.GetRunId()] = key
	}
}

func (j *journal) childEnded(id, text string, failed bool) {
	if key, waited := j.children[id]; waited {
		delete(j.children, id)
		j.settle(key, text, failed)
	}
}

func (j *journal) settle(key, text string, failed bool) {
	j.outcomeCount++
	j.outcomeBytes += len(text)
	j.outcomes[key] = &workflow.Outcome{Order: j.outcomeCount, Text: text, Failed: failed}
}
