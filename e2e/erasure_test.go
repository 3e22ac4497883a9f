package e2e

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/scripted"
)

const forApproval = broodv1.WaitReason_WAIT_REASON_APPROVAL

// obeyOrHang never answers a message that starts with "hang".
func obeyOrHang(call *scripted.Call) scripted.Response {
	if strings.HasPrefix(call.Last(), "hang") {
		return rig.Hang(call)
	}
	return obey(call)
}

func TestErasureStopsWorkInFlightAndLeavesNothing(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: obeyOrHang, Config: `tools: {exec: {mode: "ask"}}`})
	const name, mark = "ann/b:c", "her-secret"
	send := func(session, text string) *broodv1.Run {
		return c.Submit(&broodv1.SendRequest{User: name, SessionKey: session, IdempotencyKey: session, Text: text})
	}
	yearly := map[string]any{
		"schedule": map[string]any{"expr": "0 0 1 1 *"}, "payload": map[string]any{"message": mark},
	}
	c.Reply(send(mark+"-files", order("write", "path", mark, "content", mark)))
	c.Reply(send("jobs", order("cron", "action", "add", "job", yearly)))
	granted := c.AwaitReason(send("granted", order("exec", "command", "echo "+mark+" > ~/kept")), forApproval)
	require.NoError(t, decideOn(c, granted, broodv1.Decision_DECISION_ALLOW_ALWAYS))
	c.Reply(granted)
	c.AwaitReason(send("asks", order("exec", "command", "echo "+mark)), forApproval)
	completeChat(c, `"user": "`+name+`", "messages": [{"role": "user", "content": [
		{"type": "image_url", "image_url": {"url": "data:image/gif;base64,R0lGODlhAQABAAAAACw="}}]}]`)
	down, posts := webhook(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	c.Submit(&broodv1.SendRequest{User: name, Text: mark, Webhook: &broodv1.Webhook{Url: down}})
	receive(c, posts)
	hanging := send("busy", order("sessions_spawn", "task", "hang "+mark))
	c.AwaitOpen(1)
	c.Submit(&broodv1.SendRequest{User: name, SessionKey: "asks", Text: strings.Repeat(mark, 100_000)})
	c.Reply(c.Submit(&broodv1.SendRequest{User: "bob", SessionKey: "busy", Text: "his-secret"}))
	for _, table := range []string{"jobs", "grants", "blobs", "inbox", "waits", "deliveries", "large_messages"} {
		require.NotZero(t, countRows(c, table), table)
	}

	code, answer := c.HTTP("DELETE", "/v1/users/ann%2Fb:c", "")
	require.Equal(t, http.StatusOK, code, answer)
	kept := everythingKept(c)
	assert.False(t, holdsText(kept, mark))
	assert.True(t, holdsText(kept, "his-secret"))
	assert.Zero(t, countRows(c, "blobs"))
	c.AwaitOpen(0)
	_, err := c.GetRun(c.Ctx, &broodv1.GetRunRequest{Id: hanging.GetId()})
	assert.Equal(t, codes.NotFound, status.Code(err))
	assert.Contains(t, prints(c, "users", "erase", name), "Erased "+name, "it is safe to repeat")
	assert.Equal(t, 1, strings.Count(prints(c, "audit"), "user-erased"))
	assert.Contains(t, prints(c, "usage", "--by", "user"), name)
	assert.NotContains(t, prints(c, "users"), name)

	seen := len(c.Model.Calls())
	assert.Contains(t, c.Reply(send(mark+"-files", order("read", "path", mark))), "Error", "the name starts afresh")
	assert.Len(t, c.Model.Calls()[seen].Messages, 1)
	code, _ = c.HTTP("DELETE", "/v1/users/00000000-0000-0000-0000-000000000001", "")
	assert.Equal(t, http.StatusNotFound, code, "the operator cannot be erased")
}

func TestANameThatLooksLikeAnothersIDErasesOnlyItsOwner(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: obey})
	c.Reply(c.Submit(&broodv1.SendRequest{User: "ann", Text: "hello"}))
	ann, err := c.DB.FindUser(c.Ctx, "default", "ann")
	require.NoError(t, err)
	c.Reply(c.Submit(&broodv1.SendRequest{User: ann.GetUserId(), Text: "hello"}))
	for range 2 {
		assert.Contains(t, prints(c, "users", "erase", ann.GetUserId()), "Erased "+ann.GetUserId())
	}
	assert.Contains(t, prints(c, "users"), "ann")
}

func TestAnErasureThatIsCutOffIsFinished(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: obey, Processes: rig.OneOfEach()})
	const mark = "her-secret"
	c.Reply(c.Submit(&broodv1.SendRequest{User: "ann", Text: order("write", "path", "note", "content", mark)}))
	c.Live(node.Worker)[0].Kill()

	// The lock lets the id be retired, and holds the removal of the rows.
	holder, err := c.DB.Begin(c.Ctx)
	require.NoError(t, err)
	_, err = holder.Exec(c.Ctx, "SELECT FROM messages FOR UPDATE")
	require.NoError(t, err)
	erasing := c.Launch(c.Command("users", "erase", "ann"))
	c.Eventually("the id is retired", func() bool { return countRows(c, "erased_users") == 1 })
	erasing.Kill()
	c.Live(node.Router)[0].Kill()
	c.Live(node.Scheduler)[0].Kill()
	require.NoError(t, holder.Rollback(c.Ctx))
	require.True(t, holdsText(everythingKept(c), mark))

	c.Serve(node.Scheduler)
	c.Serve(node.Worker)
	c.Eventually("nothing is left", func() bool {
		folders, _ := filepath.Glob(filepath.Join(c.Dir, "user-folders", "*-*"))
		return len(folders) == 0 && countRows(c, "users") == 1
	})
	assert.False(t, holdsText(everythingKept(c), mark))
}
