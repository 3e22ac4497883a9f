package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/validate"
)

// isolate keeps a test from every server, data folder and config that the environment names.
func isolate(t *testing.T) {
	t.Setenv("BROOD_DATA", t.TempDir())
	for _, name := range []string{"BROOD_URL", "BROOD_TOKEN", "BROOD_CONFIG"} {
		t.Setenv(name, "")
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		assert.Contains(t, cmd.Example, "brood ", cmd.CommandPath())
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	check(rootCommand())
}

func TestMistakesGetAnExitCodeAndACause(t *testing.T) {
	isolate(t)
	for _, c := range []struct {
		line, stdin string
		code        int
		says        string
	}{
		{"sned", "", clierr.ExitUsage, "send"},
		{"send", "", clierr.ExitUsage, "needs TEXT"},
		{"send -", " \n", clierr.ExitUsage, "empty"},
		{"send -", strings.Repeat("x", validate.MaxTextBytes+1), clierr.ExitUsage, "1 MiB"},
		{"stop a b", "", clierr.ExitUsage, "only one RUN"},
		{"ps --url localhost:1", "", clierr.ExitUsage, "http://HOST:PORT"},
		{"usage --by colour", "", clierr.ExitUsage, "agent, model, channel"},
		{"usage --since soon", "", clierr.ExitUsage, "--since"},
		{"approvals approve x --response {", "", clierr.ExitUsage, "JSON"},
		{"serve cook", "", clierr.ExitUsage, "not a service"},
		{"up --capacity many", "", clierr.ExitUsage, "--capacity"},
		{"ps", "", clierr.ExitFailure, "nothing is running on the data folder"},
	} {
		var stdout, stderr strings.Builder
		code := execute(strings.Fields(c.line), strings.NewReader(c.stdin), &stdout, &stderr)
		assert.Equal(t, c.code, code, c.line)
		assert.Contains(t, stderr.String(), c.says, c.line)
		assert.Empty(t, stdout.String(), c.line)
	}
}

func TestSinceTakesAgesAndDates(t *testing.T) {
	now := time.Date(2027, 1, 10, 12, 0, 0, 0, time.UTC)
	hoursAgo := map[string]float64{"90m": 1.5, "7d": 168, "2027-01-10": 12, "2027-01-10T12:00:00+02:00": 2}
	for text, hours := range hoursAgo {
		from, err := parseTime("since", text, now)
		require.NoError(t, err)
		assert.InDelta(t, hours, now.Sub(from.AsTime()).Hours(), 0.001, text)
	}
}

func TestAtTakesATimeOrADelayWithAUnit(t *testing.T) {
	now := time.Date(2027, 1, 10, 12, 0, 0, 0, time.UTC)
	for options, want := range map[scheduleOptions]time.Duration{
		{at: "20m"}:                 20 * time.Minute,
		{at: "2027-01-10T15:00:00"}: 3 * time.Hour,
		{at: "2027-01-10T15:00:00", zone: "Europe/Berlin"}: 2 * time.Hour,
	} {
		when, err := options.parse(now)
		require.NoError(t, err)
		assert.Equal(t, want, when.GetAt().AsTime().Sub(now), options)
	}
	_, err := (&scheduleOptions{at: "20"}).parse(now)
	assert.Error(t, err)
}

func TestAPairBeatsTheSameNameInArgsJSON(t *testing.T) {
	encoded, err := (&workflowArgs{object: `{"a": 1, "b": 2}`, pairs: []string{"b=x=y"}}).encode()
	require.NoError(t, err)
	assert.JSONEq(t, `{"a": 1, "b": "x=y"}`, encoded)
}
