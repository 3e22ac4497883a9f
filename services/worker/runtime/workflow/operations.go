package workflow

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/retry"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/internal/telemetry"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/internal/workflow"
	"github.com/brood-agents/brood/services/worker/shell"
	"github.com/brood-agents/brood/services/worker/tools"
)

const maxOutputBytes = 4 << 20

// carryOut begins an operation, or sees to one that has begun. intent is its plan if the last step announced it.
func (m *move) carryOut(op workflow.Operation, intent *tools.Call) error {
	begun := m.startedHere(op.Key)
	switch {
	case op.State != nil:
		return m.useState(op)
	case op.Timer > 0:
		m.runTimer(op, begun)
	case op.Gate != nil:
		if decided, err := m.decision(op.Key, op.Gate); decided {
			m.settleNow(op.Key, record.WaitOn(m.env.Record, op.Key).GetResolution().GetResponse(), err)
		}
	case op.Agent != nil:
		if !begun && m.live < m.env.Agent.Subagents.MaxChildren {
			return m.spawn(op)
		}
	case intent != nil:
		m.launch(op.Key, intent)
	case m.commands[op.Key] != nil:
	case begun:
		m.record(outcome(op.Key, "", errors.New("interrupted: its worker was lost while the command ran, so it may have taken effect")))
	case !m.Draining() && len(m.commands)+len(m.intents) < maxCommands:
		m.announce(op)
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
	agent, key, value := m.env.Agent.ID, op.State.Key, []byte(op.State.Set)
	err := validate.Key("the state's key", op.State.Key)
	if err != nil {
		m.settleNow(op.Key, "", err)
		return nil
	}
	owner := m.env.Record.GetSpec().GetRights()
	if len(value) == 0 {
		value, err = m.env.DB.WorkflowValue(m.ctx, owner, agent, key)
	} else {
		err = m.env.DB.PutWorkflowValue(m.ctx, owner, agent, key, value)
	}
	if err == nil {
		m.settleNow(op.Key, string(value), nil)
	}
	return err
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
	resumed, err := m.resume(m.journal.starts[op.Key].child)
	if err != nil {
		return err
	}
	submission = cmp.Or(resumed, submission)
	m.live++
	m.record(&broodv1.WorkflowEvent{Key: op.Key, Phase: started, RunId: submission.GetRun().GetId()})
	m.act(submission.GetRun().GetId(), "sessions_spawn", &busv1.Action{Kind: &busv1.Action_Spawn{Spawn: submission}})
	return nil
}

// resume plans the retry of the agent that an earlier run had on a step. It returns nil if the step must start anew.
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

// announce puts a command through the agent's rules, and commits the intent to run it.
func (m *move) announce(op workflow.Operation) {
	sh, command := m.env.Shell(), shell.Command{Line: op.Shell.Script, Workdir: op.Shell.Dir, Env: op.Shell.Env}
	vetted, err := m.env.Vet(m.ctx, sh, &command)
	if err == nil && vetted.Ask != nil {
		var decided bool
		if decided, err = m.decision(op.Key, vetted.Ask); !decided {
			return
		}
		decision := record.DecisionOf(record.WaitOn(m.env.Record, op.Key))
		if decision == broodv1.Decision_DECISION_ALLOW_ALWAYS && vetted.Remember != nil {
			err = vetted.Remember(m.ctx)
		}
	}
	if m.ctx.Err() != nil {
		return
	}
	if err != nil {
		m.settleNow(op.Key, "", err)
		return
	}
	env := m.env
	vetted.Run = func(ctx context.Context) (string, error) {
		stdout, stderr := &boundedOutput{}, &shell.Output{Limit: 4 << 10}
		command.Stdin, command.Stdout, command.Stderr = strings.NewReader(op.Shell.Stdin), stdout, stderr
		switch code, err := sh.Run(ctx, command); {
		case stdout.overflowed:
			return "", fmt.Errorf("the command wrote more than %d MiB", maxOutputBytes>>20)
		case err != nil:
			return "", err
		case code != 0:
			said := cmp.Or(strings.TrimSpace(env.Mask(stderr.String())), record.Clip(strings.TrimSpace(env.Mask(stdout.text.String())), 4<<10))
			return "", fmt.Errorf("the command failed (%d): %s", code, said)
		default:
			return env.Mask(stdout.text.String()), nil
		}
	}
	m.intents[op.Key] = vetted
	m.record(&broodv1.WorkflowEvent{Key: op.Key, Phase: started, Text: record.Clip(record.Clean(op.Shell.Script), 500)})
}

func (m *move) launch(key string, intent *tools.Call) {
	ctx, cancel := context.WithCancel(m.ctx)
	m.commands[key] = cancel
	d := m.Driver
	d.running.Go(func() {
		span := telemetry.FinishedSpan{Name: "execute_tool exec", Start: time.Now(), Attributes: []attribute.KeyValue{
			attribute.String("gen_ai.operation.name", "execute_tool"), attribute.String("gen_ai.tool.name", "exec"), attribute.String("brood.workflow.step", key),
		}}
		text, err := intent.Run(ctx)
		if err != nil {
			span.Err = errors.New("the command failed")
		}
		if d.Span(span); ctx.Err() != nil {
			return
		}
		select {
		case d.results <- outcome(key, text, err):
		case <-ctx.Done():
		}
	})
}

// A boundedOutput fails the writer that passes its limit, since cut data would be wrong data.
type boundedOutput struct {
	text       bytes.Buffer
	overflowed bool
}

func (o *boundedOutput) Write(p []byte) (int, error) {
	if o.overflowed = o.overflowed || o.text.Len()+len(p) > maxOutputBytes; o.overflowed {
		return 0, errors.New("too much output")
	}
	return o.text.Write(p)
}
