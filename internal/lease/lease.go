package lease

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
)

// Why a lease's work is stopped.
var (
	ErrDropped = errors.New("the work was called off")
	ErrLapsed  = errors.New("the lease lapsed")
)

// A Lease is what the work under it sees of it. Any goroutine may use it.
type Lease struct {
	Key
	GivenAt time.Time

	holder *holder
	// reportedAt is when the report was first sent that has no answer yet, if there is one.
	reportedAt atomic.Pointer[time.Time]
	news       chan struct{}
	// work ends at a lapse or a drop, and reports only at a drop.
	work, reports         context.Context
	stopWork, stopReports context.CancelCauseFunc
}

func newLease(h *holder, key Key) *Lease {
	l := &Lease{Key: key, GivenAt: time.Now(), holder: h, news: make(chan struct{}, 1)}
	l.reports, l.stopReports = context.WithCancelCause(context.Background())
	l.work, l.stopWork = context.WithCancelCause(l.reports)
	return l
}

// Context ends when calls and tools must stop.
func (l *Lease) Context() context.Context { return l.work }

// Live reports whether work may begin. Unlike a look at Context, it notices at
// once that this process has been paused for longer than the lease.
func (l *Lease) Live() bool {
	l.holder.update(func(s *State) { s.CheckLapse(time.Now()) })
	return l.work.Err() == nil
}

// Draining reports whether the work should be handed back as soon as that loses nothing.
func (l *Lease) Draining() bool { return l.holder.untilDrain.Err() != nil }

// News gets a value when a turn's next step would bring a message, a result or an answer.
func (l *Lease) News() <-chan struct{} { return l.news }

// Notify sends a command once, and asks for no answer.
func (l *Lease) Notify(cmd *busv1.Command) error { return l.holder.Commands.Notify(l.work, cmd) }

// Report sends a command until the scheduler answers, even after a lapse. It fails if the command
// is refused or the lease is dropped. A draining holder gives up after Options.DrainPatience.
func (l *Lease) Report(cmd *busv1.Command) (*busv1.Answer, error) {
	l.reportedAt.Store(new(time.Now()))
	defer l.reportedAt.Store(nil)
	return l.holder.Commands.Do(l.reports, cmd)
}
