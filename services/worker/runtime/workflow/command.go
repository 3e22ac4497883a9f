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

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/telemetry"
	"github.com/brood-agents/brood/internal/workflow"
	"github.com/brood-agents/brood/services/worker/shell"
	"github.com/brood-agents/brood/services/worker/tools"
)

const (
	maxOutputBytes = 4 << 20
	// quotedOutputBytes is how much of a failed command's output its error has.
	quotedOutputBytes = 4 << 10
	quotedScriptBytes = 500
)

// prepareCommand puts a command through the agent's rules. If it may run, this step commits
// the intent to run it and the next one launches it, so that no command ever runs twice.
func (m *move) prepareCommand(op workflow.Operation) {
	sh := m.env.Shell()
	command := shell.Command{Line: op.Shell.Script, Workdir: op.Shell.Dir, Env: op.Shell.Env}
	call, err := m.env.CheckCommand(m.ctx, sh, &command)
	if err == nil && call.Wait != nil {
		var decided bool
		decided, err = m.approveCall(op.Key, call)
		if !decided {
			return
		}
	}
	if m.ctx.Err() != nil {
		return
	}
	if err != nil {
		m.settleNow(op.Key, "", err)
		return
	}
	// The journal has placeholders for secrets. A command gets what the steps before it wrote.
	restore := m.env.RestoreSecrets
	command.Line = restore(command.Line)
	command.Stdin = strings.NewReader(restore(op.Shell.Stdin))
	command.Env = map[string]string{}
	for name, value := range op.Shell.Env {
		command.Env[name] = restore(value)
	}
	mask := m.env.HideSecrets
	call.Run = func(ctx context.Context) (string, error) { return runCommand(ctx, sh, command, mask) }
	m.intents[op.Key] = call
	script := record.Clip(record.Clean(op.Shell.Script), quotedScriptBytes)
	m.record(&broodv1.WorkflowEvent{Key: op.Key, Phase: started, Text: script})
}

// approveCall is decision for a call of a tool, which a person may also allow always.
func (m *move) approveCall(key string, call *tools.Call) (decided bool, err error) {
	decided, err = m.decision(key, call.Wait.GetApproval())
	always := record.DecisionOf(record.WaitOn(m.env.Record, key)) == broodv1.Decision_DECISION_ALLOW_ALWAYS
	if decided && always && call.Remember != nil {
		return true, call.Remember(m.ctx)
	}
	return decided, err
}

// runCommand returns a command's standard output, with its secrets hidden by mask.
func runCommand(ctx context.Context, sh *shell.Shell, command shell.Command, mask func(string) string) (string, error) {
	stdout := &boundedOutput{}
	stderr := &shell.Output{Limit: quotedOutputBytes}
	command.Stdout = stdout
	command.Stderr = stderr
	code, err := sh.Run(ctx, command)
	if stdout.overflowed {
		return "", fmt.Errorf("the command wrote more than %d MiB", maxOutputBytes>>20)
	}
	if err != nil {
		return "", err
	}
	output := mask(stdout.text.String())
	if code != 0 {
		lastResort := record.Clip(strings.TrimSpace(output), quotedOutputBytes)
		said := cmp.Or(strings.TrimSpace(mask(stderr.String())), lastResort)
		return "", fmt.Errorf("the command failed (%d): %s%s", code, said, sh.LimitNote(code, said))
	}
	return output, nil
}

// launch runs a command beside the turn's steps, one of which takes its outcome.
func (m *move) launch(key string, intent *tools.Call) {
	ctx, cancel := context.WithCancel(m.ctx)
	m.commands[key] = cancel
	d := m.Driver
	d.running.Go(func() {
		span := telemetry.FinishedSpan{Name: "execute_tool exec", Start: time.Now(), Attributes: []attribute.KeyValue{
			attribute.String("gen_ai.operation.name", "execute_tool"),
			attribute.String("gen_ai.tool.name", "exec"),
			attribute.String("brood.workflow.step", key),
		}}
		text, err := intent.Run(ctx)
		if err != nil {
			span.Err = errors.New("the command failed")
			span.ErrType = telemetry.ToolError
		}
		d.Span(span)
		if ctx.Err() != nil {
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
	if o.overflowed || o.text.Len()+len(p) > maxOutputBytes {
		o.overflowed = true
		return 0, errors.New("too much output")
	}
	return o.text.Write(p)
}
