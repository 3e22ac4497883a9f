package runview

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/record"
)

// A ChangeLog prints a line whenever a run's status changes. It holds the last status printed for each run id.
type ChangeLog map[string]string

// Print prints the runs whose status is new: first those that have ended, in the order of their ends.
func (l ChangeLog) Print(w io.Writer, runs ...*broodv1.Run) {
	now := time.Now()
	byEnd := func(a, b *broodv1.Run) int { return endOf(a, now).Compare(endOf(b, now)) }
	for _, run := range slices.SortedStableFunc(slices.Values(runs), byEnd) {
		last := l[run.GetId()]
		// A run queues for its lane before each of its turns, which is news only the first time.
		if last != "" && queuedForLane(run) {
			continue
		}
		// Nor is each short turn in which it asks after a remote task.
		if run.GetState() == record.Running && strings.Contains(last, forRemoteAgent) {
			continue
		}
		status := statusOf(run, now)
		if status != last {
			l[run.GetId()] = status
			fmt.Fprintf(w, "%s  %s  %s\n", record.ShortID(run.GetId()), Name(run), status)
		}
	}
}

func queuedForLane(run *broodv1.Run) bool {
	return run.GetState() == record.Queued && run.GetWaitReason() == broodv1.WaitReason_WAIT_REASON_LANE
}

func statusOf(run *broodv1.Run, now time.Time) string {
	status := record.Word(run.GetState())
	detail := terminal.OneLine(detailOf(run))
	if detail != "" && run.GetState() != record.Running {
		status += ": " + detail
	}
	if !record.Ended(run) {
		return status
	}
	usage := run.GetTreeUsage()
	scope := ""
	if usage.GetModelCalls() > run.GetUsage().GetModelCalls() {
		scope = " with those below it"
	}
	return fmt.Sprintf("%s (%s, %s tokens, %s%s)", status,
		humanize.Duration(elapsed(run, now)), humanize.Count(record.Tokens(usage)), record.FormatCost(usage), scope)
}
