//go:build external

package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

// openWork is the model for the stored databases. Children answer only once the latch is open.
func openWork(latch *rig.Latch) func(*scripted.Call) scripted.Response {
	return fanOutAndIn(2, func(call *scripted.Call) scripted.Response {
		if call.Task() == "part 1" {
			return latch.Then(call, didPart(call))
		}
		return scripted.Response{Text: "did part 0", Thinking: "a thought"}
	})
}

// What the API says of a database that stands still.
var storedViews = []string{
	"/v1/runs", "/v1/sessions?archived=true", "/v1/history?sessionKey=done", "/v1/approvals",
	"/v1/deliveries?all=true", "/v1/usage?by=USAGE_GROUP_DAY", "/v1/jobs",
}

func TestRestoredDumpResumesOpenTrees(t *testing.T) {
	t.Parallel()
	hook, posts := webhook(t, func(http.ResponseWriter, *http.Request) {})
	c := rig.Start(t, rig.Options{Script: openWork(rig.NewLatch()), Config: `agents: {defaults: {timeoutSeconds: 0}}`})
	done := c.Submit(&broodv1.SendRequest{
		Text: "go \x00 汉", SessionKey: "done", IdempotencyKey: "done", Webhook: &broodv1.Webhook{Url: hook},
	})
	c.Stop(c.AwaitTree(done, func(runs []*broodv1.Run) bool { return len(runs) == 3 && record.Ended(runs[1]) })[2])
	c.Reply(done)
	receive(c, posts)
	c.Eventually("it is delivered", func() bool { return len(deliveries(c)) == 0 })
	open := c.Submit(&broodv1.SendRequest{Text: "go", SessionKey: "open"})
	c.AwaitTree(open, func(runs []*broodv1.Run) bool { return len(runs) == 3 && record.Ended(runs[1]) })
	c.AwaitReason(startWorkflow(c,
		`steps: [{id: keep, pipeline: state.set k, stdin: [7]}, {id: ask, approval: true}, {id: back, `+
			`pipeline: state.get k}]`, ""), broodv1.WaitReason_WAIT_REASON_APPROVAL)
	_, err := c.Command("cron", "add", "--at", "2100-01-01T00:00:00Z", "hello").Output()
	require.NoError(t, err)

	dir := t.TempDir()
	out, err := exec.Command("pg_dump", "--format=custom", "--file="+filepath.Join(dir, "brood.dump"),
		c.DatabaseURL).CombinedOutput()
	require.NoError(t, err, "%s", out)
	views := map[string]json.RawMessage{}
	for _, path := range storedViews {
		_, body := c.HTTP("GET", path, "")
		views[path] = json.RawMessage(body)
	}
	encoded, err := json.MarshalIndent(views, "", " ")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "views.json"), encoded, 0o644))
	checkStoredDatabase(t, dir)
}

func checkStoredDatabase(t *testing.T, dir string) {
	latch := rig.NewLatch()
	latch.Open()
	c := rig.Start(t, rig.Options{Idle: true, Script: openWork(latch)})
	out, err := exec.Command("pg_restore", "--no-owner", "--single-transaction", "--dbname="+c.DatabaseURL,
		filepath.Join(dir, "brood.dump")).CombinedOutput()
	require.NoError(t, err, "%s", out)

	// With only a router, nothing moves.
	c.Serve(node.Router)
	waiting, err := c.ListApprovals(c.Ctx, &broodv1.ListApprovalsRequest{})
	require.NoError(t, err)
	assertViews(c, dir)

	c.Serve(node.Scheduler)
	c.Serve(node.Worker)
	open, err := c.ListRuns(c.Ctx, &broodv1.ListRunsRequest{SessionKey: "agent:main:open"})
	require.NoError(t, err)
	assert.Equal(t, allParts(2), c.Reply(open.GetRuns()[0]))
	assert.Len(t, c.Model.Calls(), 2, "only what was open is done")
	require.NoError(t, decideOn(c, waiting.GetRuns()[0], broodv1.Decision_DECISION_ALLOW_ONCE))
	assert.Equal(t, "[7]", c.Reply(waiting.GetRuns()[0]))
	_, err = c.Send(c.Ctx, &broodv1.SendRequest{Text: "another", IdempotencyKey: "done"})
	assert.Equal(t, codes.AlreadyExists, status.Code(err))
}
