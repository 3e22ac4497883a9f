package schedule_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/job"
	"github.com/brood-agents/brood/internal/schedule"
)

func TestCronAcrossClockChanges(t *testing.T) {
	for _, c := range []struct{ cron, from, want string }{
		{"30 2 * * *", "2027-03-14T05:00:00Z", "2027-03-14T07:30:00Z"},   // a skipped time runs late
		{"30 1 * * *", "2027-11-07T05:30:00Z", "2027-11-08T06:30:00Z"},   // a repeated one runs once
		{"*/15 * * * *", "2027-11-07T05:45:00Z", "2027-11-07T06:00:00Z"}, // with no pause
		{"0 9 13 * fri", "2027-01-09T00:00:00Z", "2027-01-13T14:00:00Z"},
		{"0 9 * * 5L", "2027-01-01T00:00:00Z", "2027-01-29T14:00:00Z"},
		{"0 9 2 1 *", "2040-12-31T12:00:00Z", "2041-01-02T14:00:00Z"},
	} {
		from, err := time.Parse(time.RFC3339, c.from)
		require.NoError(t, err)
		next, err := schedule.Next(&broodv1.Schedule{Cron: c.cron, Timezone: "America/New_York"}, from)
		require.NoError(t, err)
		assert.Equal(t, c.want, next.UTC().Format(time.RFC3339), c.cron)
	}
}

func TestBadCronIsRefused(t *testing.T) {
	for _, expr := range []string{
		" ", "* * * *", "60 * * * *", "*/0 * * * *", "0 0 1 * +1", "@every 1h",
		"TZ=UTC * * * * *", "0 0 0 1 1 * 2030", "0 0 * * L",
	} {
		_, err := schedule.Next(&broodv1.Schedule{Cron: expr}, time.Now())
		assert.ErrorContains(t, err, "is not a cron expression", expr)
	}
}

func TestNextRunIsOpenClaws(t *testing.T) {
	type input struct {
		job.Written
		Now time.Time
	}
	for _, v := range configtest.Vectors[input, time.Time](t, "cron.jsonl") {
		j := &broodv1.Job{}
		require.NoError(t, v.Input.Apply(j), v.ID)
		next, err := schedule.Next(j.GetSchedule(), v.Input.Now)
		assert.NoError(t, err, v.ID)
		assert.Equal(t, v.Want, next.UTC(), "%s: %v", v.ID, j)
	}
}

func TestIntervalsAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "1h 30M": 90 * time.Minute, "5": 5 * time.Minute, "1.5d": 36 * time.Hour,
	} {
		got, err := schedule.ParseInterval(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "soon", "-1h", "1h2d", "99999d"} {
		_, err := schedule.ParseInterval(text)
		assert.ErrorContains(t, err, "is not a length of time", text)
	}
}

func TestATimeIsInItsZoneUnlessItHasAnOffset(t *testing.T) {
	berlin, err := schedule.Zone("Europe/Berlin")
	require.NoError(t, err)
	for _, text := range []string{
		"2030-01-31 10:00", "2030-01-31t09:00:00z", "2030-01-31T04:00-0500", "1896080400000",
	} {
		got, err := schedule.ParseTime(text, berlin)
		require.NoError(t, err, text)
		assert.Equal(t, "2030-01-31T09:00:00Z", got.UTC().Format(time.RFC3339), text)
	}
}
