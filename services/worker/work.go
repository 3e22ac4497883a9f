package worker

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/telemetry"
	"github.com/brood-agents/brood/services/worker/tools"
	"github.com/brood-agents/brood/services/worker/window"
)

const (
	parallelReads = 8
	approvalLife  = 30 * time.Minute
	errorPrefix   = "Error: "
)

var (
	errInterrupted = errors.New("interrupted: its worker was lost while this call was under way, so it may have taken effect. " +
		"It was not run again; check before you repeat it")
	errSkipped = errors.New("skipped: a new message arrived first. Read it, then repeat this call if it is still needed")
)

// openCalls returns the calls of the last reply that have no result.
func (t *turn) openCalls() []*broodv1.ToolCall {
	open := t.rec.GetOpenCalls()
	if len(open) == 0 {
		return nil
	}
	reply := t.transcript.messages[t.rec.GetReplySeq()-t.state.GetSession().GetStart()]
	return slices.DeleteFunc(record.Calls(reply), func(call *broodv1.ToolCall) bool {
		return !slices.ContainsFunc(open, func(open *storev1.OpenCall) bool { return open.GetId() == call.GetId() })
	})
}

// work adds to a step as many calls as can share it, in the model's order.
// Actions commit with the step. Reads run side by side. A call with side
// effects ends the step, and runs only once that step, its intent, is committed.
func (t *turn) work(s *setup, step *busv1.Step, calls []*broodv1.ToolCall) *busv1.Step {
	// What has been paid for or done is committed before anything slow begins.
	mustCommit := step.GetUsage() != nil
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	intent := t.intent
	t.intent = nil
calls:
	for _, call := range calls {
		result := &broodv1.ToolResult{CallId: call.GetId()}
		if call.GetId() == t.rec.GetStartedCall() {
			switch {
			case intent == nil:
				t.fill(s, result, "", errInterrupted)
			case t.state.GetSteered():
				t.fill(s, result, "", errSkipped)
			case t.run(s, call, intent, result) != nil && t.lease.Context().Err() != nil:
				return nil
			}
			step.Results, mustCommit = append(step.Results, result), true
			continue
		}
		plan, err := t.prepare(s, call)
		switch {
		case err != nil && t.lease.Context().Err() != nil:
			break calls
		case err != nil:
			t.fill(s, result, "", err)
			step.Results = append(step.Results, result)
		case plan.Ask != nil:
			plan.Ask.Id = s.NewApprovalID(t.lease.Context())
			step.Next = &busv1.Step_WaitFor{WaitFor: &busv1.WaitFor{
				Waits: []*storev1.Wait{record.ApprovalWait(call.GetId(), plan.Ask)}, ExpiresAfter: durationpb.New(approvalLife),
			}}
			break calls
		case t.repeatsToChat(s, step, plan.Action.GetPost()):
			t.fill(s, result, "Not sent again: the chat already has this text.", nil)
			step.Results = append(step.Results, result)
		case plan.Action != nil:
			plan.Action.CallId = call.GetId()
			step.Actions, mustCommit = append(step.Actions, plan.Action), true
			if plan.Action.GetSend().GetWait() != nil {
				break calls
			}
		case plan.Effects:
			t.intent, step.Next, step.Activity = plan, &busv1.Step_StartCall{StartCall: call.GetId()}, call.GetName()
			break calls
		case mustCommit:
			step.Activity = call.GetName()
			break calls
		default:
			step.Results = append(step.Results, result)
			reads.Go(func() error { return t.run(s, call, plan, result) })
		}
	}
	if reads.Wait() != nil && t.lease.Context().Err() != nil {
		return nil
	}
	return step
}

// prepare checks a call against the policy in force, whatever was offered, and applies a decision on it.
func (t *turn) prepare(s *setup, call *broodv1.ToolCall) (*tools.Call, error) {
	i := slices.IndexFunc(s.offered, func(tool *tools.Tool) bool { return tool.Name == call.GetName() })
	switch {
	case call.GetFault() != "":
		return nil, errors.New(call.GetFault())
	case i < 0:
		return nil, fmt.Errorf("the tool %q is not available here: it is unknown, or not allowed by policy", call.GetName())
	}
	plan, err := s.offered[i].Prepare(t.lease.Context(), s.Env, call.GetArguments())
	wait := record.WaitOn(t.rec, call.GetId())
	if err != nil || wait.GetApproval() == nil {
		return plan, err
	}
	switch record.DecisionOf(wait) {
	case broodv1.Decision_DECISION_ALLOW_ALWAYS:
		if plan.Remember != nil {
			err = plan.Remember(t.lease.Context())
		}
	case broodv1.Decision_DECISION_ALLOW_ONCE:
	case broodv1.Decision_DECISION_EXPIRED:
		err = errors.New("not run: nobody approved it in time")
	default:
		err = errors.New("not run: the request for approval was denied")
	}
	plan.Ask = nil
	return plan, err
}

// run carries out a plan and fills in its result. The error is the tool's.
func (t *turn) run(s *setup, call *broodv1.ToolCall, plan *tools.Call, result *broodv1.ToolResult) error {
	start := time.Now()
	text, err := t.guarded(t.lease.Context(), plan)
	t.fill(s, result, text, err)
	span, outcome := telemetry.FinishedSpan{Name: "execute_tool " + call.GetName(), Start: start, Attributes: []attribute.KeyValue{
		attribute.String("gen_ai.operation.name", "execute_tool"), attribute.String("gen_ai.tool.name", call.GetName()),
		attribute.String("gen_ai.tool.call.id", call.GetId()),
	}}, "ok"
	if err != nil {
		span.Err, outcome = errors.New("the tool returned an error"), "error"
	}
	t.span(span)
	t.toolCalls.Add(t.lease.Context(), 1, metric.WithAttributes(attribute.String("tool", call.GetName()), attribute.String("outcome", outcome)))
	return err
}

// guarded keeps a tool's panic from taking the worker's other turns with it.
func (t *turn) guarded(ctx context.Context, plan *tools.Call) (text string, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			t.log().Error("a tool panicked", "cause", cause, "stack", string(debug.Stack()))
			err = errors.New("the tool failed because of a fault in brood")
		}
	}()
	return plan.Run(ctx)
}

// fill makes what a tool returned fit for a transcript: valid text, with no secret, of a size that suits the model.
func (t *turn) fill(s *setup, result *broodv1.ToolResult, text string, err error) {
	if err != nil {
		text, result.IsError = strings.TrimSpace(errorPrefix+err.Error()+"\n"+text), true
	}
	result.Text = window.Shorten(record.Clean(s.Mask(text)), s.ResultLimit())
}
