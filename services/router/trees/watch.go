package trees

import (
	"context"
	"math"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
)

// cursorBase is the base in which a cursor writes a version.
const cursorBase = 36

// Watch calls send with what happens to a run and all below it, until that run has ended. send may block for any
// time, and must not modify an event. However large the tree, a watcher holds only a few pieces of it in memory.
func (t *Trees) Watch(ctx context.Context, req *broodv1.WatchRequest, send func(*broodv1.WatchResponse) error) error {
	top, err := t.Get(ctx, req.GetId())
	if err != nil {
		return err
	}
	version, err := parseCursor(req.GetCursor())
	if err != nil {
		return err
	}
	w := &watcher{
		trees:        t,
		top:          &broodv1.Run{Id: top.GetId(), ParentRunId: top.GetParentRunId(), RootRunId: top.GetRootRunId()},
		topEnded:     record.Ended(top),
		withMessages: req.GetMessages(),
		version:      version,
		send:         send,
		deltas:       newDeltaQueue[*broodv1.TextDelta](),
		output:       newDeltaQueue[*broodv1.CommandOutput](),
		storedUpTo:   map[string]int32{},
	}
	f := t.followers.add(top.GetRootRunId())
	defer t.followers.remove(f)
	unsubscribe, err := bus.Subscribe(t.Bus, bus.Deltas(top.GetRootRunId()), w.deltas.add)
	if err != nil {
		return err
	}
	defer unsubscribe()
	unsubscribeOutput, err := bus.Subscribe(t.Bus, bus.Output(top.GetRootRunId()), w.output.add)
	if err != nil {
		return err
	}
	defer unsubscribeOutput()
	return w.run(ctx, f)
}

func parseCursor(cursor string) (version int64, _ error) {
	if cursor == "" {
		return 0, nil
	}
	version, err := strconv.ParseInt(cursor, cursorBase, 64)
	if err != nil {
		return 0, refusal.New(refusal.Invalid, "cursor %q is not one that this stream gave", record.Clip(cursor, 64))
	}
	return version, nil
}

type watcher struct {
	trees        *Trees
	top          *broodv1.Run // only its ids, since its reply may be large
	topEnded     bool
	withMessages bool
	version      int64 // all up to this one has been sent
	send         func(*broodv1.WatchResponse) error
	deltas       *deltaQueue[*broodv1.TextDelta]
	output       *deltaQueue[*broodv1.CommandOutput]
	// storedUpTo has, for each run, the highest seq whose deltas a stored message has replaced.
	storedUpTo map[string]int32
}

func (w *watcher) run(ctx context.Context, f *follower) error {
	// With nobody to share a read with, there is no need to wait for a slot.
	read := w.readOwn
	if !f.alone {
		time.Sleep(untilNextSlot())
		read = w.readShared
	}
	for {
		change, err := read(ctx)
		if err != nil {
			return err
		}
		err = w.sendChange(ctx, change)
		if err != nil || w.topEnded {
			return err
		}
		err = w.sendDeltasUntilChange(ctx, f)
		if err != nil {
			return err
		}
		read = w.readShared
	}
}

func (w *watcher) readOwn(ctx context.Context) (*store.Change, error) {
	return w.trees.DB.ChangeSince(ctx, w.top, w.version, w.withMessages)
}

func (w *watcher) readShared(ctx context.Context) (*store.Change, error) {
	key := inThisSlot("change", w.top.GetId(), w.version, w.withMessages)
	return sharedRead(ctx, &w.trees.reads, key, w.readOwn)
}

// sendDeltasUntilChange returns in the slot after a notice, or once it is time to read without one.
func (w *watcher) sendDeltasUntilChange(ctx context.Context, f *follower) error {
	changed := f.changed
	unprompted := time.After(readUnpromptedEvery)
	var nextSlot <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case delta := <-w.deltas.deltas:
			err := w.sendDelta(delta)
			if err != nil {
				return err
			}
		case output := <-w.output.deltas:
			err := w.sendOutput(output)
			if err != nil {
				return err
			}
		case <-changed:
			changed = nil // a later notice stays in the channel, for the read after this one
			nextSlot = time.After(w.untilNextRead())
		case <-unprompted:
			nextSlot = time.After(w.untilNextRead())
		case <-nextSlot:
			return w.sendQueuedDeltas()
		}
	}
}

// untilNextRead leaves out more slots as a tree grows. A read looks at each of its runs, so at a fixed
// rate the work of watching a large map would grow with the square of its items.
func (w *watcher) untilNextRead() time.Duration {
	const runsPerSlot = 500
	return untilNextSlot() + time.Duration(len(w.storedUpTo)/runsPerSlot)*slotLength
}

func (w *watcher) sendQueuedDeltas() error {
	for range len(w.output.deltas) {
		err := w.sendOutput(<-w.output.deltas)
		if err != nil {
			return err
		}
	}
	for range len(w.deltas.deltas) {
		err := w.sendDelta(<-w.deltas.deltas)
		if err != nil {
			return err
		}
	}
	return nil
}

// sendDelta leaves out a delta that a stored message has replaced, and one from elsewhere in a larger tree.
func (w *watcher) sendDelta(delta *broodv1.TextDelta) error {
	w.deltas.taken(delta)
	storedUpTo, known := w.storedUpTo[delta.GetRunId()]
	isReplaced := known && delta.GetSeq() <= storedUpTo
	if !w.watches(delta.GetRunId()) || isReplaced {
		return nil
	}
	return w.send(&broodv1.WatchResponse{Delta: delta})
}

func (w *watcher) sendOutput(output *broodv1.CommandOutput) error {
	w.output.taken(output)
	if !w.watches(output.GetRunId()) {
		return nil
	}
	return w.send(&broodv1.WatchResponse{Output: output})
}

func (w *watcher) watches(runID string) bool {
	_, known := w.storedUpTo[runID]
	watchesWholeTree := w.top.GetParentRunId() == ""
	return known || watchesWholeTree || runID == w.top.GetId()
}

// sendChange sends the messages and then the runs, in as many events as they need. Only the last has the cursor.
func (w *watcher) sendChange(ctx context.Context, change *store.Change) error {
	if len(change.Progress) == 0 {
		return nil
	}
	events := &eventWriter{send: w.send, event: &broodv1.WatchResponse{}}
	err := eachItem(ctx, &w.trees.reads, change.Messages, func(message *broodv1.Message) error {
		message, err := w.withImages(ctx, change, message)
		if err != nil {
			return err
		}
		return events.addMessage(message)
	})
	if err != nil {
		return err
	}
	err = eachItem(ctx, &w.trees.reads, change.Runs, events.addRun)
	if err != nil {
		return err
	}
	w.advance(change)
	return events.flush(strconv.FormatInt(change.Version, cursorBase))
}

func (w *watcher) advance(change *store.Change) {
	w.version = change.Version
	for _, run := range change.Progress {
		w.storedUpTo[run.RunID] = run.ReplySeq
		if run.Ended {
			w.storedUpTo[run.RunID] = math.MaxInt32
		}
		if run.RunID == w.top.GetId() {
			w.topEnded = run.Ended
		}
	}
}

// withImages loads a message's images into a copy, as the message is shared and its images are large.
func (w *watcher) withImages(
	ctx context.Context, change *store.Change, message *broodv1.Message,
) (*broodv1.Message, error) {
	hasImages := len(slices.Collect(record.ImageParts(message))) > 0
	if !hasImages {
		return message, nil
	}
	loaded := proto.CloneOf(message)
	return loaded, w.trees.DB.LoadImages(ctx, change.Owner, loaded)
}
