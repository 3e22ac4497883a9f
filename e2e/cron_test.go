package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/scripted"
)

func addJob(c *rig.Cluster, j *broodv1.Job) {
	_, err := broodv1.NewJobServiceClient(c.Conn).AddJob(c.Ctx, &broodv1.AddJobRequest{Job: j})
	require.NoError(c.T, err)
}

func storedJob(c *rig.Cluster, id string) *broodv1.Job {
	resp, err := broodv1.NewJobServiceClient(c.Conn).GetJob(c.Ctx, &broodv1.GetJobRequest{Id: id})
	require.NoError(c.T, err)
	return resp.GetJob()
}

func awaitFirings(c *rig.Cluster, count int) {
	c.Eventually("the jobs have run", func() (done bool) {
		require.NoError(c.T, c.DB.QueryRow(c.Ctx, "SELECT count(*) >= $1 FROM job_firings", count).Scan(&done))
		return done
	})
}

func TestEachOfAThousandJobsRunsOnceThoughAReplicaIsKilled(t *testing.T) {
	t.Parallel()
	const jobs = 1000
	c := rig.Start(t, rig.Options{Processes: rig.OneOfEach(), Config: `cron: {maxConcurrentRuns: 50},`})
	for i := range jobs {
		addJob(c, &broodv1.Job{Message: fmt.Sprint("job ", i), Schedule: &broodv1.Schedule{At: timestamppb.Now()}})
	}
	// The lock stops both replicas where it hurts: after a submit, and before its record.
	tx, err := c.DB.Begin(c.Ctx)
	require.NoError(t, err)
	defer tx.Rollback(c.Ctx) //nolint:errcheck // it is over by then, unless the test has failed
	_, err = tx.Exec(c.Ctx,
		"SELECT FROM jobs WHERE id IN (SELECT id FROM jobs ORDER BY due_at OFFSET $1 LIMIT 200) FOR UPDATE", jobs/2)
	require.NoError(t, err)
	doomed := c.Serve(node.Heartbeat)
	c.Serve(node.Heartbeat)
	c.Eventually("half have started", func() bool { return countRoots(c) > jobs/2 })
	doomed.Kill()
	assert.Less(t, countRoots(c), jobs)
	require.NoError(t, tx.Rollback(c.Ctx))

	awaitFirings(c, jobs)
	asked := map[string]bool{}
	for _, call := range c.Model.Calls() {
		asked[call.Last()] = true
	}
	assert.Equal(t, []int{jobs, jobs, jobs}, []int{len(asked), len(c.Model.Calls()), countRoots(c)})
	assert.Empty(t, printsJSON(c, &broodv1.ListJobsResponse{}, "cron").GetJobs(), "a one-time job goes once it has run")
}

func TestAfterDowntimeAJobCatchesUpOnceAndReadsChangeNothing(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Processes: rig.OneOfEach()})
	const day = 24 * time.Hour
	first := time.Now().Add(-10*day - 14*time.Millisecond).Truncate(time.Millisecond)
	addJob(c, &broodv1.Job{
		Id:       "daily",
		Message:  "m",
		Schedule: &broodv1.Schedule{Every: durationpb.New(day), Anchor: timestamppb.New(first)},
	})
	rec, err := c.DB.Job(c.Ctx, "daily")
	require.NoError(t, err)
	rec.Job.Status.NextRunAt = timestamppb.New(first)
	require.NoError(t, c.DB.SaveJob(c.Ctx, rec, false))
	assert.Contains(t, prints(c, "cron"), "10d ago")

	c.Serve(node.Heartbeat)
	awaitFirings(c, 1)
	assert.Equal(t, first.Add(11*day).UTC(), storedJob(c, "daily").GetStatus().GetNextRunAt().AsTime())
	assert.Equal(t, 1, countRoots(c))
}

func TestASlowJobDoesNotOverlapItself(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: `cron: {maxConcurrentRuns: 4},`,
		Script: func(call *scripted.Call) scripted.Response {
			if strings.HasSuffix(call.Last(), "slowly") {
				return rig.Hang(call)
			}
			return scripted.Say("tick")
		}})
	prints(c, "cron", "add", "--id", "slow", "--every", "1s", "slowly")
	prints(c, "cron", "add", "--id", "clock", "--cron", "* * * * * *", "--session", "main", "quickly")
	awaitFirings(c, 3)
	var slow int
	require.NoError(t,
		c.DB.QueryRow(c.Ctx, "SELECT count(*) FROM runs WHERE session_key LIKE '%:cron:slow:%'").Scan(&slow))
	assert.Equal(t, 1, slow)
	assert.Regexp(t, `ok +\S+ +tick`, prints(c, "cron", "runs", "clock"))
	prints(c, "cron", "disable", "clock")
	assert.Nil(t, storedJob(c, "clock").GetStatus().GetNextRunAt())
	prints(c, "cron", "enable", "clock")
	prints(c, "cron", "remove", "clock")
}

func TestAScheduledWorkflowReportsToItsWebhook(t *testing.T) {
	t.Parallel()
	url, calls := webhook(t, func(http.ResponseWriter, *http.Request) {})
	c := rig.Start(t, rig.Options{
		Files: map[string]string{
			"flow.lobster": "args: {word: {}}\nsteps:\n  - id: a\n    run: echo \"$LOBSTER_ARG_WORD\"\n",
		},
	})
	prints(c, "cron", "add", "--id", "flow", "--every", "1d", "--workflow", filepath.Join(c.Dir, "flow.lobster"),
		"--arg", "word=plums", "--webhook", url)
	prints(c, "cron", "run", "flow")
	assert.Regexp(t, `RUN_STATE_OK.*plums.*LANE_CRON`, string(receive(c, calls).body))
}

func TestImportTakesWhatItCanAndNamesTheRest(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Files: map[string]string{"jobs.json": `{"version": 1, "jobs": [
		{"id": "a", "schedule": {"kind": "cron", "expr": "0 7 1 1 *", "tz": "Asia/Tokyo"}, ` +
		`"sessionTarget": "main", "payload": {"kind": "systemEvent", "text": "x"}},
		{"id": "b", "schedule": {"kind": "on-exit"}, "payload": {"kind": "agentTurn", "message": "y"}},
		{"enabled": false, "schedule": {"kind": "at", "atMs": 1700000000000}, "payload": {"kind": "agentTurn", ` +
		`"message": "z"}}]}`}})
	for _, want := range []string{"Imported 2 jobs; 0 already there.\n", "Imported 0 jobs; 2 already there.\n"} {
		out, log := exits(t, 1, c.Command("cron", "import", filepath.Join(c.Dir, "jobs.json")))
		assert.Equal(t, want, out)
		assert.Contains(t, log, `jobs.json:3:3: schedule.kind "on-exit"`)
	}
	a := storedJob(c, "a")
	assert.Equal(t, []any{"main", 22}, []any{a.GetSessionKey(), a.GetStatus().GetNextRunAt().AsTime().Hour()})
}

// relayToCron passes a message that is JSON to the cron tool, and answers with the result.
func relayToCron(call *scripted.Call) scripted.Response {
	last := call.Messages[len(call.Messages)-1]
	if i := strings.Index(last.Text, `{"action"`); i >= 0 && last.Role == scripted.RoleUser {
		return scripted.Use(scripted.Tool("cron", last.Text[i:]))
	}
	return scripted.Say(last.Text)
}

func TestTheCronToolCannotRunUpABillOrSeeOtherAgents(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: relayToCron, Config: `agents: {list: [{id: "main"}, {id: "other"}]},`})
	hourly := &broodv1.Schedule{Every: durationpb.New(time.Hour)}
	addJob(c, &broodv1.Job{Id: "theirs", AgentId: "other", Message: "m", Schedule: hourly})
	addJob(c, &broodv1.Job{Id: "operators", Message: "m", Schedule: hourly})
	add := func(fields string) string {
		return `{"action": "add", "job": {"payload": {"message": "m"}, ` + fields + `}}`
	}
	const fine = `"schedule": {"everyMs": 3600000}`
	for call, want := range map[string]string{
		add(`"schedule": {"everyMs": 1000}`):                                   "at most once in 5m",
		add(`"schedule": {"expr": "0,1 3 * * *"}`):                             "at most once in 5m",
		add(fine + `, "delivery": {"mode": "webhook", "to": "http://x.test"}`): "only the operator",
		`{"action": "remove", "jobId": "theirs"}`:                              "there is no job",
		`{"action": "remove", "jobId": "operators"}`:                           "cannot be changed",
	} {
		assert.Contains(t, c.Reply(c.Post(call)), want)
	}
	assert.NotContains(t, c.Reply(c.Post(`{"action": "list"}`)), "theirs")

	addJob(c, &broodv1.Job{Id: "breeder", Message: add(fine), Schedule: &broodv1.Schedule{At: timestamppb.Now()}})
	awaitFirings(c, 1)
	assert.Contains(t, prints(c, "cron", "runs", "breeder"), "can only list and remove")
	for range 25 {
		require.Contains(t, c.Reply(c.Post(add(fine))), `"next"`)
	}
	assert.Contains(t, c.Reply(c.Post(add(fine))), "which is the limit")
}

func TestAJobKeepsItsMakersToolsAndChat(t *testing.T) {
	t.Parallel()
	c := startChat(t, "telegram", knownPeople+`, direct: {"2": {tools: {deny: ["exec"]}}}`,
		rig.Options{Script: relayToCron})
	const add = `{"action": "add", "job": {"name": "oven", "schedule": {"everyMs": 3600000}, "sessionTarget": "main",
		"payload": {"message": "the oven"}, "delivery": {"channel": "telegram", "to": %d}}}`
	assert.Contains(t, c.talk(direct("2", fmt.Sprintf(add, 1))), "cannot be sent elsewhere")
	require.Contains(t, c.talk(direct("2", fmt.Sprintf(add, 2))), "oven")
	assert.NotContains(t, c.talk(direct("1", `{"action": "list"}`)), "oven")
	assert.Contains(t, latestCall(c.Cluster).Tools, "exec")

	j := printsJSON(c.Cluster, &broodv1.ListJobsResponse{}, "cron").GetJobs()[0]
	assert.Equal(t, "agent:main:telegram:direct:2", j.GetSessionKey())
	prints(c.Cluster, "cron", "run", j.GetId())
	post := c.next()
	assert.Equal(t, c.chat.PlaceOf(direct("2", "")), post.Place)
	assert.Contains(t, post.Text, "the oven")
	assert.NotContains(t, latestCall(c.Cluster).Tools, "exec")
}

func TestAJobThatSpawnsHasOneResultAfterItsChildren(t *testing.T) {
	t.Parallel()
	latch := rig.NewLatch()
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		switch {
		case call.Task() == "part 0":
			return latch.Then(call, didPart(call))
		case call.Replies() == 0:
			return scripted.Response{
				Text: "on it", Calls: []scripted.ToolCall{scripted.Spawn("part 0"), scripted.Yield()},
			}
		default:
			return scripted.Say(strings.Join(rig.Results(call), ","))
		}
	}})
	addJob(c, &broodv1.Job{Message: "delegate", Schedule: &broodv1.Schedule{At: timestamppb.Now()}})
	c.Eventually("the child works", func() bool { return len(c.Model.Calls()) == 2 })
	roots, err := c.ListRuns(c.Ctx, &broodv1.ListRunsRequest{Roots: true})
	require.NoError(t, err)
	require.Len(t, roots.GetRuns(), 1)
	assert.Equal(t, broodv1.WaitReason_WAIT_REASON_CHILDREN, roots.GetRuns()[0].GetWaitReason())
	latch.Open()
	assert.Equal(t, "did part 0", c.Reply(roots.GetRuns()[0]))
}

func TestOnlyAJobsOwnSessionsAreRemoved(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: `cron: {sessionRetention: "1ms"}`})
	c.Submit(&broodv1.SendRequest{Text: "my own words", SessionKey: "cron:invoices:run:7", Wait: true})
	prints(c, "cron", "add", "--id", "Daily.Job", "--every", "24h", "work")
	prints(c, "cron", "run", "Daily.Job")
	awaitFirings(c, 1)
	c.Restart() // the heartbeat service tidies as it starts
	c.Eventually("the job's session is gone", func() bool { return !strings.Contains(prints(c, "sessions"), "aily") })
	assert.Contains(t, prints(c, "sessions"), "cron:invoices:run:7")
}
