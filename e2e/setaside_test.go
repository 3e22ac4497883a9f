package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

const setAside = broodv1.EndReason_END_REASON_SET_ASIDE

func hangOnRequest(call *scripted.Call) scripted.Response {
	switch {
	case strings.HasSuffix(call.Last(), "hang"):
		return rig.Hang(call)
	case strings.HasSuffix(call.Last(), "look"):
		return scripted.Use(scripted.Tool("session_status", `{}`))
	default:
		return scripted.Say("hello")
	}
}

func postIn(c *rig.Cluster, session, text string) *broodv1.Run {
	return c.Submit(&broodv1.SendRequest{SessionKey: session, Text: text})
}

func runSQL(c *rig.Cluster, sql string, args ...any) {
	c.T.Helper()
	_, err := c.DB.Exec(c.Ctx, sql, args...)
	require.NoError(c.T, err)
}

func TestARunThatCannotBeStoredStopsNothingElse(t *testing.T) {
	t.Parallel()
	const bad = "session_key <> 'agent:main:bad'"
	for name, test := range map[string]struct{ constraint, text string }{
		"at its timeout":      {"runs ADD CHECK (" + bad + " OR state <> 'timeout')", "hang"},
		"at its last step":    {"runs ADD CHECK (" + bad + " OR state <> 'ok')", "go"},
		"at a tool's result":  {"tool_calls ADD CHECK (failed)", "look"},
		"at any end whatever": {"runs ADD CHECK (label <> 'bad' OR ended_at IS NULL)", "hang"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{Script: hangOnRequest, Config: `agents: {defaults: {timeoutSeconds: 4}}`})
			runSQL(c, "ALTER TABLE "+test.constraint)
			run := c.Submit(&broodv1.SendRequest{SessionKey: "bad", Label: "bad", Text: test.text})
			assert.Equal(t, "hello", c.Reply(postIn(c, "before", "go")))
			ended := c.Wait(run)
			assert.Equal(t, setAside, ended.GetEndReason())
			assert.Equal(t, record.Error, ended.GetState())
			assert.Equal(t, "hello", c.Reply(postIn(c, "after", "go")))
			assert.Contains(t, c.Log().String(), "violates check constraint")
			live, err := c.ListRuns(c.Ctx, &broodv1.ListRunsRequest{Live: true})
			require.NoError(t, err)
			assert.Empty(t, live.GetRuns())
		})
	}
}

func TestARequestThatCannotBeStoredIsRefusedAlone(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	runSQL(c, "ALTER TABLE runs ADD CHECK (label <> 'bad')")
	_, err := c.Send(c.Ctx, &broodv1.SendRequest{Label: "bad", Text: "go"})
	assert.ErrorContains(t, err, "could not store this request")
	assert.Equal(t, "hello", c.Reply(c.Post("go")))
}

func TestADamagedRecordStopsNothingElse(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: hangOnRequest, Processes: rig.OneOfEach()})
	damaged := postIn(c, "shared", "hang")
	c.AwaitOpen(1)
	behind := postIn(c, "shared", "go")
	c.Leader().Kill()
	runSQL(c, `UPDATE runs SET record = '\xff' WHERE id = $1`, damaged.GetId())
	c.Serve(node.Scheduler)
	assert.Equal(t, "hello", c.Reply(behind))
}
