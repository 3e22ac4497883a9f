package trees

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/singleflight"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/store"
)

func TestOnlyThoseInTheSameSlotShareARead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads singleflight.Group
		var started atomic.Int32
		slowRead := func(ctx context.Context) (int32, error) {
			number := started.Add(1)
			return number, sleep(ctx, 10*slotLength)
		}
		var readers sync.WaitGroup
		expect := func(want int32) {
			readers.Go(func() {
				got, err := sharedRead(t.Context(), &reads, inThisSlot("run"), slowRead)
				assert.NoError(t, err)
				assert.Equal(t, want, got)
			})
			synctest.Wait()
		}

		// The one who starts the read leaves, which must not end it for the others.
		time.Sleep(untilNextSlot())
		leaving, leave := context.WithCancel(t.Context())
		readers.Go(func() {
			_, err := sharedRead(leaving, &reads, inThisSlot("run"), slowRead)
			assert.ErrorIs(t, err, context.Canceled)
		})
		synctest.Wait()
		for range 100 {
			expect(1)
		}
		leave()

		time.Sleep(untilNextSlot())
		expect(2) // the first read is still under way, but may have missed a change
		readers.Wait()
	})
}

func TestAFollowerHearsOnlyOfItsOwnTreeAndNeverBlocks(t *testing.T) {
	var all followers
	first := all.add("a")
	second := all.add("a")
	other := all.add("b")
	assert.True(t, first.alone)
	assert.False(t, second.alone)
	for range 3 {
		all.notify(&busv1.Changes{RootRunIds: []string{"a"}, Ended: []*broodv1.Run{{Id: "a"}}})
	}
	assert.Len(t, second.changed, 1)
	assert.Len(t, second.ended, 1)
	assert.Empty(t, other.changed)
	for _, f := range []*follower{first, second, other} {
		all.remove(f)
	}
	assert.Empty(t, all.byRoot)
}

func TestDeltasAreDroppedWhileTooMuchTextWaits(t *testing.T) {
	queue := newDeltaQueue[*broodv1.TextDelta]()
	large := &broodv1.TextDelta{Text: strings.Repeat("x", maxQueuedDeltaBytes+1)}
	queue.add(large)
	queue.add(large)
	require.Len(t, queue.deltas, 1)
	queue.taken(<-queue.deltas)
	queue.add(large)
	assert.Len(t, queue.deltas, 1)
}

func TestAWatcherOfASubtreeGetsOnlyItsOwnFreshDeltas(t *testing.T) {
	var sent []string
	w := &watcher{
		top:        &broodv1.Run{Id: "top", ParentRunId: "root"},
		deltas:     newDeltaQueue[*broodv1.TextDelta](),
		storedUpTo: map[string]int32{"child": 3},
		send: func(event *broodv1.WatchResponse) error {
			sent = append(sent, fmt.Sprint(event.GetDelta().GetRunId(), event.GetDelta().GetSeq()))
			return nil
		},
	}
	for _, delta := range []*broodv1.TextDelta{
		{RunId: "top", Seq: 1}, {RunId: "sibling", Seq: 1}, {RunId: "child", Seq: 3}, {RunId: "child", Seq: 4},
	} {
		require.NoError(t, w.sendDelta(delta))
	}
	assert.Equal(t, []string{"top1", "child4"}, sent)
}

func TestAReaderThatStopsKeepsLaterPiecesUnread(t *testing.T) {
	large := &broodv1.Run{Reply: strings.Repeat("x", store.PieceBytes)}
	change := &store.Change{Progress: []store.RunProgress{{}}}
	piecesRead := 0
	for i := range 100 {
		read := func(context.Context) (store.Pieces[*broodv1.Run], error) {
			piecesRead++
			return store.Pieces[*broodv1.Run]{First: []*broodv1.Run{large}}, nil
		}
		change.Runs.Rest = append(change.Runs.Rest, store.LaterPiece[*broodv1.Run]{ID: fmt.Sprint(i), Read: read})
	}
	errStopped := errors.New("the reader has stopped")
	w := &watcher{trees: &Trees{}, send: func(*broodv1.WatchResponse) error { return errStopped }}
	require.ErrorIs(t, w.sendChange(t.Context(), change), errStopped)
	assert.Equal(t, 2, piecesRead, "the one being sent, and the one that did not fit beside it")
}
