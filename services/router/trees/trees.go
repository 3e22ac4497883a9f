// Package trees starts runs and follows them, for every way into the router.
package trees

import (
	"context"
	"errors"
	"sync"
	"time"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/bus/commands"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
)

const (
	// acceptWithin outlasts a takeover and a restart of Postgres.
	acceptWithin = 30 * time.Second
	// A follower reads the store this often even unprompted, since a notice can be lost,
	lookAgain = 5 * time.Second
	// and no more often than this, however busy its tree.
	lookGap    = 20 * time.Millisecond
	storeAgain = 250 * time.Millisecond
)

// Trees is safe for concurrent use.
type Trees struct {
	DB       *store.Store
	Bus      *bus.Bus
	Commands *commands.Client

	mu        sync.Mutex
	followers map[string]map[*follower]bool // by root id
}

// A follower is told of changes to one tree. Telling it never blocks.
type follower struct {
	changed chan struct{}
	ended   chan *broodv1.Run // the root; only its id if the store must be read
}

func offer[T any](to chan T, value T) {
	select {
	case to <- value:
	default:
	}
}

// Listen passes the scheduler's notices to followers, until stop is called.
func (t *Trees) Listen() (stop func(), err error) {
	t.followers = map[string]map[*follower]bool{}
	return bus.Subscribe(t.Bus, bus.Changes, func(changes *busv1.Changes) {
		t.mu.Lock()
		defer t.mu.Unlock()
		for _, root := range changes.GetEnded() {
			for f := range t.followers[root.GetId()] {
				offer(f.ended, root)
			}
		}
		for _, id := range changes.GetRootRunIds() {
			for f := range t.followers[id] {
				offer(f.changed, struct{}{})
			}
		}
	})
}

func (t *Trees) follow(rootID string) (f *follower, stop func()) {
	f = &follower{changed: make(chan struct{}, 1), ended: make(chan *broodv1.Run, 1)}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.followers[rootID] == nil {
		t.followers[rootID] = map[*follower]bool{}
	}
	t.followers[rootID][f] = true
	return f, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if delete(t.followers[rootID], f); len(t.followers[rootID]) == 0 {
			delete(t.followers, rootID)
		}
	}
}

var errNoScheduler = refusal.New(refusal.Unavailable,
	"no scheduler answered in %s; the request may still take effect, so repeat it with the same idempotencyKey", acceptWithin)

// Do sends a command, and gives up if no scheduler answers in time.
func (t *Trees) Do(ctx context.Context, cmd *busv1.Command) (*busv1.Answer, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, acceptWithin, errNoScheduler)
	defer cancel()
	if err := t.storeImages(ctx, cmd.GetSubmit()); err != nil {
		return nil, err
	}
	return t.Commands.Do(ctx, cmd)
}

// storeImages waits out a database that is away, as the scheduler would.
func (t *Trees) storeImages(ctx context.Context, submit *busv1.Submit) error {
	for {
		err := t.DB.StoreImages(ctx, submit.GetSpec().GetRights(), submit.GetInput()...)
		if err == nil || !store.IsAway(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(storeAgain):
		}
	}
}

// RunOf sends a command and returns the whole run that it concerns.
func (t *Trees) RunOf(ctx context.Context, cmd *busv1.Command) (*broodv1.Run, error) {
	answer, err := t.Do(ctx, cmd)
	if err != nil || answer.GetRun().GetState() != 0 {
		return answer.GetRun(), err
	}
	return t.Get(ctx, answer.GetRun().GetId())
}

// Get reads a run.
func (t *Trees) Get(ctx context.Context, id string) (*broodv1.Run, error) {
	rec, err := t.DB.Run(ctx, id)
	return rec.GetRun(), err
}

// A Key makes a request take effect once. Without one, each request counts.
type Key struct {
	Name   string // with a prefix for its source, so that sources cannot collide
	Digest []byte
}

// Start submits a run. With wait it returns once the run has ended.
func (t *Trees) Start(ctx context.Context, key Key, submit *busv1.Submit, wait bool) (*broodv1.Run, error) {
	id := submit.GetRun().GetId()
	if key.Name == "" {
		key.Name = id
	}
	cmd := &busv1.Command{Key: key.Name, Digest: key.Digest, Kind: &busv1.Command_Submit{Submit: submit}}
	if !wait {
		return t.RunOf(ctx, cmd)
	}
	// Following from before the run exists spares a new root any read.
	f, stop := t.follow(id)
	defer stop()
	run, err := t.RunOf(ctx, cmd)
	switch {
	case err != nil || record.Ended(run):
		return run, err
	case run.GetId() == id && run.GetParentRunId() == "":
		return t.await(ctx, f, run)
	default:
		return t.Wait(ctx, run)
	}
}

// Wait returns once the run has ended.
func (t *Trees) Wait(ctx context.Context, run *broodv1.Run) (*broodv1.Run, error) {
	if record.Ended(run) {
		return run, nil
	}
	f, stop := t.follow(run.GetRootRunId())
	defer stop()
	offer(f.ended, nil) // it may have ended before it was followed
	return t.await(ctx, f, run)
}

func (t *Trees) await(ctx context.Context, f *follower, run *broodv1.Run) (*broodv1.Run, error) {
	var changed chan struct{} // a root's end is told of by itself
	if run.GetParentRunId() != "" {
		changed = f.changed
	}
	ticker := time.NewTicker(lookAgain)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case root := <-f.ended:
			if root.GetId() == run.GetId() && record.Ended(root) {
				return root, nil
			}
		case <-changed:
			time.Sleep(lookGap)
		case <-ticker.C:
		}
		// A database that is away is waited out.
		now, err := t.Get(ctx, run.GetId())
		if _, refused := errors.AsType[*refusal.Error](err); refused || record.Ended(now) {
			return now, err
		}
	}
}

// Load asks the leader for the use of lanes and workers. Its answer also shows that it can commit.
func (t *Trees) Load(ctx context.Context) (*broodv1.GetLanesResponse, error) {
	answer, err := t.Do(ctx, &busv1.Command{Kind: &busv1.Command_Inspect{Inspect: &busv1.Inspect{}}})
	return answer.GetLanes(), err
}
