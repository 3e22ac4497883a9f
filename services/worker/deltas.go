package worker

import (
	"context"
	"sync"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/outgoing"
	"github.com/brood-agents/brood/internal/record"
)

// deltaGap is the least time between two deltas. Text that comes after a longer pause is sent at once,
// but a message's first text gathers for this long. So a reply that is whole by then sends none.
const deltaGap = 20 * time.Millisecond

const cutTextPatience = time.Second

// StreamText is part of runtime.Turn.
func (t *turn) StreamText() (add func(string), end func()) {
	state := t.state
	d := &deltas{publish: func(offset int, text string) {
		subject := bus.Deltas(state.GetRecord().GetRun().GetRootRunId())
		// What is lost here is made good by the stored message.
		_ = t.worker.Bus.Publish(t.lease.Context(), subject, &broodv1.TextDelta{
			RunId:   t.lease.ID,
			Attempt: t.lease.Attempt,
			Seq:     state.GetSession().GetLength(),
			Offset:  int32(offset),
			Text:    record.Clean(text),
		})
	}}
	return d.add, func() {
		if text := d.end(); len(text) > 0 && !t.lease.Live() {
			t.keepCutText(string(text))
		}
	}
}

// keepCutText gives a run that was stopped in mid-reply the text that its watchers have seen.
func (t *turn) keepCutText(text string) {
	if t.state.GetRecord().GetSpec().GetDeleteSession() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.lease.Context()), cutTextPatience)
	defer cancel()
	if err := t.worker.DB.KeepCutText(ctx, t.lease.ID, text); err != nil {
		t.Log().Debug("the text of a stopped reply is not kept", "error", err)
	}
}

// deltas publishes the text of one message as it streams.
type deltas struct {
	publish func(offset int, text string)

	mu      sync.Mutex  // guards the rest
	timer   *time.Timer // nil unless text is gathering
	pending []byte
	sent    int
	start   []byte // of what was sent
	flushed time.Time
}

func (d *deltas) add(text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pending = append(d.pending, text...)
	switch wait := deltaGap - time.Since(d.flushed); {
	case d.timer != nil:
	case d.flushed.IsZero():
		d.timer = time.AfterFunc(deltaGap, d.flushLater)
	case wait > 0:
		d.timer = time.AfterFunc(wait, d.flushLater)
	default:
		d.flush()
	}
}

func (d *deltas) flushLater() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.timer = nil
	d.flush()
}

// flush sends what has gathered, short of anything that may turn out to be a control word.
func (d *deltas) flush() {
	d.flushed = time.Now()
	d.send(outgoing.Streamable(string(d.pending), d.sent == 0))
}

// send publishes text, which is the start of what is pending.
func (d *deltas) send(text string) {
	if text == "" {
		return
	}
	d.publish(d.sent, text)
	d.sent += len(text)
	d.start = append(d.start, record.Clip(text, record.MaxPartialBytes-len(d.start))...)
	d.pending = d.pending[len(text):]
}

// end returns the start of all that was sent.
func (d *deltas) end() []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timer != nil {
		d.timer.Stop()
	}
	if rest := string(d.pending); d.sent > 0 && !outgoing.HasControl(rest) {
		d.send(rest)
	}
	d.pending = nil
	return d.start
}
