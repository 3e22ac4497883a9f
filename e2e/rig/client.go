package rig

import (
	"context"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/store"
)

// Post sends a message to the default agent's main session, and returns its run at once.
func (c *Cluster) Post(text string) *broodv1.Run {
	c.T.Helper()
	return c.Submit(&broodv1.SendRequest{Text: text})
}

// Ask is Post that waits for the run's end.
func (c *Cluster) Ask(text string) *broodv1.Run {
	c.T.Helper()
	return c.Submit(&broodv1.SendRequest{Text: text, Wait: true})
}

// Submit sends a request that must be accepted.
func (c *Cluster) Submit(req *broodv1.SendRequest) *broodv1.Run {
	c.T.Helper()
	resp, err := c.Send(c.Ctx, req)
	require.NoError(c.T, err)
	return resp.GetRun()
}

// Wait returns a run once it has ended.
func (c *Cluster) Wait(run *broodv1.Run) *broodv1.Run {
	c.T.Helper()
	resp, err := c.GetRun(c.Ctx, &broodv1.GetRunRequest{Id: run.GetId(), Wait: true})
	require.NoError(c.T, err)
	return resp.GetRun()
}

// Reply waits for a run, which must end OK, and returns its reply.
func (c *Cluster) Reply(run *broodv1.Run) string {
	c.T.Helper()
	run = c.Wait(run)
	require.Equal(c.T, record.OK, run.GetState(), run.GetError())
	return run.GetReply()
}

// Stop cancels a run.
func (c *Cluster) Stop(run *broodv1.Run) *broodv1.Run {
	c.T.Helper()
	resp, err := c.Cancel(c.Ctx, &broodv1.CancelRequest{Id: run.GetId()})
	require.NoError(c.T, err)
	return resp.GetRun()
}

// Tree returns a run and all below it, parents first.
func (c *Cluster) Tree(top *broodv1.Run) []*broodv1.Run {
	c.T.Helper()
	return c.AwaitTree(top, func([]*broodv1.Run) bool { return true })
}

// AwaitTree follows a tree's event stream until done holds for it, and returns it.
func (c *Cluster) AwaitTree(top *broodv1.Run, done func([]*broodv1.Run) bool) []*broodv1.Run {
	c.T.Helper()
	ctx, cancel := context.WithCancel(c.Ctx)
	defer cancel()
	stream, err := c.Watch(ctx, &broodv1.WatchRequest{Id: top.GetId()})
	require.NoError(c.T, err)
	byID := map[string]*broodv1.Run{}
	for {
		event, err := stream.Recv()
		require.NoError(c.T, err, "the tree never came to the awaited state: %v", byID)
		for _, run := range event.GetRuns() {
			byID[run.GetId()] = run
		}
		if event.GetCursor() == "" {
			continue
		}
		runs := slices.SortedFunc(maps.Values(byID), func(a, b *broodv1.Run) int {
			return strings.Compare(a.GetId(), b.GetId())
		})
		if done(runs) {
			return runs
		}
	}
}

// AwaitReason returns a run once it waits for this.
func (c *Cluster) AwaitReason(run *broodv1.Run, reason broodv1.WaitReason) *broodv1.Run {
	c.T.Helper()
	return c.AwaitTree(run, func(runs []*broodv1.Run) bool { return runs[0].GetWaitReason() == reason })[0]
}

// AwaitOpen returns once the model server has this many calls open.
func (c *Cluster) AwaitOpen(calls int) {
	c.T.Helper()
	require.NoError(c.T, c.Model.Await(c.Ctx, func() bool { return c.Model.Open() == calls }),
		"%d calls are open, not %d", c.Model.Open(), calls)
}

// AwaitWorkers returns once the leader has this many workers with room.
func (c *Cluster) AwaitWorkers(count int) {
	c.T.Helper()
	c.Eventually("the workers have joined", func() bool {
		load, _ := c.GetLanes(c.Ctx, &broodv1.GetLanesRequest{})
		return len(slices.DeleteFunc(load.GetWorkers(), func(w *broodv1.WorkerLoad) bool {
			return w.GetCapacity() == 0
		})) == count
	})
}

// Eventually polls for a state that no event tells of.
func (c *Cluster) Eventually(what string, holds func() bool) {
	c.T.Helper()
	for !holds() {
		select {
		case <-c.Ctx.Done():
			require.FailNow(c.T, "gave up waiting until "+what)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// HTTP calls the API's JSON form with the token.
func (c *Cluster) HTTP(method, path, body string) (status int, answer string) {
	c.T.Helper()
	return c.HTTPAs(Token, method, c.URL+path, body)
}

// HTTPAs is HTTP with any bearer token, or none, and at any of the cluster's routers.
func (c *Cluster) HTTPAs(token, method, url, body string) (status int, answer string) {
	c.T.Helper()
	req, err := http.NewRequestWithContext(c.Ctx, method, url, strings.NewReader(body))
	require.NoError(c.T, err)
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	require.NoError(c.T, err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	require.NoError(c.T, err)
	return resp.StatusCode, string(data)
}

// checkTranscripts asserts that in every stored transcript each call is closed
// once, before anything else is said, and that no child's result is there twice.
func (c *Cluster) checkTranscripts() {
	ctx := context.Background()
	var migrated bool
	require.NoError(c.T, c.DB.QueryRow(ctx, "SELECT to_regclass('messages') IS NOT NULL").Scan(&migrated))
	if !migrated {
		return
	}
	const allSessions = "SELECT user_id::text, key FROM sessions"
	names, err := store.Collect(ctx, c.DB, pgx.RowToStructByPos[record.SessionName], allSessions)
	require.NoError(c.T, err)
	sessions, err := c.DB.SessionsNamed(ctx, names)
	require.NoError(c.T, err)
	for _, session := range sessions {
		key := session.GetSession().GetKey()
		messages, err := c.DB.Messages(ctx, session.GetId(), 0, session.GetLength())
		require.NoError(c.T, err)
		open, announced := map[string]bool{}, map[string]bool{}
		for _, m := range messages {
			if m.GetRole() != record.Tool {
				assert.Empty(c.T, open, "%s: message %d comes between a call and its result", key, m.GetSeq())
			}
			for _, part := range m.GetParts() {
				if call := part.GetToolCall(); call != nil {
					open[call.GetId()] = true
				}
				if id := part.GetToolResult().GetCallId(); id != "" {
					assert.True(c.T, open[id], "%s: result %s has no open call", key, id)
					delete(open, id)
				}
				if id := part.GetChildResult().GetAnnounceId(); id != "" {
					assert.False(c.T, announced[id], "%s: %s is there twice", key, id)
					announced[id] = true
				}
			}
		}
	}
}
