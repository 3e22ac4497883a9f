package trees

import (
	"context"
	"math"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
)

// deltaBacklog is how far a reader may fall behind before it misses deltas. It misses nothing that is stored.
const deltaBacklog = 256

// Watch calls send with what happens to a run and all below it, until that run has ended.
func (t *Trees) Watch(ctx context.Context, req *broodv1.WatchRequest, send func(*broodv1.WatchResponse) error) error {
	top, err := t.Get(ctx, req.GetId())
	if err != nil {
		return err
	}
	w := &watch{Trees: t, top: top, messages: req.GetMessages(), send: send, stale: map[string]int32{}}
	if cursor := req.GetCursor(); cursor != "" {
		if w.cursor, err = strconv.ParseInt(cursor, 36, 64); err != nil {
			return refusal.New(refusal.Invalid, "cursor %q is not one that this stream gave", record.Clip(cursor, 64))
		}
	}
	f, unfollow := t.follow(top.GetRootRunId())
	defer unfollow()
	deltas := make(chan *broodv1.TextDelta, deltaBacklog)
	unsubscribe, err := bus.Subscribe(t.Bus, bus.Deltas(top.GetRootRunId()), func(delta *broodv1.TextDelta) { offer(deltas, delta) })
	if err != nil {
		return err
	}
	defer unsubscribe()

	look := time.NewTimer(0)
	defer look.Stop()
	var changed chan struct{} // nil while a look is already due
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case delta := <-deltas:
			err = w.sendDelta(delta)
		case <-changed:
			changed = nil
			look.Reset(lookGap)
		case <-look.C:
			for len(deltas) > 0 && err == nil {
				err = w.sendDelta(<-deltas)
			}
			if err == nil {
				err = w.look(ctx)
			}
			if record.Ended(w.top) {
				return err
			}
			changed = f.changed
			look.Reset(lookAgain)
		}
		if err != nil {
			return err
		}
	}
}

type watch struct {
	*Trees
	top      *broodv1.Run
	messages bool
	send     func(*broodv1.WatchResponse) error
	cursor   int64
	stale    map[string]int32 // by run: the highest seq whose deltas a stored message has replaced
}

func (w *watch) sendDelta(delta *broodv1.TextDelta) error {
	stale, known := w.stale[delta.GetRunId()]
	inside := known || w.top.GetParentRunId() == "" || delta.GetRunId() == w.top.GetId()
	if !inside || known && delta.GetSeq() <= stale {
		return nil
	}
	return w.send(&broodv1.WatchResponse{Delta: delta})
}

// look sends all that was stored since the cursor, in pieces that a client's default limit takes.
func (w *watch) look(ctx context.Context) error {
	changed, latest, err := w.DB.ChangedRuns(ctx, w.top, w.cursor)
	if err != nil || len(changed) == 0 {
		return err
	}
	var messages []*broodv1.Message
	if w.messages {
		if messages, err = w.DB.NewMessages(ctx, changed, w.cursor, latest); err != nil {
			return err
		}
	}
	piece, size := &broodv1.WatchResponse{}, 0
	// makeRoom sends the piece first if m would overfill it.
	makeRoom := func(m proto.Message) {
		if n := proto.Size(m); size > 0 && size+n > store.MaxPageBytes && err == nil {
			err = w.send(piece)
			piece, size = &broodv1.WatchResponse{}, n
		} else {
			size += n
		}
	}
	for _, m := range messages {
		makeRoom(record.StripReasoning(m))
		piece.Messages = append(piece.Messages, m)
	}
	for _, rec := range changed {
		makeRoom(rec.GetRun())
		piece.Runs = append(piece.Runs, rec.GetRun())
		w.note(rec)
	}
	if err != nil {
		return err
	}
	w.cursor, piece.Cursor = latest, strconv.FormatInt(latest, 36)
	return w.send(piece)
}

func (w *watch) note(rec *storev1.RunRecord) {
	run := rec.GetRun()
	w.stale[run.GetId()] = rec.GetReplySeq()
	if record.Ended(run) {
		w.stale[run.GetId()] = math.MaxInt32
	}
	if run.GetId() == w.top.GetId() {
		w.top = run
	}
}
