package worker

import (
	"sync"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/outgoing"
)

// deltaGap is how long text gathers before it is sent. A reply that is whole by then sends none.
const deltaGap = 30 * time.Millisecond

// deltas publishes the text of one model call as it streams.
type deltas struct {
	turn *turn

	mu      sync.Mutex
	timer   *time.Timer // nil unless text is gathering
	pending []byte
	sent    int
}

func (t *turn) newDeltas() *deltas { return &deltas{turn: t} }

func (d *deltas) add(text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pending = append(d.pending, text...)
	if d.timer == nil {
		d.timer = time.AfterFunc(deltaGap, func() {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.flush()
		})
	}
}

// flush sends what has gathered, short of anything that may turn out to be a control word.
func (d *deltas) flush() {
	d.timer = nil
	d.publish(outgoing.Streamable(string(d.pending), d.sent == 0))
}

// publish sends text, which is the start of what is pending.
func (d *deltas) publish(text string) {
	if text == "" {
		return
	}
	t := d.turn
	// What is lost here is made good by the stored message.
	_ = t.Bus.Publish(t.lease.Context(), bus.Deltas(t.rec.GetRun().GetRootRunId()), &broodv1.TextDelta{
		RunId: t.lease.ID, Attempt: t.lease.Attempt, Seq: t.state.GetSession().GetLength(),
		Offset: int32(d.sent), Text: text,
	})
	d.sent += len(text)
	d.pending = d.pending[len(text):]
}

func (d *deltas) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timer != nil {
		d.timer.Stop()
	}
	if rest := string(d.pending); d.sent > 0 && !outgoing.HasControl(rest) {
		d.publish(rest)
	}
	d.pending = nil
}
