package scheduler

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/bus/commands"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/lease"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/services/scheduler/core"
	"github.com/brood-agents/brood/services/scheduler/ledger"
)

const (
	// The queue is short, so that the backlog waits in the subscription, which is bounded in bytes.
	queueLength   = 1024
	shortLine     = 128
	maxBatchBytes = 16 << 20
	commitTimeout = 30 * time.Second
	// Routers read a longer reply from the store.
	maxNoticeReply = 8 << 10
)

// A leader is the scheduler during one epoch.
type leader struct {
	*Scheduler
	term   *ledger.Ledger
	core   *core.Core
	config *config.Config // that the core's limits came from
	queue  chan request
	full   atomic.Pointer[map[core.Tenant]bool] // as the chores last found them

	awaited atomic.Uint64 // the number of the tick that is under way
	echo    chan struct{}
	ended   chan struct{} // has a value if runs have ended since the last were indexed
}

type request struct {
	commands.Request
	cmd *busv1.Command
}

// A batch is the commands that are committed together, and what becomes of them.
type batch struct {
	requests []request
	recalled core.Recalled
	readErr  error
	answers  []*busv1.Answer
	out      *core.Output
}

func parse(raw commands.Request) request {
	cmd := &busv1.Command{}
	if cmd.UnmarshalVT(raw.Data) != nil {
		cmd.Reset() // the core refuses an empty command
	}
	return request{raw, cmd}
}

func (l *leader) receive(ctx context.Context, raw commands.Request) {
	req := parse(raw)
	if tick := req.cmd.GetTick(); tick != nil {
		if tick.GetEpoch() != l.term.Epoch || !l.awaited.CompareAndSwap(tick.GetNumber(), 0) {
			return
		}
		select {
		case l.echo <- struct{}{}:
		default:
		}
	}
	select {
	case l.queue <- req:
	case <-ctx.Done():
	}
}

// tick sends the leader's ticks, one at a time, so that none pile up in a stalled bus.
func (l *leader) tick(ctx context.Context) {
	_ = lease.AskForRenewals(ctx, l.Bus) // else they renew in their own time
	for number := uint64(1); ; number++ {
		select {
		case <-ctx.Done():
			return
		case <-time.After(lease.RenewalInterval):
		}
		l.awaited.Store(number)
		tick := &busv1.Command{Kind: &busv1.Command_Tick{Tick: &busv1.Tick{Epoch: l.term.Epoch, Number: number}}}
		if l.Commands.Notify(ctx, tick) == nil {
			select {
			case <-ctx.Done():
			case <-l.echo:
			case <-time.After(10 * lease.RenewalInterval):
			}
		}
	}
}

// serve runs batch after batch. It never waits for more commands, so batches
// grow with the load and add no delay without it.
func (l *leader) serve(ctx context.Context) error {
	if err := l.sortOut(ctx); err != nil {
		return err
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	var next *batch
	for ctx.Err() == nil {
		if next == nil {
			select {
			case <-ctx.Done():
				return nil
			case <-timer.C:
				next = l.prepare(ctx, l.takeWaiting(nil))
			case first := <-l.queue:
				next = l.prepare(ctx, l.takeWaiting([]request{first}))
			}
		}
		current := next
		if err := l.commit(ctx, current); err != nil {
			l.putInQuarantine(ctx, current.requests, current.out, err)
			return err
		}
		// What is published makes this process busy, and a read would then wait behind that work.
		next = nil
		if len(l.queue) > 0 {
			next = l.prepare(ctx, l.takeWaiting(nil))
		}
		l.publish(ctx, current)
		if at, set := l.core.NextTimer(); set {
			timer.Reset(time.Until(at))
		}
	}
	return nil
}

// takeWaiting adds the commands that are waiting, but only half of a long line.
// The work that follows from one half then overlaps with the commit of the other.
func (l *leader) takeWaiting(requests []request) []request {
	waiting := len(l.queue)
	count := max(min(waiting, shortLine), waiting/2)
	for size := 0; count > 0 && size < maxBatchBytes; count-- {
		req := <-l.queue
		requests = append(requests, req)
		size += len(req.Data)
	}
	return requests
}

// process runs one batch. It returns what the batch changed, even if that could not be stored.
func (l *leader) process(ctx context.Context, requests []request) (*core.Output, error) {
	b := l.prepare(ctx, requests)
	err := l.commit(ctx, b)
	if err == nil {
		l.publish(ctx, b)
	}
	return b.out, err
}

// prepare reads what a batch needs of the store.
func (l *leader) prepare(ctx context.Context, requests []request) (b *batch) {
	b = &batch{requests: requests}
	defer catchPanic(&b.readErr)
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	var needs core.Needs
	for _, req := range requests {
		l.core.Need(&needs, req.cmd)
	}
	b.recalled, b.readErr = l.term.Recall(ctx, needs)
	return b
}

func (l *leader) commit(ctx context.Context, b *batch) (err error) {
	if b.readErr != nil {
		return b.readErr
	}
	defer catchPanic(&err)
	if cfg := l.Config.Current(); cfg != l.config {
		l.config = cfg
		l.core.SetLimits(limitsOf(cfg))
	}
	if full := l.full.Load(); full != nil {
		l.core.SetFull(*full)
	}
	l.core.Recall(b.recalled)
	now := time.Now().Round(0)
	answered := false
	for _, req := range b.requests {
		b.answers = append(b.answers, l.core.Apply(req.cmd, now))
		answered = answered || req.ReplyTo != ""
	}
	b.out = l.core.Flush(now)
	// Even an answer that changes nothing is true only if this epoch still leads.
	if !answered && b.out.Empty() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	return l.term.Commit(ctx, &b.out.Changes)
}

// publish sends what a commit gave rise to. Whatever fails to go out is asked for or sent again.
func (l *leader) publish(ctx context.Context, b *batch) {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	out := b.out
	for holder, orders := range out.Orders {
		if err := lease.SendOrders(ctx, l.Bus, holder, orders); err != nil {
			l.Log.Debug("orders not sent", "holder", holder, "error", err)
		}
	}
	if len(out.Runs) > 0 {
		_ = l.Bus.Publish(ctx, bus.Changes, noticeOf(out.Runs))
	}
	if slices.ContainsFunc(out.Runs, func(rec *storev1.RunRecord) bool { return record.Ended(rec.GetRun()) }) {
		l.noteEnded()
	}
	for i, req := range b.requests {
		l.answer(ctx, req, b.answers[i])
	}
	l.observer.observe(ctx, l.Config.Current(), out, l.core)
}

func (l *leader) answer(ctx context.Context, req request, answer *busv1.Answer) {
	if req.ReplyTo != "" {
		_ = l.Bus.Publish(ctx, req.ReplyTo, answer)
	}
}

func noticeOf(changed []*storev1.RunRecord) *busv1.Changes {
	notice, seen := &busv1.Changes{}, map[string]bool{}
	for _, rec := range changed {
		run := rec.GetRun()
		if root := run.GetRootRunId(); !seen[root] {
			seen[root] = true
			notice.RootRunIds = append(notice.RootRunIds, root)
		}
		if record.NeedsCaller(run) {
			notice.CallingRootIds = append(notice.CallingRootIds, run.GetId())
		}
		if run.GetParentRunId() == "" && record.Ended(run) {
			if len(run.GetReply())+len(run.GetPartial())+proto.Size(run.GetOutput()) > maxNoticeReply {
				run = &broodv1.Run{Id: run.GetId()}
			}
			notice.Ended = append(notice.Ended, run)
		}
	}
	return notice
}
