package job

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/rights"
)

// newWritten makes a job from its form in OpenClaw, at the time epoch.
func newWritten(t *testing.T, text string, maker *Maker) (*broodv1.Job, error) {
	t.Helper()
	var written Written
	require.NoError(t, json.Unmarshal([]byte(text), &written))
	asked := &broodv1.Job{Message: "m"}
	if err := written.Apply(asked); err != nil {
		return nil, err
	}
	cfg := configtest.Parse(t, `{agents: {defaults: {userTimezone: "Asia/Tokyo"}}}`)
	rec, err := New(cfg, asked, maker, epoch.AsTime())
	return rec.GetJob(), err
}

func TestAWrittenJobGetsItsDefaults(t *testing.T) {
	j, err := newWritten(t, `{"schedule": {"expr": "0 9 * * *"}, "payload": {"toolsAllow": []},
		"delivery": {"channel": "Telegram", "to": -100123456789012345678}}`,
		&Maker{IsCaller: true, Rights: rights.Operator()})
	require.NoError(t, err)
	assert.Equal(t, "main", j.GetAgentId())
	assert.Equal(t, "00:00", j.GetStatus().GetNextRunAt().AsTime().Format("15:04"), "which is nine in Tokyo")
	assert.Equal(t, []string{"none"}, j.GetTools())
	assert.Equal(t, "telegram", j.GetChat().GetChannel())
	assert.Equal(t, "-100123456789012345678", j.GetChat().GetTo())
}

func TestAJobThatCannotRunIsRefused(t *testing.T) {
	const hourly = `"schedule": {"everyMs": 3600000}, `
	for fields, want := range map[string]string{
		`"schedule": {"at": "2001-01-01T00:00"}`:            "no time in the future",
		`"schedule": {"kind": "stream"}`:                    "is not at, every or cron",
		`"schedule": {"expr": "0,1 3 * * *"}`:               "at most once in 5m",
		hourly + `"payload": {"model": "nope"}`:             "neither provider/model nor an alias",
		hourly + `"delivery": {"mode": "webhook"}`:          "must hold the webhook's URL",
		hourly + `"delivery": {"to": "1"}`:                  "needs its channel",
		hourly + `"sessionTarget": "session:agent:other:x"`: "belongs to agent other",
	} {
		_, err := newWritten(t, "{"+fields+"}", &Maker{Rights: rights.Operator()})
		assert.ErrorContains(t, err, want, fields)
	}
}
