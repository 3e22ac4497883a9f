package lease

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/bus/commands"
)

const (
	renewNowSubject = bus.SubjectPrefix + "renew"
	confirmTimeout  = 3 * RenewalInterval
)

// Options describe a worker or an announcer.
type Options struct {
	Bus      *bus.Bus
	Commands *commands.Client
	Log      *slog.Logger
	Kind     busv1.HolderKind
	Room     Room
	// DrainPatience is how long a draining holder waits for the answer to a report.
	DrainPatience time.Duration
	// Work is called for each lease, on a goroutine of its own.
	Work func(*Lease, Assignment)
}

// A holder runs a State: it feeds it NATS and the clock, and carries out its effects.
type holder struct {
	Options
	untilDrain context.Context
	renewNow   chan struct{}
	working    goroutines

	mu     sync.Mutex // guards the rest
	state  *State
	leases map[Key]*Lease
}

// Hold takes leases and works on them until ctx ends. It then drains: it takes no
// more, and keeps those that it has until their work is over, however long that takes.
func Hold(ctx context.Context, options Options) error {
	name := newHolderName()
	h := &holder{
		Options:    options,
		untilDrain: ctx,
		renewNow:   make(chan struct{}, 1),
		state:      NewState(name, options.Kind, options.Room, time.Now()),
		leases:     map[Key]*Lease{},
	}
	unsubscribe, err := bus.Subscribe(h.Bus, renewNowSubject, func(*busv1.Tick) { signal(h.renewNow) })
	if err != nil {
		return err
	}
	defer unsubscribe()

	untilDrained, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	var loops sync.WaitGroup
	loops.Go(func() { h.keepPulling(untilDrained, name) })
	loops.Go(func() { h.keepRenewing(untilDrained) })

	<-ctx.Done()
	h.update((*State).Drain)
	loops.Go(func() { h.giveUpReports(untilDrained) })
	h.working.Wait()
	stop()
	loops.Wait()
	h.renew() // so that the scheduler need not wait to learn that nothing is held
	return nil
}

// AskForRenewals has all holders renew at once, so that a new leader need not wait to hear of them.
func AskForRenewals(ctx context.Context, b *bus.Bus) error {
	return b.Publish(ctx, renewNowSubject, &busv1.Tick{})
}

// newHolderName returns a name that tells an operator where the holder runs, and that is fit for a subject.
func newHolderName() string {
	host, _ := os.Hostname()
	host = strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(host))
	return fmt.Sprintf("%.24s-%d-%s", host, os.Getpid(), strings.ToLower(rand.Text()[:6]))
}

// update gives the state an event, and carries out what follows from it.
func (h *holder) update(event func(*State)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	event(h.state)
	effects := h.state.TakeEffects()
	for _, assignment := range effects.Start {
		lease := newLease(h, assignment.Key)
		h.leases[lease.Key] = lease
		h.working.Go(func() { h.work(lease, assignment) })
	}
	for _, key := range effects.Lapsed {
		h.leases[key].stopWork(ErrLapsed)
	}
	for _, key := range effects.Dropped {
		h.leases[key].stopReports(ErrDropped)
	}
	for _, key := range effects.Woken {
		signal(h.leases[key].news)
	}
	if effects.RenewNow {
		signal(h.renewNow)
	}
}

func (h *holder) work(lease *Lease, assignment Assignment) {
	h.Work(lease, assignment)
	lease.stopReports(nil)
	h.update(func(s *State) {
		s.Finish(lease.Key)
		delete(h.leases, lease.Key)
	})
}

// giveUpReports drops the leases whose reports go unanswered for too long during a drain.
func (h *holder) giveUpReports(ctx context.Context) {
	began := time.Now()
	ticker := time.NewTicker(RenewalInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		limit := time.Now().Add(-h.DrainPatience)
		h.update(func(s *State) {
			for key, lease := range h.leases {
				at := lease.reportedAt.Load()
				if at != nil && at.Before(limit) && began.Before(limit) {
					h.Log.Warn("no scheduler has taken a report, so its work will be done again", "id", key.ID)
					s.Drop(key, time.Now())
				}
			}
		})
	}
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

func (h *holder) keepRenewing(ctx context.Context) {
	ticker := time.NewTicker(RenewalInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-h.renewNow:
		}
		h.renew()
	}
}

func (h *holder) renew() {
	sentAt := time.Now()
	var renewal *busv1.Renewal
	h.update(func(s *State) { renewal = s.Renew(sentAt) })
	err := h.Commands.Notify(context.Background(), &busv1.Command{Kind: &busv1.Command_Renewal{Renewal: renewal}})
	if err == nil {
		err = h.Bus.Flush(confirmTimeout)
	}
	if err == nil {
		h.update(func(s *State) { s.Confirm(sentAt, time.Now()) })
	}
}
