package trees

import (
	"sync/atomic"
)

// A watcher that falls this far behind misses deltas. It misses nothing that is stored.
const (
	maxQueuedDeltas     = 256
	maxQueuedDeltaBytes = 256 << 10
)

// A deltaQueue holds the deltas, or the output of commands, that one watcher has not been sent yet.
// Adding to it never blocks.
type deltaQueue[T interface{ GetText() string }] struct {
	deltas chan T
	bytes  atomic.Int64
}

func newDeltaQueue[T interface{ GetText() string }]() *deltaQueue[T] {
	return &deltaQueue[T]{deltas: make(chan T, maxQueuedDeltas)}
}

func (q *deltaQueue[T]) add(delta T) {
	if q.bytes.Load() > maxQueuedDeltaBytes {
		return
	}
	queued := sendIfRoom(q.deltas, delta)
	if queued {
		q.bytes.Add(int64(len(delta.GetText())))
	}
}

// taken must be told of each delta that is received from the channel.
func (q *deltaQueue[T]) taken(delta T) { q.bytes.Add(-int64(len(delta.GetText()))) }
