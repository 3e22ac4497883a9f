package job

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/schedule"
)

const (
	maxFailures    = 10
	oneTimeRetries = 3
	// retryAfterOutage is when a job with no further time is tried again, if its provider was down.
	retryAfterOutage = 5 * time.Minute
	summaryBytes     = 500
)

// Summary returns as much of a text as a history or a list keeps, and marks a cut.
func Summary(text string) string {
	start := record.Clip(text, summaryBytes)
	if start == text {
		return text
	}
	return fmt.Sprintf("%s… [%d more bytes]", start, len(text)-len(start))
}

func backoff(failures int32) time.Duration {
	steps := [...]time.Duration{30 * time.Second, time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour}
	return steps[min(int(failures), len(steps))-1]
}

// Advance moves a job on to its first due time after both now and the one that is pending,
// so that any number of missed times come to one run.
func Advance(job *broodv1.Job, now time.Time) {
	status := job.GetStatus()
	if due := status.GetNextRunAt().AsTime(); due.After(now) {
		now = due
	}
	status.NextRunAt = nil
	status.RunRequested = false
	next, _ := schedule.Next(job.GetSchedule(), now) // New has checked it
	if !next.IsZero() && !job.GetDisabled() {
		status.NextRunAt = timestamppb.New(next)
	}
}

// Start notes the run for a job's pending due time.
func Start(job *broodv1.Job, runID string, now time.Time) {
	job.Status.Current = &broodv1.Firing{DueAt: job.GetStatus().GetNextRunAt(), RunId: runID}
	Advance(job, now)
}

// HasFailed reports whether a job's run has ended badly. One that was stopped has not.
func HasFailed(run *broodv1.Run) bool {
	return run.GetState() == record.Error || run.GetState() == record.Timeout
}

// Settle notes the end of a job's current run, and reports whether the job has served its purpose.
// A run that ended in a provider's outage is no failure of the job's.
func Settle(job *broodv1.Job, run *broodv1.Run, inOutage bool) (spent bool) {
	status, ended := job.GetStatus(), run.GetEndedAt().AsTime()
	status.Last = endFiring(status.GetCurrent(), run)
	status.Current = nil
	// Times that fell due during the run are passed over.
	if next := status.GetNextRunAt(); next != nil && next.AsTime().Before(ended) && job.GetSchedule().GetAt() == nil {
		Advance(job, ended)
	}
	failed := HasFailed(run)
	switch {
	case inOutage:
	case failed:
		status.Failures++
	default:
		status.Failures = 0
	}
	reason := run.GetEndReason()
	mayPass := reason == broodv1.EndReason_END_REASON_MODEL || reason == broodv1.EndReason_END_REASON_WORKERS_LOST
	switch next := status.GetNextRunAt(); {
	case job.GetDisabled():
	case inOutage:
		status.NextRunAt = cmp.Or(next, timestamppb.New(ended.Add(retryAfterOutage)))
	case status.GetFailures() >= maxFailures:
		Disable(job, fmt.Sprintf("it failed %d times in a row", maxFailures))
	case failed && (next != nil || mayPass && status.GetFailures() <= oneTimeRetries):
		if retry := ended.Add(backoff(status.GetFailures())); retry.After(next.AsTime()) {
			status.NextRunAt = timestamppb.New(retry)
		}
	case next != nil:
	case run.GetState() == record.OK && !job.GetKeep():
		return true
	default:
		Disable(job, "it has no further time")
	}
	return false
}

// Disable switches a job off, and says why.
func Disable(job *broodv1.Job, why string) {
	job.Disabled = true
	job.Status.NextRunAt = nil
	job.Status.DisabledBecause = why
}

// endFiring notes in a firing how its run ended, and returns it.
func endFiring(firing *broodv1.Firing, run *broodv1.Run) *broodv1.Firing {
	usage := run.GetTreeUsage()
	firing.State = run.GetState()
	firing.EndedAt = run.GetEndedAt()
	firing.CostUsd = usage.GetCostUsd()
	firing.EstimatedCostUsd = usage.GetEstimatedCostUsd()
	firing.UnpricedCalls = usage.GetUnpricedCalls()
	firing.Summary = Summary(cmp.Or(run.GetError(), run.GetReply()))
	return firing
}
