package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
)

const (
	// Beat is the time between a holder's heartbeats, and between the leader's pulses.
	Beat = 500 * time.Millisecond
	// A holder that has not reached NATS for this long stops its work, a little
	// before the scheduler may give that work to another.
	lapseAfter = 8 * Beat
	// Work that has been called off gets this long to stop before its slot is given back anyway.
	stopGrace = 3 * time.Second
)

// Why a job's contexts end.
var (
	ErrCalledOff = errors.New("the scheduler called the work off")
	ErrLapsed    = errors.New("the lease lapsed")
)

// A Job is the work under one lease.
type Job struct {
	Lease *busv1.Lease
	// Work ends when calls and tools must stop.
	Work context.Context
	// Held ends when nothing more can be reported. It outlasts a lapse, so
	// that finished work is still offered.
	Held context.Context
	// Draining is closed when the job should hand over at its next step.
	Draining <-chan struct{}
	// News gets a value when the next step would bring a message, a result or an answer.
	News chan struct{}

	holder            *holder
	stopWork, release context.CancelCauseFunc
}

// Live reports whether work may begin. Unlike a look at Work, it notices at
// once that this process has been paused for longer than the lease.
func (j *Job) Live() bool {
	j.holder.mu.Lock()
	defer j.holder.mu.Unlock()
	j.holder.checkLapse()
	return j.Work.Err() == nil
}

// HolderOptions describe a worker or an announcer.
type HolderOptions struct {
	Kind     busv1.HolderKind
	Capacity int
	// Drain is how long jobs get to finish or hand over at shutdown.
	Drain time.Duration
	// The one for Kind is called, on a goroutine for each job.
	Turn     func(*Job, *busv1.Turn)
	Delivery func(*Job, *storev1.DeliveryRecord)
}

type leaseKey struct {
	id      string
	attempt int32
}

type holder struct {
	HolderOptions
	bus      *Bus
	mailbox  *mailbox
	alive    context.Context // ends once the drain is over
	draining <-chan struct{}
	nudge    chan struct{} // asks for a heartbeat now
	running  sync.WaitGroup

	mu           sync.Mutex // guards the rest
	jobs         map[leaseKey]*Job
	beat, serial uint64
	brokeOffAt   uint64    // the serial when a job was last broken off
	reached      time.Time // when NATS last confirmed a heartbeat
	trustFrom    uint64    // orders made before the scheduler read this beat may be stale
	closed       bool
}

// Hold takes leases and runs their jobs until ctx ends, and then drains.
func (b *Bus) Hold(ctx context.Context, options HolderOptions) error {
	alive, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	h := &holder{
		HolderOptions: options, bus: b, alive: alive, draining: ctx.Done(),
		mailbox: &mailbox{bus: b, stream: streamOf(options.Kind), holder: newHolderID()},
		nudge:   make(chan struct{}, 1), jobs: map[leaseKey]*Job{}, reached: time.Now(),
	}
	unlisten, err := h.mailbox.listen(h.obey)
	if err != nil {
		return err
	}
	defer unlisten()
	// A new leader need not wait for the next beat.
	unhail, err := Subscribe(b, Hail, func(*busv1.Tick) { h.beatNow() })
	if err != nil {
		return err
	}
	defer unhail()
	var loops sync.WaitGroup
	loops.Go(h.keepMailbox)
	loops.Go(h.keepBeating)

	<-ctx.Done()
	h.mu.Lock()
	h.closed = true
	h.mu.Unlock()
	h.beatNow()
	deadline := time.AfterFunc(options.Drain, stop)
	defer deadline.Stop()
	h.running.Wait()
	stop()
	loops.Wait()
	h.heartbeat()
	return nil
}

func newHolderID() string {
	host, _ := os.Hostname()
	host = strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(host))
	return fmt.Sprintf("%.24s-%d-%s", host, os.Getpid(), strings.ToLower(rand.Text()[:6]))
}

func (h *holder) beatNow() {
	select {
	case h.nudge <- struct{}{}:
	default:
	}
}

func (h *holder) keepMailbox() {
	for failures := 0; ; {
		if !h.mailbox.isOpen() {
			if err := h.mailbox.open(h.alive); err == nil {
				failures = 0
				h.beatNow()
			} else if failures++; failures%20 == 3 {
				h.bus.log.Warn("cannot take work until NATS is reachable and has JetStream on", "error", err)
			}
		}
		select {
		case <-h.alive.Done():
			return
		case <-time.After(Beat):
		}
	}
}

func (h *holder) keepBeating() {
	ticker := time.NewTicker(Beat)
	defer ticker.Stop()
	for {
		select {
		case <-h.alive.Done():
			return
		case <-ticker.C:
		case <-h.nudge:
		}
		h.heartbeat()
	}
}

// heartbeat renews every lease. It is enough that NATS has read it: a leader
// that can hear its own pulses hears this too, and any other expires nothing.
func (h *holder) heartbeat() {
	h.mu.Lock()
	h.checkLapse()
	h.beat++
	beat := &busv1.Renewal{Holder: h.mailbox.holder, Kind: h.Kind, Number: h.beat, Serial: h.serial, BrokeOffAt: h.brokeOffAt}
	if !h.closed && h.mailbox.isOpen() {
		beat.Capacity = int32(h.Capacity)
	}
	for _, job := range h.jobs {
		beat.Leases = append(beat.Leases, job.Lease)
	}
	h.mu.Unlock()

	sent := time.Now()
	err := h.bus.Publish(context.Background(), Commands, &busv1.Command{Kind: &busv1.Command_Renewal{Renewal: beat}})
	if err == nil && h.bus.Flush(3*Beat) == nil {
		h.mu.Lock()
		h.checkLapse()
		h.reached = sent
		h.mu.Unlock()
	}
}

func (h *holder) checkLapse() {
	if time.Since(h.reached) < lapseAfter || h.trustFrom == h.beat+1 {
		return
	}
	h.trustFrom = h.beat + 1
	for _, job := range h.jobs {
		job.stopWork(ErrLapsed)
	}
}

// obey reads one commit's orders. Any lease that it does not take is missing
// from the next heartbeat, and so goes back to the scheduler.
func (h *holder) obey(orders *busv1.Orders) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if orders.GetSerial() <= h.serial {
		return
	}
	h.serial = orders.GetSerial()
	for _, lease := range orders.GetDrop() {
		h.callOff(leaseKey{lease.GetId(), lease.GetAttempt()})
	}
	for _, lease := range orders.GetWake() {
		if job := h.jobs[leaseKey{lease.GetId(), lease.GetAttempt()}]; job != nil && len(job.News) == 0 {
			job.News <- struct{}{}
		}
	}
	if h.checkLapse(); h.closed || orders.GetRenewal() < h.trustFrom {
		h.beatNow()
		return
	}
	for _, turn := range orders.GetTurns() {
		h.start(leaseKey{turn.GetRecord().GetRun().GetId(), turn.GetRecord().GetAttempt()}, func(job *Job) { h.Turn(job, turn) })
	}
	for _, rec := range orders.GetDeliveries() {
		h.start(leaseKey{rec.GetDelivery().GetId(), rec.GetAttempt()}, func(job *Job) { h.Delivery(job, rec) })
	}
}

func (h *holder) start(key leaseKey, do func(*Job)) {
	job := &Job{Lease: &busv1.Lease{Id: key.id, Attempt: key.attempt}, Draining: h.draining, News: make(chan struct{}, 1), holder: h}
	job.Held, job.release = context.WithCancelCause(h.alive)
	job.Work, job.stopWork = context.WithCancelCause(job.Held)
	h.jobs[key] = job
	h.running.Go(func() {
		defer job.release(nil)
		do(job)
		h.forget(key, job.Work.Err() != nil)
	})
}

func (h *holder) callOff(key leaseKey) {
	if job := h.jobs[key]; job != nil && job.Held.Err() == nil {
		job.release(ErrCalledOff)
		time.AfterFunc(stopGrace, func() { h.forget(key, false) })
	}
}

func (h *holder) forget(key leaseKey, brokenOff bool) {
	h.mu.Lock()
	delete(h.jobs, key)
	if brokenOff {
		h.brokeOffAt = h.serial
	}
	h.mu.Unlock()
	if brokenOff {
		h.beatNow()
	}
}
