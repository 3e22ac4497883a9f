package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

func TestDeltasAddUpToTheReply(t *testing.T) {
	t.Parallel()
	const text = "one two three four five six seven eight nine ten eleven twelve"
	watching := rig.NewLatch()
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		return watching.Then(call, scripted.Response{Text: text, Thinking: "private", Pace: 40 * time.Millisecond})
	}})
	stream, err := c.Watch(c.Ctx, &broodv1.WatchRequest{Id: c.Post("go").GetId(), Messages: true})
	require.NoError(t, err)
	var streamed, stored string
	for {
		event, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		watching.Open()
		assert.NotContains(t, event.String(), "private")
		if delta := event.GetDelta(); delta != nil {
			assert.EqualValues(t, len(streamed), delta.GetOffset())
			streamed += delta.GetText()
		}
		for _, m := range event.GetMessages() {
			stored += record.Text(m) + "|"
		}
	}
	// The stored message may overtake the last delta.
	assert.True(t, streamed != "" && strings.HasPrefix(text, streamed), streamed)
	assert.Equal(t, "go|"+text+"|", stored)
}

// A reader that starts a new stream after every event still sees each message once.
func TestStreamResumesFromItsCursor(t *testing.T) {
	t.Parallel()
	next := make(chan struct{}, 5)
	c := rig.Start(t, rig.Options{Script: fanOutAndIn(5, func(call *scripted.Call) scripted.Response {
		select {
		case <-next:
		case <-call.Context.Done():
		}
		return didPart(call)
	})})
	root := c.Post("go")
	cursor := ""
	seen := map[string]int{}
	for ended := false; !ended; {
		ctx, hangUp := context.WithCancel(c.Ctx)
		stream, err := c.Watch(ctx, &broodv1.WatchRequest{Id: root.GetId(), Cursor: cursor, Messages: true})
		require.NoError(t, err)
		event := &broodv1.WatchResponse{}
		for event.GetCursor() == "" {
			event, err = stream.Recv()
			require.NoError(t, err)
		}
		hangUp()
		cursor = event.GetCursor()
		for _, m := range event.GetMessages() {
			seen[fmt.Sprint(m.GetRunId(), " ", m.GetSeq())]++
		}
		ended = slices.ContainsFunc(event.GetRuns(), func(run *broodv1.Run) bool {
			return run.GetId() == root.GetId() && record.Ended(run)
		})
		select {
		case next <- struct{}{}:
		default:
		}
	}
	assert.Equal(t, slices.Repeat([]int{1}, 15), slices.Collect(maps.Values(seen)))

	stream, err := c.Watch(c.Ctx, &broodv1.WatchRequest{Id: root.GetId(), Cursor: cursor})
	require.NoError(t, err)
	_, err = stream.Recv()
	assert.Equal(t, io.EOF, err, "nothing follows the end")
}

func TestStuckReaderHoldsUpNobody(t *testing.T) {
	t.Parallel()
	latch := rig.NewLatch()
	c := rig.Start(t, rig.Options{
		Config:   `agents: {defaults: {subagents: {maxChildrenPerAgent: 20}}}`,
		Database: func(url string) string { return url + "&pool_max_conns=2" },
		Script: func(call *scripted.Call) scripted.Response {
			switch call.Task() {
			case "go":
				return latch.Then(call, scripted.Response{
					Calls: rig.FanOut(20).Calls[:20*(1-min(call.Replies(), 1))], Text: "done",
				})
			default:
				return scripted.Say(strings.Repeat("x", 300<<10))
			}
		},
	})
	root := c.Post("go")
	for range 4 {
		conn, err := net.Dial("tcp", strings.TrimPrefix(c.URL, "http://"))
		require.NoError(t, err)
		defer conn.Close()
		_, err = fmt.Fprintf(conn,
			"GET /v1/runs/%s/events?messages=true HTTP/1.1\r\nHost: brood\r\nAuthorization: Bearer %s\r\n\r\n",
			root.GetId(), rig.Token)
		require.NoError(t, err)
		_, err = conn.Read(make([]byte, 1))
		require.NoError(t, err)
	}
	latch.Open()
	assert.Len(t, c.AwaitTree(root, func(runs []*broodv1.Run) bool { return record.Ended(runs[0]) }), 21)
}
