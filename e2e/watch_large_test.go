package e2e

import (
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/brood-agents/brood/client"
	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
	"github.com/brood-agents/brood/internal/store"
)

// The tree is many times what a watcher holds at once, so it comes in pieces: to some watchers as it grows, to
// others after its end. They share their reads.
func TestEveryWatcherOfALargeTreeGetsAllOfItOnceAndInOrder(t *testing.T) {
	t.Parallel()
	const (
		children = 12
		watchers = 5
	)
	reply := strings.Repeat("x", store.PieceBytes/3)
	c := rig.Start(t, rig.Options{
		Config: `agents: {defaults: {subagents: {maxChildrenPerAgent: 20}}}`,
		Script: func(call *scripted.Call) scripted.Response {
			switch {
			case call.Task() != "go":
				return scripted.Say(reply)
			case call.Replies() == 0:
				return rig.FanOut(children)
			default:
				return scripted.Say("done")
			}
		},
	})
	api, err := client.New(client.Server{URL: c.URL, Token: rig.Token})
	require.NoError(t, err)
	defer api.Close()
	root := c.Post("go")

	watch := func() {
		runs := map[string]*broodv1.Run{}
		nextSeqs := map[string]int32{}
		for event, err := range api.Events(c.Ctx, &broodv1.WatchRequest{Id: root.GetId(), Messages: true}) {
			assert.NoError(t, err)
			items := len(event.GetRuns()) + len(event.GetMessages())
			assert.True(t, items <= 1 || proto.Size(event) < 2*store.PieceBytes, "an event is too large")
			for _, message := range event.GetMessages() {
				assert.Equal(t, nextSeqs[message.GetRunId()], message.GetSeq())
				nextSeqs[message.GetRunId()]++
			}
			for _, run := range event.GetRuns() {
				assert.True(t, run.GetId() == root.GetId() || runs[root.GetId()] != nil, "a child came first")
				runs[run.GetId()] = run
			}
		}
		assert.Len(t, runs, 1+children)
		delete(runs, root.GetId())
		for id, child := range runs {
			assert.Len(t, child.GetReply(), len(reply))
			assert.EqualValues(t, 2, nextSeqs[id], "a task and a reply")
		}
	}
	for range 2 {
		var watching sync.WaitGroup
		for range watchers {
			watching.Go(watch)
		}
		watching.Wait()
	}
}
