package trees

import (
	"sync/atomic"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// A watcher that falls this far behind misses deltas. It misses nothing that is stored.
const (
	maxQueuedDeltas     = 256
	maxQueuedDeltaBytes = 256 << 10
)

// A deltaQueue holds the deltas that one watcher has not been sent yet. Adding to it never blocks.
type deltaQueue struct {
	deltas chan *broodv1.TextDelta
	bytes  atomic.Int64
}

func newDeltaQueue() *deltaQueue {
	return &deltaQueue{deltas: make(chan *broodv1.TextDelta, maxQueuedDeltas)}
}

func (q *deltaQueue) add(delta *broodv1.TextDelta) {
	if q.bytes.Load() > maxQueuedDeltaBytes {
		return
	}
	queued := sendIfRoom(q.deltas, delta)
	if queued {
		q.bytes.Add(int64(len(delta.GetText())))
	}
}

// taken must be told of each delta that is received from the channel.
func (q *deltaQueue) taken(delta *broodv1.TextDelta) { q.bytes.Add(-int64(len(delta.GetText()))) }
