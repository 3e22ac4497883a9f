// Package runtime is the contract between a worker's turns and the ways to run a run:
// an agent's model loop, a workflow, a map, an outside agent over ACP, and a remote one over A2A.
//
// A turn knows leases, steps and transcripts. It asks its Runtime for a step, commits that, and
// asks again for as long as the run stays on this worker. A Runtime decides what each step says.
// It may keep things in memory for the turn, but the next step may be another worker's, so
// whatever must last goes into the step.
package runtime

import (
	"context"
	"fmt"
	"log/slog"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/telemetry"
	"github.com/brood-agents/brood/services/worker/tools"
)

// A Runtime makes the steps of one turn.
type Runtime interface {
	// Step does the work of one step. It returns nil if ctx ended and left nothing to report.
	// The transcript holds the session's committed messages, which must not be changed.
	Step(ctx context.Context, env *tools.Env, transcript []*broodv1.Message) *busv1.Step
	// Close stops whatever still runs, once the turn is over.
	Close()
}

// A Turn is what a Runtime sees of the turn that it works for. Any goroutine may use it during a step.
type Turn interface {
	// State is where the run stood after the last commit.
	State() *busv1.Turn
	// News gets a value when the next step would bring a message, a result or an answer.
	News() <-chan struct{}
	// StreamText publishes the text of the next message as it grows, until end is called.
	StreamText() (add func(string), end func())
	// ReportProgress tells the scheduler of a model call in flight. It fills in the lease and the step.
	ReportProgress(*busv1.Progress)
	// Span adds a call that has just ended to the turn's trace.
	Span(telemetry.FinishedSpan)
	// Log names the run in each entry.
	Log() *slog.Logger
}

// Fail makes a step end its run in error, and returns the step.
func Fail(step *busv1.Step, reason broodv1.EndReason, format string, args ...any) *busv1.Step {
	message := record.Clean(fmt.Sprintf(format, args...))
	step.Next = &busv1.Step_Fail{Fail: &busv1.Fail{Reason: reason, Message: message}}
	return step
}
