package e2e

// This file is compiled as part of the release that wrote format 1; see the script beside it.

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/brood-agents/brood/e2e/platform"
	"github.com/brood-agents/brood/e2e/rig"
	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
	"github.com/brood-agents/brood/internal/store"
)

const fixtureConfig = `
	tools: {sessions: {visibility: "agent"}},
	commands: {ownerAllowFrom: ["slack:1"]},
	agents: {
		defaults: {timeoutSeconds: 0, maxConcurrent: 20},
		list: [{id: "main", workspace: "workspace", heartbeat: {every: "24h"}}, {id: "careful", tools: {exec: {security: "allowlist", ask: "on-miss"}}}],
	},`

// fixtureModel runs "use TOOL JSON" as a call, and otherwise does what a message's last word says.
func fixtureModel(call *scripted.Call) scripted.Response {
	last := call.Messages[len(call.Messages)-1]
	_, use, isUse := strings.Cut(last.Text, "use ")
	name, arguments, _ := strings.Cut(use, " ")
	switch {
	case len(call.Tools) == 0:
		return scripted.Say("a summary")
	case strings.Contains(last.Text, "## HEARTBEAT.md"):
		return scripted.Say("the disk is full")
	case strings.HasSuffix(last.Text, "hang"), call.Task() == "part 1":
		return rig.Hang(call)
	case call.Task() == "part 0":
		return scripted.Response{Text: "did part 0", Thinking: "a thought"}
	case call.Task() == "fan out" && call.Replies() == 0:
		return rig.FanOut(2)
	case isUse && last.Role == scripted.RoleUser && strings.HasPrefix(arguments, "{"):
		return scripted.Use(scripted.Tool(name, arguments))
	case strings.HasSuffix(last.Text, "be rejected"):
		return scripted.Fail(400, `{"error":{"message":"the request is rejected"}}`)
	case strings.HasSuffix(last.Text, "be refused"):
		return scripted.Fail(401, `{"error":{"message":"the key is bad"}}`)
	case strings.HasSuffix(last.Text, "write a lot"):
		return scripted.Say(strings.Repeat("word ", 2000))
	default:
		return scripted.Say("done")
	}
}

func TestWriteFixture(t *testing.T) {
	processes := rig.OneOfEach()
	processes[node.Heartbeat] = 1
	c := startChat(t, "slack", `dmPolicy: "pairing", allowFrom: [1, 2], groupPolicy: "open"`, rig.Options{
		Config: fixtureConfig, Script: fixtureModel, Processes: processes,
		Files: map[string]string{"workspace/HEARTBEAT.md": "Check the disk."},
	})
	ask := func(session, text string) *broodv1.Run {
		return c.Submit(&broodv1.SendRequest{Text: text, SessionKey: session, Wait: true})
	}
	post := func(session, text string) *broodv1.Run {
		return c.Submit(&broodv1.SendRequest{Text: text, SessionKey: session})
	}

	// What has ended.
	hook, posts := webhook(t, func(http.ResponseWriter, *http.Request) {})
	c.Submit(&broodv1.SendRequest{
		Text: "hello \x00 汉", SessionKey: "plain", IdempotencyKey: "plain", Wait: true, Webhook: &broodv1.Webhook{Url: hook},
	})
	receive(c.Cluster, posts)
	ask("files", `use write {"path":"note.txt","content":"kept"}`)
	ask("files", `use read {"path":"missing.txt"}`)
	ask("summarised", "write a lot")
	status, answer := c.HTTP("POST", "/v1/commands", `{"text":"/compact","sessionKey":"summarised"}`)
	require.Equal(t, 200, status, answer)
	ask("summarised", "go on")
	ask("failed", "be rejected")
	ask("noted", "be rejected")
	ask("noted", "and then this")
	stopped := post("stopped", "fan out")
	c.AwaitTree(stopped, func(runs []*broodv1.Run) bool { return len(runs) == 3 && record.Ended(runs[1]) })
	c.Stop(stopped)
	_, err := c.Retry(c.Ctx, &broodv1.RetryRequest{Id: ask("retried", "be rejected").GetId(), Wait: true})
	require.NoError(t, err)
	const gif = "R0lGODlhAQABAAAAACw="
	completeChat(c.Cluster, `"user": "image", "messages": [{"role": "user", "content": [
		{"type": "text", "text": "look"}, {"type": "image_url", "image_url": {"url": "data:image/gif;base64,`+gif+`"}}]}]`)
	granted := post("agent:careful:granted", `use exec {"command":"echo granted"}`)
	c.AwaitReason(granted, broodv1.WaitReason_WAIT_REASON_APPROVAL)
	require.NoError(t, decideOn(c.Cluster, c.AwaitReason(granted, broodv1.WaitReason_WAIT_REASON_APPROVAL), broodv1.Decision_DECISION_ALLOW_ALWAYS))
	c.Reply(granted)

	// Chats: a direct one, a stranger, a thread that was bound and released, and one that is bound.
	c.talk(direct("1", "hello"))
	c.talk(direct("9", "let me in"))
	const addJob = `use cron {"action":"add","job":{"name":"%s","schedule":{"at":"2100-01-01T00:00:00Z"},"payload":{"message":"remind"}}}`
	c.talk(direct("2", fmt.Sprintf(addJob, "guests")))
	const bind = `use sessions_spawn {"task":"be the expert","mode":"session","thread":true,"tools":["read"]}`
	for _, thread := range []string{"7", "8"} {
		c.chat.Say(platform.Message{From: "1", Room: "100", Thread: thread, Mention: true, Text: bind})
		c.Eventually("the thread is bound", func() bool {
			live, _ := c.ListRuns(c.Ctx, &broodv1.ListRunsRequest{Live: true})
			sessions, _ := c.ListSessions(c.Ctx, &broodv1.ListSessionsRequest{})
			return len(live.GetRuns())+len(deliveries(c.Cluster)) == 0 && strings.Count(sessions.String(), ":bound:") == int(thread[0]-'6')
		})
	}
	c.chat.Say(platform.Message{From: "1", Room: "100", Thread: "7", Mention: true, Text: "/new"})

	// Jobs and heartbeats.
	ask("jobs", `use cron {"action":"add","job":{"name":"agents","schedule":{"at":"2100-01-01T00:00:00Z"},"payload":{"message":"remind"}}}`)
	byOpenAIUser, err := json.Marshal(fmt.Sprintf(addJob, "unknown"))
	require.NoError(t, err)
	status, answer = c.HTTP("POST", "/v1/chat/completions",
		`{"model": "brood/careful", "user": "ann", "messages": [{"role": "user", "content": `+string(byOpenAIUser)+`}]}`)
	require.Equal(t, 200, status, answer)
	c.Submit(&broodv1.SendRequest{
		Text: "passed on", IdempotencyKey: "from-chat", Wait: true,
		Origin: &broodv1.Origin{Channel: "web", Peer: &broodv1.Peer{Kind: "direct", Id: "eve"}},
	})
	prints(c.Cluster, "cron", "add", "--id", "operators", "--at", "2100-01-01T00:00:00Z", "--keep", "work")
	prints(c.Cluster, "cron", "run", "operators")
	awaitFirings(c.Cluster, 1)
	require.Contains(t, prints(c.Cluster, "heartbeat", "run"), "the disk is full")
	filled := func(table string) (has bool) {
		require.NoError(t, c.DB.QueryRow(c.Ctx, "SELECT EXISTS (SELECT FROM "+table+")").Scan(&has))
		return has
	}
	c.Eventually("usage is folded", func() bool { return filled("usage_hourly") && filled("chat_released") })

	// What is open.
	open := post("open", "fan out")
	c.AwaitTree(open, func(runs []*broodv1.Run) bool { return len(runs) == 3 && record.Ended(runs[1]) })
	post("peer", "hang")
	post("peer", "queued behind it")
	c.AwaitReason(post("sender", `use sessions_send {"sessionKey":"peer","message":"a question","timeoutSeconds":600}`),
		broodv1.WaitReason_WAIT_REASON_PEER)
	c.AwaitReason(post("agent:careful:asked", `use exec {"command":"echo approved"}`), broodv1.WaitReason_WAIT_REASON_APPROVAL)
	c.AwaitTree(post("command", `use exec {"command":"sleep 600"}`), func(runs []*broodv1.Run) bool { return runs[0].GetActivity() == "exec" })
	const flow = `steps: [{id: keep, pipeline: state.set k, stdin: [7]}, {id: ask, approval: true}, {id: back, pipeline: state.get k}]`
	c.AwaitReason(startWorkflow(c.Cluster, flow, ""), broodv1.WaitReason_WAIT_REASON_APPROVAL)
	c.Live(node.Announcer)[0].Kill()
	c.chat.Say(direct("1", "a reply that is pending"))
	c.awaitDelivery("a reply is pending", func(*broodv1.Delivery) bool { return true })
	ask("refused", "be refused")
	_, err = c.DB.PutPayload(c.Ctx, []byte("a large message"))
	require.NoError(t, err)
	for _, service := range []node.Service{node.Scheduler, node.Worker, node.Heartbeat} {
		c.Live(service)[0].Kill()
	}

	postponeDeadlines(c.Cluster)
	tables, err := store.Collect(c.Ctx, c.DB, pgx.RowTo[string], "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
	require.NoError(t, err)
	for _, table := range tables {
		require.True(t, filled(table), "%s is empty", table)
	}
	writeViews(c.Cluster)
	dump, err := exec.Command("pg_dump", "--inserts", "--no-owner", "--no-comments", c.DatabaseURL).Output()
	require.NoError(t, err)
	// Only SQL is kept, so that loading it needs no psql.
	dump = regexp.MustCompile(`(?m)^(--.*|\\.*|SET .*|SELECT pg_catalog.set_config.*|)\n`).ReplaceAll(dump, nil)
	require.NoError(t, os.WriteFile(filepath.Join(os.Getenv("FIXTURE_DIR"), "dump.sql"), dump, 0o644))
}

// postponeDeadlines keeps the waits open for whenever the database is opened.
func postponeDeadlines(c *rig.Cluster) {
	_, err := c.DB.Exec(c.Ctx, "UPDATE chat_pairings SET created_at = '2100-01-01'")
	require.NoError(c.T, err)
	live, err := store.Collect(c.Ctx, c.DB, store.ScanBody[busv1.RunRecord], "SELECT body FROM runs WHERE ended_at IS NULL")
	require.NoError(c.T, err)
	for _, rec := range live {
		require.Zero(c.T, rec.GetSpec().GetTimeoutSeconds())
		if rec.GetRun().GetWaitUntil() != nil {
			rec.Run.WaitUntil = timestamppb.New(time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC))
			body, err := proto.Marshal(rec)
			require.NoError(c.T, err)
			_, err = c.DB.Exec(c.Ctx, "UPDATE runs SET body = $1 WHERE id = $2", body, store.UUID(rec.GetRun().GetId()))
			require.NoError(c.T, err)
		}
	}
}

// writeViews stores what the API says of the database, by path.
func writeViews(c *rig.Cluster) {
	paths := []string{
		"/v1/runs", "/v1/runs?live=true", "/v1/runs?state=RUN_STATE_ERROR", "/v1/sessions?archived=true", "/v1/approvals",
		"/v1/grants", "/v1/deliveries?all=true", "/v1/jobs", "/v1/jobs/operators/firings", "/v1/heartbeats", "/v1/alerts", "/v1/pairings",
	}
	for _, by := range []string{"AGENT", "MODEL", "CHANNEL", "DAY", "TREE", "SESSION"} {
		paths = append(paths, "/v1/usage?by=USAGE_GROUP_"+by)
	}
	sessions, err := c.ListSessions(c.Ctx, &broodv1.ListSessionsRequest{Archived: true})
	require.NoError(c.T, err)
	for _, session := range sessions.GetSessions() {
		paths = append(paths, "/v1/history?sessionKey="+url.QueryEscape(session.GetKey()))
	}
	views := map[string]json.RawMessage{}
	for _, path := range paths {
		status, body := c.HTTP("GET", path, "")
		require.Equal(c.T, 200, status, "%s: %s", path, body)
		views[path] = json.RawMessage(body)
	}
	encoded, err := json.Marshal(views)
	require.NoError(c.T, err)
	require.NoError(c.T, os.WriteFile(filepath.Join(os.Getenv("FIXTURE_DIR"), "views.json"), encoded, 0o644))
}
