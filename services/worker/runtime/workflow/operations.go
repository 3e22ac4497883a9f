package workflow

import (
	"cmp"
	"errors"
	"time"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/encoding/protojson"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/retry"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/internal/workflow"
	"github.com/brood-agents/brood/services/worker/tools"
)

var errInterrupted = errors.New("interrupted: its worker was lost while the command ran, so it may have taken effect")

// carryOut begins an operation, or sees to one that has begun. intent is set for a command whose start the
// last step committed. An error is the store's.
func (m *move) carryOut(op workflow.Operation, intent *tools.Call) error {
	begun := m.startedHere(op.Key)
	switch {
	case op.State != nil:
		return m.useState(op)
	case op.Lessons != nil:
		return m.useLessons(op)
	case op.Timer > 0:
		m.runTimer(op, begun)
	case op.Approval != nil:
		decided, denial := m.decision(op.Key, op.Approval)
		if decided {
			m.settleNow(op.Key, record.WaitOn(m.env.Record, op.Key).GetResolution().GetResponse(), denial)
		}
	case op.Agent != nil:
		if !begun && m.live < m.env.Agent.Subagents.MaxChildren {
			return m.spawn(op)
		}
	case intent != nil:
		m.launch(op.Key, intent)
	case m.commands[op.Key] != nil: // it is running
	case begun:
		m.record(outcome(op.Key, "", errInterrupted))
	case !m.Draining() && len(m.commands)+len(m.intents) < maxCommands:
		m.prepareCommand(op)
	}
	return nil
}

func outcome(key, text string, err error) *broodv1.WorkflowEvent {
	if err != nil {
		return &broodv1.WorkflowEvent{Key: key, Phase: failed, Text: record.Clean(err.Error())}
	}
	return &broodv1.WorkflowEvent{Key: key, Phase: done, Text: record.Clean(text)}
}

// settleNow journals an operation that ends in the step that begins it.
func (m *move) settleNow(key, text string, err error) {
	m.record(&broodv1.WorkflowEvent{Key: key, Phase: started})
	m.record(outcome(key, text, err))
}

func (m *move) runTimer(op workflow.Operation, begun bool) {
	switch due := m.journal.starts[op.Key].at.Add(op.Timer); {
	case !begun:
		m.record(&broodv1.WorkflowEvent{Key: op.Key, Phase: started, Text: op.Timer.String()})
	case !due.After(time.Now()):
		m.record(outcome(op.Key, "", nil))
	case m.wake.IsZero() || due.Before(m.wake):
		m.wake = due
	}
}

// decision returns a person's answer for an operation, or else puts the question.
func (m *move) decision(key string, question *broodv1.Approval) (decided bool, err error) {
	if wait := record.WaitOn(m.env.Record, key); wait != nil {
		switch record.DecisionOf(wait) {
		case broodv1.Decision_DECISION_ALLOW_ONCE, broodv1.Decision_DECISION_ALLOW_ALWAYS:
			return true, nil
		case broodv1.Decision_DECISION_DENY:
			return true, errors.New("the request for approval was denied")
		default: // a timer ended the wait, and the question stands as it was shown
			m.ask = record.ApprovalWait(key, wait.GetApproval())
		}
	}
	m.ask = cmp.Or(m.ask, record.ApprovalWait(key, question))
	return false, nil
}

// useState is safe to repeat, so it needs no intent.
func (m *move) useState(op workflow.Operation) error {
	agent, key := m.env.Agent.ID, op.State.Key
	err := validate.Key("the state's key", key)
	if err != nil {
		m.settleNow(op.Key, "", err)
		return nil
	}
	owner := m.env.Record.GetSpec().GetRights()
	value := []byte(m.env.RestoreSecrets(op.State.Set)) // a placeholder would mean nothing to a later run
	if len(value) == 0 {
		value, err = m.env.DB.WorkflowValue(m.ctx, owner, agent, key)
	} else {
		err = m.env.DB.PutWorkflowValue(m.ctx, owner, agent, key, value)
	}
	if err != nil {
		return err
	}
	m.settleNow(op.Key, m.env.HideSecrets(string(value)), nil)
	return nil
}

func (m *move) spawn(op workflow.Operation) error {
	// Whoever has the API's token may name any agent. A model that started the workflow may not.
	parent := m.env.Maker()
	parent.AnyAgent = m.env.Record.GetSpec().GetSenderSessionKey() == ""
	submission, refused := submit.Spawn(m.env.Config, parent, op.Agent, trace.SpanContext{})
	if refused != nil {
		m.settleNow(op.Key, "", refused)
		return nil
	}
	if !parent.AnyAgent && !m.approveSpawn(op) {
		return nil
	}
	resumed, err := m.resume(m.journal.starts[op.Key].child)
	if err != nil {
		return err
	}
	submission = cmp.Or(resumed, submission)
	m.live++
	m.record(&broodv1.WorkflowEvent{Key: op.Key, Phase: started, RunId: submission.GetRun().GetId()})
	spawn := &busv1.Action{Kind: &busv1.Action_Spawn{Spawn: submission}}
	m.act(submission.GetRun().GetId(), policy.SessionsSpawn, spawn)
	return nil
}

// approveSpawn keeps a model from using a workflow to spawn without the approval that its own call would need.
// It reports whether the spawn may go ahead now.
func (m *move) approveSpawn(op workflow.Operation) bool {
	if !m.env.NeedsApproval(policy.SessionsSpawn) {
		return true
	}
	arguments, _ := protojson.Marshal(op.Agent) // a spawn that has been accepted is valid text
	call, err := m.env.CheckTool(m.ctx, policy.SessionsSpawn, string(arguments))
	decided := true
	if err == nil && call.Wait != nil {
		decided, err = m.approveCall(op.Key, call)
	}
	if err != nil && m.ctx.Err() == nil {
		m.settleNow(op.Key, "", err)
	}
	return decided && err == nil
}

// resume makes the retry of the agent that an earlier run had on a step. It returns nil if the step must start anew.
func (m *move) resume(childID string) (*busv1.Submit, error) {
	if childID == "" {
		return nil, nil
	}
	child, err := m.env.DB.Run(m.ctx, childID)
	var submission *busv1.Submit
	if err == nil && child.GetRun().GetState() != record.OK {
		submission, err = retry.Resume(m.ctx, m.env.Config, m.env.DB, child)
	}
	if refusal.Reason(err) != 0 {
		return nil, nil
	}
	return submission, err
}
