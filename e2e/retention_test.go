package e2e

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
	"github.com/brood-agents/brood/internal/store"
)

func countRows(c *rig.Cluster, from string) (rows int) {
	c.T.Helper()
	require.NoError(c.T, c.DB.QueryRow(c.Ctx, "SELECT count(*) FROM "+from).Scan(&rows))
	return rows
}

// ageSessions makes it seem that no session has had a new run since 1970.
func ageSessions(c *rig.Cluster) {
	sessions, _, err := c.DB.Sessions(c.Ctx, store.SessionFilter{Archived: true}, store.Page{})
	require.NoError(c.T, err)
	for _, rec := range sessions {
		rec.Session.UpdatedAt = &timestamppb.Timestamp{}
		encoded, err := proto.Marshal(rec)
		require.NoError(c.T, err)
		runSQL(c, "UPDATE sessions SET updated_at = 'epoch', record = $1 WHERE id = $2", encoded, rec.GetId())
	}
}

func TestRetentionRemovesOldTreesWithAllTheirRowsAndKeepsTheirUsage(t *testing.T) {
	t.Parallel()
	c := openFormat1(t).Cluster
	c.Restart()
	c.AwaitWorkers(1)
	recent := postIn(c, "recent", "fan out")
	c.Reply(recent)
	c.Eventually("only the approvals are open", func() bool {
		return countRows(c, "runs WHERE ended_at IS NULL")+countRows(c, "deliveries WHERE state = 'pending'") == 2
	})
	_, usage := c.HTTP("GET", "/v1/usage?by=USAGE_GROUP_MODEL", "")

	// A run's id tells its age too, so the old trees get ids from 1970.
	runSQL(c, `CREATE TABLE old AS SELECT id FROM runs WHERE ended_at IS NOT NULL AND root_id <> '`+recent.GetId()+`'`)
	runSQL(c, `CREATE FUNCTION aged(id uuid) RETURNS uuid LANGUAGE sql AS $$
		SELECT CASE WHEN id IN (TABLE old) THEN overlay(id::text PLACING '0000' FROM 1)::uuid ELSE id END $$;
		UPDATE tool_calls SET ended_at = 'epoch' WHERE run_id IN (TABLE old);
		UPDATE runs SET id = aged(id), root_id = aged(root_id), ended_at = 'epoch' WHERE id IN (TABLE old);
		UPDATE model_calls SET run_id = aged(run_id);
		UPDATE waits SET run_id = aged(run_id);
		UPDATE receipts SET run_id = aged(run_id), created_at = 'epoch';
		UPDATE deliveries SET created_at = 'epoch'`)
	ageSessions(c)
	c.Configure(format1Config + "retention: {days: 3000}")
	c.Restart()
	require.NoError(t, c.Log().Await(c.Ctx, "removed trees past their retention"))

	assert.Len(t, c.Tree(recent), 3)
	assert.Equal(t, 5, countRows(c, "runs"), "the recent tree, and the two that wait")
	for _, table := range []string{"model_calls", "tool_calls", "waits", "receipts"} {
		assert.Zero(t, countRows(c, table+" WHERE run_id NOT IN (SELECT id FROM runs)"), table)
		assert.NotZero(t, countRows(c, table), table)
	}
	assert.Zero(t, countRows(c, "deliveries"))
	assert.Equal(t, 5, countRows(c, "sessions"))
	assert.Zero(t, countRows(c, "messages WHERE session_id NOT IN (SELECT id FROM sessions)"))
	_, usageAfter := c.HTTP("GET", "/v1/usage?by=USAGE_GROUP_MODEL", "")
	assertSameJSON(t, "usage", usage, usageAfter)
}

func TestCleanupDeleteErasesTheTaskAndTheReply(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: once(didPart, spawnWith(`{"task":"part private","cleanup":"delete"}`))})
	root := c.Ask("go")
	require.Contains(t, root.GetReply(), "did part private")
	c.Restart() // a new leader tidies at once
	child := c.Tree(root)[1]
	c.Eventually("the text is erased", func() bool {
		child = c.Tree(root)[1]
		return child.GetReply() == ""
	})
	assert.Empty(t, child.GetTask())
	assert.EqualValues(t, 1, child.GetUsage().GetModelCalls())
	assert.Zero(t, countRows(c, "runs WHERE depth = 1 AND (task IS NOT NULL OR position('private' IN record) > 0)"))
}

func TestAnImageIsStoredOnceAndGoesWithItsLastSession(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: func(*scripted.Call) scripted.Response { return scripted.Say("seen") }})
	image := []byte("GIF89a" + strings.Repeat("pixels", 200_000))
	encoded := base64.StdEncoding.EncodeToString(image)
	for range 2 { // each in a session of its own
		completeChat(c, `"user": "ann", "messages": [{"role": "user", "content": [
			{"type": "image_url", "image_url": {"url": "data:image/gif;base64,`+encoded+`"}}]}]`)
	}
	assert.Contains(t, string(c.Model.Calls()[1].Body), encoded)
	assert.Equal(t, 1, countRows(c, "blobs"))
	assert.Zero(t, countRows(c, "large_messages"), "it did not pass through the bus")
	assert.Zero(t, countRows(c, "messages WHERE length(record) > 1000"))

	sessions, err := c.ListSessions(c.Ctx, &broodv1.ListSessionsRequest{})
	require.NoError(t, err)
	for i, session := range sessions.GetSessions() {
		runSQL(c, `UPDATE blobs SET stored_at = 'epoch';
			INSERT INTO blobs SELECT user_id, 'unused', stored_at, '' FROM blobs`)
		c.Restart()
		c.Eventually("blobs are swept", func() bool { return countRows(c, "blobs") == 1 })
		history, err := c.GetHistory(c.Ctx, &broodv1.GetHistoryRequest{SessionKey: session.GetKey()})
		require.NoError(t, err)
		assert.Equal(t, image, history.GetMessages()[0].GetParts()[0].GetImage().GetData(), i)
		_, err = c.DeleteSession(c.Ctx, &broodv1.DeleteSessionRequest{SessionKey: session.GetKey()})
		require.NoError(t, err)
	}
	c.Restart()
	c.Eventually("the image is gone", func() bool { return countRows(c, "blobs") == 0 })
}
