// Package scheduler is the only writer of run state. One replica leads and the
// rest stand by. The rules are in package core; this is the shell that feeds it.
package scheduler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/bus/commands"
	"github.com/brood-agents/brood/internal/config/reload"
	"github.com/brood-agents/brood/internal/folder/stored"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/telemetry"
	"github.com/brood-agents/brood/services/scheduler/ledger"
)

// Scheduler is one replica.
type Scheduler struct {
	// Name is unique among running schedulers. A successor under the same name takes over without waiting.
	Name   string
	Config *reload.Source
	// DB should be a pool of the scheduler's own, so that no reader can delay a commit.
	DB       *store.Store
	Folders  *stored.Store // nil with plain folders
	Bus      *bus.Bus
	Commands *commands.Client
	Log      *slog.Logger

	observer   *observer
	quarantine quarantine
}

const standbyPoll = 250 * time.Millisecond

// Run leads whenever it can, until ctx ends.
func (s *Scheduler) Run(ctx context.Context) error {
	s.quarantine.blamed = map[string]bool{}
	var err error
	if s.observer, err = newObserver(s.Log); err != nil {
		return err
	}
	for failures := 0; ; {
		attempt, cancel := context.WithTimeout(ctx, ledger.Term)
		term, err := ledger.TakeOver(attempt, s.DB, s.Name)
		cancel()
		if term != nil {
			failures = 0
			err = s.lead(ctx, term)
		}
		if err != nil && ctx.Err() == nil {
			if failures%40 == 0 {
				s.Log.Warn("not leading", "error", err)
			}
			failures++
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(standbyPoll):
		}
	}
}

// lead serves one epoch. Any doubt about a commit ends it, and the next starts from what is stored.
func (s *Scheduler) lead(parent context.Context, term *ledger.Ledger) error {
	ctx, cancel := context.WithCancelCause(parent)
	var helpers sync.WaitGroup
	defer func() {
		cancel(nil)
		helpers.Wait()
		s.observer.load.Store(nil)
		if parent.Err() != nil {
			last, cancel := context.WithTimeout(context.WithoutCancel(parent), time.Second)
			defer cancel()
			_ = term.Resign(last) // else the term runs out
		}
	}()
	helpers.Go(func() { cancel(renew(ctx, term)) })

	loaded, err := s.load(ctx, term)
	if err != nil {
		return fmt.Errorf("loading the live runs: %w", err)
	}
	s.Log.Info("leading", "epoch", term.Epoch, "live_runs", loaded.Load().GetLiveRuns())
	s.observer.takeovers.Add(ctx, 1)
	l := &leader{
		Scheduler: s, term: term, core: loaded,
		queue: make(chan request, queueLength), echo: make(chan struct{}, 1), ended: make(chan struct{}, 1),
	}
	stop, err := commands.Serve(s.Bus, func(raw commands.Request) { l.receive(ctx, raw) })
	if err != nil {
		return err
	}
	defer stop()
	helpers.Go(func() { l.tick(ctx) })
	helpers.Go(func() { l.chores(ctx) })
	helpers.Go(func() { l.indexRuns(ctx) })
	helpers.Go(func() { l.collectFiles(ctx) })
	if telemetry.Measuring() {
		helpers.Go(func() { l.followUsage(ctx) })
	}
	if err := l.serve(ctx); ctx.Err() == nil {
		return err
	}
	return context.Cause(ctx)
}

// renew keeps the term until it is lost, or has gone unconfirmed for so long that it may be.
func renew(ctx context.Context, term *ledger.Ledger) error {
	confirmed := time.Now()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(ledger.Term / 4):
		}
		attempt, cancel := context.WithTimeout(ctx, ledger.Term)
		err := term.Renew(attempt)
		cancel()
		switch {
		case err == nil:
			confirmed = time.Now()
		case errors.Is(err, ledger.ErrDeposed), time.Since(confirmed) > 2*ledger.Term:
			return err
		}
	}
}
