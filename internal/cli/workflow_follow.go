package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/cli/runview"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/workflow"
)

// showWorkflow follows a workflow until it ends, or waits for a decision that cannot be asked for here.
func (r *remote) showWorkflow(ctx context.Context, stdin io.Reader, runID string) error {
	changes := runview.ChangeLog{}
	typed := bufio.NewReader(stdin)
	for {
		run, err := r.awaitEndOrApproval(ctx, runID, changes)
		if err != nil {
			return r.printWorkflowError(err)
		}
		if record.Ended(run) || r.json || !terminal.IsTerminal(stdin) {
			return r.printWorkflowState(run)
		}
		decision, err := r.askForDecision(ctx, typed, run)
		if err != nil { // Ctrl-C or Ctrl-D leaves the run waiting
			return r.printWorkflowState(run)
		}
		_, err = r.patient.Decide(ctx, decision)
		if err != nil {
			r.note(clierr.Describe(err))
		}
	}
}

// awaitEndOrApproval returns the workflow's run once it has ended, or the first run of its tree that needs approval.
func (r *remote) awaitEndOrApproval(
	ctx context.Context, runID string, changes runview.ChangeLog,
) (*broodv1.Run, error) {
	var top *broodv1.Run
	for event, err := range r.patient.Events(ctx, &broodv1.WatchRequest{Id: runID}) {
		if err != nil {
			return nil, err
		}
		changes.Print(r.log, event.GetRuns()...)
		for _, run := range event.GetRuns() {
			if runview.NeedsApproval(run) {
				return run, nil
			}
			if run.GetId() == runID {
				top = run
			}
		}
	}
	return top, nil
}

// askForDecision puts a run's approval to the person at the terminal, until they give an answer.
func (r *remote) askForDecision(
	ctx context.Context, typed *bufio.Reader, run *broodv1.Run,
) (*broodv1.DecideRequest, error) {
	approval := run.GetApproval()
	wantsValue := approval.GetResponseSchema() != ""
	question := "Approve? [y/n] "
	if wantsValue {
		question = "Response, as JSON: "
	}
	for {
		fmt.Fprint(r.log, terminal.Printable(runview.Approval(run)), "\n", question)
		line, err := interruptible(ctx, func() (string, error) { return typed.ReadString('\n') })
		if err != nil {
			return nil, err
		}
		answer := strings.TrimSpace(line)
		switch {
		case wantsValue:
			return allowOnce(approval.GetId(), answer), nil
		case strings.HasPrefix(strings.ToLower(answer), "y"):
			return allowOnce(approval.GetId(), ""), nil
		case strings.HasPrefix(strings.ToLower(answer), "n"):
			return deny(approval.GetId()), nil
		}
	}
}

// An envelope is Lobster's account of a run, which --json prints.
type envelope struct {
	ProtocolVersion  int             `json:"protocolVersion"`
	OK               bool            `json:"ok"`
	Status           string          `json:"status,omitempty"`
	Output           json.RawMessage `json:"output,omitempty"`
	RequiresApproval json.RawMessage `json:"requiresApproval,omitempty"`
	RequiresInput    json.RawMessage `json:"requiresInput,omitempty"`
	Error            *envelopeError  `json:"error,omitempty"`
}

type envelopeError struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

// printWorkflowState takes a workflow's run that has ended, or a run that needs approval.
func (p *printer) printWorkflowState(run *broodv1.Run) error {
	result := envelope{
		ProtocolVersion:  1,
		OK:               true,
		Output:           json.RawMessage(cmp.Or(run.GetReply(), "[]")),
		RequiresApproval: json.RawMessage("null"),
		RequiresInput:    json.RawMessage("null"),
	}
	var text string
	switch {
	case run.GetState() == record.OK:
		result.Status = "ok"
		text = workflow.OutputText(run.GetReply())
	case run.GetState() == record.Cancelled:
		result.Status = "cancelled"
		text = "Cancelled: " + run.GetError()
	case record.Ended(run):
		return p.printWorkflowError(runview.Failure(run))
	default:
		approval := run.GetApproval()
		request := json.RawMessage(workflow.EnvelopeRequest(approval))
		if approval.GetResponseSchema() == "" {
			result.Status = "needs_approval"
			result.RequiresApproval = request
		} else {
			result.Status = "needs_input"
			result.RequiresInput = request
		}
		text = runview.Approval(run) + "\nThe run waits. Go on with: brood workflow resume " + approval.GetId()
	}
	if text == "" && !p.json {
		return nil
	}
	return p.report(result, "%s", text)
}

// printWorkflowError returns err, and under --json first prints it as an envelope.
func (p *printer) printWorkflowError(err error) error {
	if !p.json {
		return err
	}
	failure := &envelopeError{Type: "runtime_error", Message: clierr.Describe(err)}
	if clierr.IsUsage(err) {
		failure.Type = "parse_error"
	}
	return errors.Join(err, terminal.PrintJSON(p.out, envelope{ProtocolVersion: 1, Error: failure}))
}
