package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/platform"
	"github.com/brood-agents/brood/e2e/rig"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
)

const checklistPath = "workspace/HEARTBEAT.md"

// obeyChecklist answers a beat with what follows "say " in its last line.
func obeyChecklist(call *scripted.Call) scripted.Response {
	if _, words, isBeat := strings.Cut(call.Last(), "## HEARTBEAT.md\nsay "); isBeat {
		return scripted.Say(words)
	}
	return scripted.Say("hello")
}

func beatWith(c *rig.Cluster, checklist string) string {
	c.Write(checklistPath, checklist)
	return strings.TrimSpace(prints(c, "heartbeat", "run"))
}

func awaitHeartbeat(c *rig.Cluster, what string, holds func(*broodv1.Heartbeat) bool) {
	c.Eventually(what, func() bool {
		list, _ := broodv1.NewJobServiceClient(c.Conn).ListHeartbeats(c.Ctx, &broodv1.ListHeartbeatsRequest{})
		return len(list.GetHeartbeats()) > 0 && holds(list.GetHeartbeats()[0])
	})
}

func TestQuietBeatsLeaveTheSessionAsItWas(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: obeyChecklist})
	assert.Contains(t, prints(c, "heartbeat", "run"), "skipped: there is no HEARTBEAT.md")
	assert.Equal(t, "skipped: HEARTBEAT.md asks for nothing", beatWith(c, "\uFEFF# Tasks\r\n- [ ]\r\n"))
	assert.Empty(t, c.Model.Calls())

	long := strings.Repeat("long enough for a worker to cache ", 1000)
	c.Ask(long)
	for range 2 {
		assert.Equal(t, "quiet", beatWith(c, "say HEARTBEAT_OK"))
		assert.Len(t, latestCall(c).Messages, 3, "a beat sees the conversation")
	}
	c.Ask("next")
	assert.Equal(t, long+"\nhello\nnext", latestCall(c).Text())
	var entries int
	require.NoError(t, c.DB.QueryRow(c.Ctx, "SELECT count(*) FROM messages").Scan(&entries))
	assert.Equal(t, 4, entries)

	assert.Equal(t, "alert: disk full", beatWith(c, "say disk full"))
	assert.Regexp(t, "nobody +disk full", prints(c, "heartbeat", "alerts"))
	c.Ask("which disk?")
	assert.Contains(t, latestCall(c).Text(), "disk full")
}

func TestAnAlertReachesTheOwnerOnceADay(t *testing.T) {
	t.Parallel()
	c := startChat(t, "telegram", "allowFrom: [1]", rig.Options{Script: obeyChecklist})
	for _, step := range [][2]string{
		{"HEARTBEAT_OK", "quiet"}, {"A", "alert: A"}, {"B", "alert: B"}, {"A", "repeat: A"},
	} {
		assert.Equal(t, step[1], beatWith(c.Cluster, "say "+step[0]))
	}
	_, err := c.DB.Exec(c.Ctx, "UPDATE heartbeat_alerts SET created_at = created_at - interval '24 hours'")
	require.NoError(t, err)
	beatWith(c.Cluster, "say B")
	assert.Equal(t, []string{"A", "B", "B"}, []string{c.next().Text, c.next().Text, c.next().Text})
}

func TestTheSmallModelHandsOverWithinTheRun(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: `agents: {defaults: {heartbeat: {model: "mock/other"}}},`,
		Script: func(call *scripted.Call) scripted.Response {
			if call.Model == "m" {
				assert.Contains(t, call.Last(), "odd log")
				return scripted.Say("mended")
			}
			return obeyChecklist(call)
		}})
	assert.Equal(t, "quiet", beatWith(c, "say HEARTBEAT_OK"))
	assert.Equal(t, "alert: mended", beatWith(c, "say HEARTBEAT_ESCALATE: odd log"))
	assert.Equal(t, []int{3, 2}, []int{len(c.Model.Calls()), countRoots(c)})
}

func TestABeatWaitsForTheUserAndTheTimerLivesOn(t *testing.T) {
	t.Parallel()
	latch := rig.NewLatch()
	c := rig.Start(t, rig.Options{
		Config: `agents: {defaults: {heartbeat: {every: "1s"}}},`, Files: map[string]string{checklistPath: "# Nothing"},
		Script: func(call *scripted.Call) scripted.Response { return latch.Then(call, obeyChecklist(call)) },
	})
	run := c.Post("mine")
	c.Write(checklistPath, "say HEARTBEAT_OK")
	awaitHeartbeat(c, "the beat waits", func(h *broodv1.Heartbeat) bool { return h.GetCurrent().GetDetail() != "" })
	assert.Contains(t, prints(c, "heartbeat"), "the session has work in progress")
	latch.Open()
	assert.Equal(t, "hello", c.Reply(run))
	require.NoError(t, c.Model.Await(c.Ctx, func() bool { return len(c.Model.Calls()) >= 3 }))
}

func TestNoBeatOutsideTheActiveHours(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Config: `agents: {defaults: {heartbeat: {every: "1s", activeHours: {start: "09:00", end: "09:00"}}}},`,
	})
	awaitHeartbeat(c, "a beat is skipped", func(h *broodv1.Heartbeat) bool {
		return h.GetLast().GetDetail() == "outside the active hours"
	})
	assert.Empty(t, c.Model.Calls())
}

func TestWakesAreMergedAndKeptApart(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Config: hooksOn, Script: func(*scripted.Call) scripted.Response { return scripted.Say("HEARTBEAT_OK") },
	})
	for i := range 100 {
		_, answer := postWith(c, "/hooks/wake", "token-of-the-hooks", fmt.Sprintf(`{"text": "event <%d>"}`, i))
		require.Contains(t, answer, `"queued"`)
	}
	awaitHeartbeat(c, "a beat has ended", func(h *broodv1.Heartbeat) bool { return h.GetLast() != nil })
	postWith(c, "/hooks/wake", "token-of-the-hooks", `{"text": "event <100>"}`)
	rec, err := c.DB.ChangeHeartbeat(c.Ctx, "main", func(*storev1.HeartbeatRecord) error { return nil })
	require.NoError(t, err)
	assert.InDelta(t, 30*time.Second, rec.GetWakeAt().AsTime().Sub(rec.GetWokenAt().AsTime()), float64(time.Second))

	prints(c, "heartbeat", "run")
	calls := c.Model.Calls()
	require.Len(t, calls, 2)
	for i := range 101 {
		assert.Equal(t, 1, strings.Count(calls[0].Text()+calls[1].Text(), fmt.Sprintf("event <%d>", i)))
	}
}

func TestARefusedAlertBlocksNoLaterBeat(t *testing.T) {
	t.Parallel()
	c := startChat(t, "telegram", "allowFrom: [1]", rig.Options{Script: obeyChecklist})
	c.chat.Fail(slices.Repeat([]platform.Fault{platform.Refuse}, 4)...)
	assert.Equal(t, "alert: A", beatWith(c.Cluster, "say A"))
	c.awaitDelivery("it was refused", func(d *broodv1.Delivery) bool { return d.GetLastError() != "" })
	assert.Equal(t, "alert: B", beatWith(c.Cluster, "say B"))
	assert.Equal(t, "B", c.next().Text)
}
