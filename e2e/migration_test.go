package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/brood-agents/brood/e2e/platform"
	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/scripted"
	"github.com/brood-agents/brood/internal/store"
)

// format1 holds a database that the first release wrote, and what its API said of it.
const format1 = "testdata/databases/format1"

// format1Config is the config that it was written under, with threads that stay bound for ever.
const format1Config = `
	session: {threadBindings: {idleHours: 0}},
	tools: {sessions: {visibility: "agent"}},
	commands: {ownerAllowFrom: ["slack:1"]},
	agents: {
		defaults: {timeoutSeconds: 0, maxConcurrent: 20},
		list: [
			{id: "main", workspace: "workspace", heartbeat: {every: "24h"}},
			{id: "careful", tools: {exec: {security: "allowlist", ask: "on-miss"}}},
		],
	},`

// afterFormat1 is the model that takes up the open work.
func afterFormat1(call *scripted.Call) scripted.Response {
	name, arguments, _ := strings.Cut(strings.TrimPrefix(call.Last(), "use "), " ")
	switch {
	case strings.HasPrefix(call.Last(), "use "):
		return scripted.Use(scripted.Tool(name, arguments))
	case call.Task() == "fan out", strings.HasPrefix(call.Task(), "part "):
		return fanOutAndIn(2, didPart)(call)
	default:
		return repeatLast(call)
	}
}

// openFormat1 returns a cluster on the stored database, with no service started.
func openFormat1(t *testing.T) *chatRig {
	slack := platform.Start(t, "slack")
	const channels = `channels: {slack: {accounts: {work: {%s, dmPolicy: "pairing", allowFrom: [1, 2], ` +
		`groupPolicy: "open"}}}},`
	config := format1Config + fmt.Sprintf(channels, slack.Account())
	c := &chatRig{Cluster: rig.Start(t, rig.Options{Idle: true, Config: config, Script: afterFormat1}), chat: slack}
	c.ChatServiceClient = broodv1.NewChatServiceClient(c.Conn)
	dump, err := os.ReadFile(filepath.Join(format1, "dump.sql"))
	require.NoError(t, err)
	_, err = c.DB.Exec(c.Ctx, string(dump))
	require.NoError(t, err)
	return c
}

// assertViews holds the API to all that it once said of a stored database.
func assertViews(c *rig.Cluster, dir string) {
	c.T.Helper()
	_, err := c.ListRuns(c.Ctx, &broodv1.ListRunsRequest{}) // it waits for the router
	require.NoError(c.T, err)
	var views map[string]json.RawMessage
	encoded, err := os.ReadFile(filepath.Join(dir, "views.json"))
	require.NoError(c.T, errors.Join(err, json.Unmarshal(encoded, &views)))
	require.NotEmpty(c.T, views)
	for path, view := range views {
		_, body := c.HTTP("GET", path, "")
		if path == "/v1/jobs" {
			view = withoutJob(c.T, view, "unknown")
			body = string(withoutJob(c.T, []byte(body), "unknown"))
		}
		assertSameJSON(c.T, path, string(view), body)
	}
}

// withoutJob takes out of a list the one job that the upgrade must switch off.
func withoutJob(t *testing.T, list []byte, name string) []byte {
	var page struct {
		Jobs []json.RawMessage `json:"jobs"`
	}
	require.NoError(t, json.Unmarshal(list, &page))
	page.Jobs = slices.DeleteFunc(page.Jobs, func(job json.RawMessage) bool {
		var named struct{ Name string }
		return json.Unmarshal(job, &named) == nil && named.Name == name
	})
	rest, err := json.Marshal(page)
	require.NoError(t, err)
	return rest
}

func assertSameJSON(t *testing.T, name, before, after string) {
	t.Helper()
	var was, is any
	require.NoError(t, errors.Join(json.Unmarshal([]byte(before), &was), json.Unmarshal([]byte(after), &is)))
	assertHolds(t, name, was, is)
}

// assertHolds compares decoded JSON, and lets a later release add fields.
func assertHolds(t *testing.T, path string, was, is any) {
	switch was := was.(type) {
	case map[string]any:
		now, _ := is.(map[string]any)
		for key, value := range was {
			assertHolds(t, path+"."+key, value, now[key])
		}
	case []any:
		if now, _ := is.([]any); assert.Len(t, now, len(was), path) {
			for i, value := range was {
				assertHolds(t, fmt.Sprint(path, ".", i), value, now[i])
			}
		}
	case float64: // sums depend on the order of their terms
		assert.InDelta(t, was, is, 1e-12, path)
	default:
		assert.Equal(t, was, is, path)
	}
}

func TestFormat1OpensWholeAndItsOpenWorkFinishes(t *testing.T) {
	t.Parallel()
	c := openFormat1(t)
	// With only routers, nothing moves. Both find the old format.
	c.Serve(node.Router)
	c.Serve(node.Router)
	assertViews(c.Cluster, format1)
	live, err := c.ListRuns(c.Ctx, &broodv1.ListRunsRequest{Live: true})
	require.NoError(t, err)
	open := map[string]*broodv1.Run{} // the oldest of each session, by the start of its name
	for _, run := range live.GetRuns() {
		open[strings.Split(run.GetSessionKey(), ":")[2]] = run
	}
	for _, service := range []node.Service{node.Scheduler, node.Worker, node.Announcer} {
		c.Serve(service)
	}

	assert.Equal(t, "done", c.next().Text, "the pending reply")
	assert.Equal(t, allParts(2), c.Reply(open["open"]))
	assert.Contains(t, c.Reply(open["command"]), "its worker was lost while this call was under way")
	assert.Contains(t, c.Reply(open["sender"]), `"status":"ok"`)
	require.NoError(t, decideOn(c.Cluster, open["asked"], broodv1.Decision_DECISION_ALLOW_ONCE))
	assert.Contains(t, c.Reply(open["asked"]), "approved")
	require.NoError(t, decideOn(c.Cluster, open["workflow"], broodv1.Decision_DECISION_ALLOW_ONCE))
	assert.Equal(t, "[7]", c.Reply(open["workflow"]))
	for _, run := range live.GetRuns() {
		c.Reply(run)
	}
	for _, call := range c.Model.Calls() {
		assert.NotEqual(t, "part 0", call.Task(), "what had ended is not done again")
	}

	assertFormat1StillApplies(c)
	assertFormat1Schedules(c)
}

// assertFormat1StillApplies goes on with what had ended: keys, grants, transcripts and threads.
func assertFormat1StillApplies(c *chatRig) {
	t := c.T
	ask := func(session, text string) *scripted.Call {
		c.Reply(c.Submit(&broodv1.SendRequest{Text: text, SessionKey: session}))
		calls := c.Model.Calls()
		return calls[len(calls)-1]
	}
	_, err := c.Send(c.Ctx, &broodv1.SendRequest{Text: "another", IdempotencyKey: "plain"})
	assert.Equal(t, codes.AlreadyExists, status.Code(err))
	grants, err := c.ListGrants(c.Ctx, &broodv1.ListGrantsRequest{})
	require.NoError(t, err)
	granted, err := c.DB.Granted(c.Ctx, rights.Operator(), grants.GetGrants()[0]) // it is for a folder that is gone
	require.NoError(t, err)
	assert.True(t, granted)
	request := ask("summarised", "and now?")
	assert.Contains(t, request.Messages[0].Text, "a summary")
	request = ask("failed", "something else")
	assert.Contains(t, fmt.Sprint(request.Messages), "its run failed")
	completeChat(c.Cluster, `"messages": [{"role": "user", "content": "and now?"}]`,
		"x-openclaw-session-key", "openai-user:image")
	calls := c.Model.Calls()
	assert.Contains(t, string(calls[len(calls)-1].Body), "R0lGODlhAQABAAAAACw=")

	c.awaitAccount("the account listens", listening)
	for thread, task := range map[string]string{"7": "a question", "8": "be the expert"} {
		c.talk(platform.Message{From: "1", Room: "100", Thread: thread, Mention: true, Text: "a question"})
		calls := c.Model.Calls()
		last := calls[len(calls)-1]
		assert.Contains(t, last.Task(), task)
		assert.Equal(t, thread == "8", len(last.Tools) == 1, "only the bound sub-agent is held to one tool")
	}
}

func assertFormat1Schedules(c *chatRig) {
	c.Serve(node.Heartbeat)
	var id string
	require.NoError(c.T, c.DB.QueryRow(c.Ctx, "SELECT id FROM jobs WHERE name = 'agents'").Scan(&id))
	fireJob(c.Cluster, id)
}

// fireJob runs a job now, and waits for it to end well.
func fireJob(c *rig.Cluster, id string) {
	ended := "job_firings WHERE state = 'ok' AND created_at >= '" + time.Now().Format(time.RFC3339Nano) + "'"
	prints(c, "cron", "run", id)
	c.Eventually("the job has run", func() bool { return countRows(c, ended) == 1 })
}

// digestOfTables sums up all that a database holds, but for the tables of the migrations' own bookkeeping.
func digestOfTables(c *rig.Cluster) (digests []string) {
	const names = "SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename NOT LIKE 'goose%' " +
		"ORDER BY 1"
	tables, err := store.Collect(c.Ctx, c.DB, pgx.RowTo[string], names)
	require.NoError(c.T, err)
	for _, table := range tables {
		var digest string
		query := "SELECT md5(string_agg(t::text, '' ORDER BY t::text)) FROM " + table + " t"
		require.NoError(c.T, c.DB.QueryRow(c.Ctx, query).Scan(&digest))
		digests = append(digests, table+" "+digest)
	}
	return digests
}

func TestAKillInTheMiddleOfTheMigrationLosesNothing(t *testing.T) {
	t.Parallel()
	c := openFormat1(t).Cluster
	before := digestOfTables(c)
	require.Len(t, before, 25)

	// The migration is held when it has copied everything, and is about to drop the old tables.
	_, err := c.DB.Exec(c.Ctx, `
		CREATE FUNCTION hold() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
			IF to_regclass('format1_runs') IS NOT NULL THEN PERFORM pg_advisory_xact_lock(7); END IF;
		END $$;
		CREATE EVENT TRIGGER hold ON ddl_command_start WHEN TAG IN ('DROP TABLE') EXECUTE FUNCTION hold()`)
	require.NoError(t, err)
	holder, err := c.DB.Begin(c.Ctx)
	require.NoError(t, err)
	_, err = holder.Exec(c.Ctx, "SELECT pg_advisory_xact_lock(7)")
	require.NoError(t, err)
	first := c.Serve(node.Router)
	c.Eventually("the migration is held", func() (held bool) {
		const waiting = `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND ` +
			`wait_event = 'advisory')`
		require.NoError(t, c.DB.QueryRow(c.Ctx, waiting).Scan(&held))
		return held
	})
	first.Kill()
	require.NoError(t, holder.Rollback(c.Ctx))

	assert.Equal(t, before, digestOfTables(c))
	c.Serve(node.Router)
	assertViews(c, format1)
}

// The statements are those with which the first release's processes start, lead and write.
func TestAProcessOfFormat1CanDoNoHarm(t *testing.T) {
	t.Parallel()
	c := openFormat1(t).Cluster
	statements := []string{
		"SELECT assert_leader(epoch) FROM leader",
		"UPDATE leader SET renewed_at = now()",
		"UPDATE runs SET body = body",
		"UPDATE sessions SET shelf = shelf",
		"UPDATE jobs SET body = body",
		"UPDATE heartbeats SET body = body",
		"UPDATE chat_accounts SET holder = holder",
		"UPDATE workflow_state SET value = value",
		"DELETE FROM grants WHERE false RETURNING body",
	}
	for _, statement := range statements {
		_, err := c.DB.Exec(c.Ctx, statement)
		require.NoError(t, err, statement)
	}
	c.Serve(node.Router)
	assertViews(c, format1)
	for _, statement := range statements {
		_, err := c.DB.Exec(c.Ctx, statement)
		assert.ErrorContains(t, err, "does not exist", statement)
	}
	var migrations int
	require.NoError(t, c.DB.QueryRow(c.Ctx, "SELECT count(*) FROM migrations").Scan(&migrations))
	assert.Greater(t, migrations, 6, "with more than it knows, it refuses to start")
}

func TestABinaryRefusesANewerDatabase(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	_, err := c.DB.Exec(c.Ctx, "INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true)")
	require.NoError(t, err)
	old := c.Serve(node.Worker)
	<-old.Done
	assert.Contains(t, old.Log.String(), "upgrade this binary")
}

func TestFormat1sChatsAndJobsGetTheirRightfulUsers(t *testing.T) {
	t.Parallel()
	c := openFormat1(t)
	for _, service := range []node.Service{node.Router, node.Scheduler, node.Worker} {
		c.Serve(service)
	}
	sessions, err := c.ListSessions(c.Ctx, &broodv1.ListSessionsRequest{Archived: true})
	require.NoError(t, err)
	sessionsOf := map[string][]string{}
	for _, session := range sessions.GetSessions() {
		sessionsOf[session.GetUser()] = append(sessionsOf[session.GetUser()], session.GetKey())
	}
	assert.Contains(t, sessionsOf[""], "agent:main:slack:direct:1", "the owner's")
	assert.Equal(t, []string{"agent:main:slack:direct:2"}, sessionsOf["slack:2"])
	assert.Equal(t, []string{"agent:main:web:direct:eve"}, sessionsOf["web:eve"])
	assert.Len(t, sessionsOf["slack:channel:100"], 4, "two threads, and the sub-agent of each")
	assert.Len(t, sessionsOf, 4)
	assert.Zero(t, countRows(c.Cluster, "runs r JOIN sessions s ON s.key = r.session_key WHERE s.user_id <> r.user_id"))

	const describeJobs = `SELECT concat_ws(' ', j.name, u.kind, u.name, disabled, due_at IS NOT NULL)
		FROM jobs j JOIN users u ON u.id = j.user_id WHERE j.name IS NOT NULL ORDER BY 1`
	jobs, err := store.Collect(c.Ctx, c.DB, pgx.RowTo[string], describeJobs)
	require.NoError(t, err)
	assert.Equal(t, []string{"agents operator  f t", "guests sender slack:2 f t", "unknown operator  t f"}, jobs)
	assert.Contains(t, prints(c.Cluster, "cron", "--json"), "could not tell who made it")

	eve := &broodv1.Origin{Channel: "web", Peer: &broodv1.Peer{Kind: "direct", Id: "eve"}}
	before := c.roots()
	c.Submit(&broodv1.SendRequest{Text: "passed on", IdempotencyKey: "from-chat", Origin: eve})
	assert.Equal(t, before, c.roots(), "a request that is repeated across the upgrade counts once")
	c.Reply(c.Submit(&broodv1.SendRequest{Text: "and then", Origin: eve}))
	assert.Contains(t, everythingSent(c.Cluster, ""), "passed on", "the conversation goes on")
}
