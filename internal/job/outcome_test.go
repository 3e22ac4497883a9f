package job

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

var epoch = timestamppb.New(time.Unix(1_800_000_000, 0))

func due(s *broodv1.Schedule) *broodv1.Job {
	return &broodv1.Job{Schedule: s, Status: &broodv1.JobStatus{NextRunAt: epoch}}
}

// fire runs a job when it is due, and returns the time from the run's end to the next.
func fire(j *broodv1.Job, state broodv1.RunState, takes time.Duration) string {
	start := j.GetStatus().GetNextRunAt().AsTime()
	Start(j, "run", start)
	run := &broodv1.Run{
		State: state, EndReason: broodv1.EndReason_END_REASON_MODEL, EndedAt: timestamppb.New(start.Add(takes)),
	}
	spent := Settle(j, run, false)
	switch {
	case spent:
		return "spent"
	case j.GetDisabled():
		return "disabled"
	}
	return j.GetStatus().GetNextRunAt().AsTime().Sub(start.Add(takes)).String()
}

func TestFailuresBackOffAndThenDisable(t *testing.T) {
	j := due(&broodv1.Schedule{Every: durationpb.New(10 * time.Second), Anchor: epoch})
	assert.Equal(t, "30s", fire(j, record.Timeout, 0))
	assert.Equal(t, "5s", fire(j, record.OK, 35*time.Second), "times that fall due during a run are passed over")
	for _, want := range []string{
		"30s", "1m0s", "5m0s", "15m0s", "1h0m0s", "1h0m0s", "1h0m0s", "1h0m0s", "1h0m0s", "disabled",
	} {
		assert.Equal(t, want, fire(j, record.Error, 0))
	}
}

func TestAOneTimeJobIsRetriedThreeTimes(t *testing.T) {
	j := due(&broodv1.Schedule{At: epoch})
	for _, want := range []string{"30s", "1m0s", "5m0s", "disabled"} {
		assert.Equal(t, want, fire(j, record.Error, 0))
	}
	assert.Equal(t, "spent", fire(due(&broodv1.Schedule{At: epoch}), record.OK, 0))
}

func TestAnOutageIsNoFailureOfAJob(t *testing.T) {
	for _, s := range []*broodv1.Schedule{{At: epoch}, {Every: durationpb.New(5 * time.Minute), Anchor: epoch}} {
		j := due(s)
		for range 2 * maxFailures {
			start := j.GetStatus().GetNextRunAt()
			Start(j, "run", start.AsTime())
			assert.False(t, Settle(j, &broodv1.Run{State: record.Timeout, EndedAt: start}, true))
			assert.Equal(t, 5*time.Minute, j.GetStatus().GetNextRunAt().AsTime().Sub(start.AsTime()))
		}
		assert.Zero(t, j.GetStatus().GetFailures())
	}
}
