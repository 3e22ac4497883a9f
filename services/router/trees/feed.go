package trees

import (
	"context"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/bus"
)

// feedGap is the least time between two reads that a feed asks for.
const feedGap = 50 * time.Millisecond

// A Feed gives the text that a root is writing, and says when its tree should be read. Unlike Watch it reads
// nothing itself, and can be opened before the root exists, so that it misses none of the text.
type Feed struct {
	trees       *Trees
	follower    *follower
	deltas      *deltaQueue[*broodv1.TextDelta]
	unsubscribe func()
	readDue     *time.Timer
	lastRead    time.Time
	heardChange bool // since lastRead
}

// Follow opens a feed, which must be closed. Its first news is that the tree should be read.
func (t *Trees) Follow(rootID string) (*Feed, error) {
	deltas := newDeltaQueue[*broodv1.TextDelta]()
	unsubscribe, err := bus.Subscribe(t.Bus, bus.Deltas(rootID), func(delta *broodv1.TextDelta) {
		if delta.GetRunId() == rootID {
			deltas.add(delta)
		}
	})
	if err != nil {
		return nil, err
	}
	return &Feed{
		trees:       t,
		follower:    t.followers.add(rootID),
		deltas:      deltas,
		unsubscribe: unsubscribe,
		readDue:     time.NewTimer(0),
	}, nil
}

// Close ends the feed.
func (f *Feed) Close() {
	f.unsubscribe()
	f.trees.followers.remove(f.follower)
}

// Next waits for the root's next delta. It returns none when it is time to read the tree.
func (f *Feed) Next(ctx context.Context) (*broodv1.TextDelta, error) {
	for {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case delta := <-f.deltas.deltas:
			f.deltas.taken(delta)
			if !f.heardChange { // the bus works, so no text need wait for a read that nothing has prompted
				f.readDue.Reset(readUnpromptedEvery)
			}
			return delta, nil
		case <-f.follower.changed:
			f.heardChange = true
			f.readDue.Reset(time.Until(f.lastRead.Add(feedGap)))
		case <-f.readDue.C:
			f.heardChange = false
			f.lastRead = time.Now()
			f.readDue.Reset(readUnpromptedEvery)
			return nil, nil
		}
	}
}

// IsBehind reports whether the tree has changed since Next last asked for a read.
func (f *Feed) IsBehind() bool { return f.heardChange || len(f.follower.changed) > 0 }
