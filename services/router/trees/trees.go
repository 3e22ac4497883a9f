// Package trees starts runs and follows them, for every way into the router.
package trees

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/singleflight"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/bus/commands"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/services/router/auth"
)

const (
	// acceptWithin outlasts a takeover and a restart of Postgres.
	acceptWithin    = 30 * time.Second
	storeRetryPause = 250 * time.Millisecond
)

var errNoScheduler = refusal.New(refusal.Unavailable,
	"no scheduler answered in %s; the request may still take effect, so repeat it with the same idempotencyKey",
	acceptWithin)

// Trees is safe for concurrent use.
type Trees struct {
	DB       *store.Store
	Bus      *bus.Bus
	Commands *commands.Client
	Files    folder.Files

	followers followers
	reads     singleflight.Group // see sharedRead
}

// Listen passes the scheduler's notices to those who wait or watch, until stop is called.
func (t *Trees) Listen() (stop func(), err error) {
	return bus.Subscribe(t.Bus, bus.Changes, t.followers.notify)
}

// Do sends a command, and gives up if no scheduler answers in time.
func (t *Trees) Do(ctx context.Context, cmd *busv1.Command) (*busv1.Answer, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, acceptWithin, errNoScheduler)
	defer cancel()
	caller := auth.From(ctx)
	if caller != nil && cmd.GetSubmit() != nil {
		err := caller.CheckStart(cmd.GetSubmit())
		if err != nil {
			return nil, err
		}
	}
	submission := cmd.GetSubmit()
	err := outwaitStore(ctx, func() error {
		return t.DB.StoreImages(ctx, submission.GetSpec().GetRights(), submission.GetInput()...)
	})
	if err != nil {
		return nil, err
	}
	return t.Commands.Do(ctx, cmd)
}

// outwaitStore waits out a database that is away, as the scheduler would.
func outwaitStore(ctx context.Context, write func() error) error {
	for {
		err := write()
		if err == nil || !store.IsAway(err) {
			return err
		}
		err = sleep(ctx, storeRetryPause)
		if err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// RunOf sends a command and returns the whole run that it concerns.
func (t *Trees) RunOf(ctx context.Context, cmd *busv1.Command) (*broodv1.Run, error) {
	answer, err := t.Do(ctx, cmd)
	if err != nil {
		return nil, err
	}
	if HasOnlyID(answer.GetRun()) {
		return t.Get(ctx, answer.GetRun().GetId())
	}
	return answer.GetRun(), nil
}

// HasOnlyID reports whether the scheduler's answer only names a run, as it does for a command that is a repeat.
func HasOnlyID(run *broodv1.Run) bool {
	return run.GetState() == broodv1.RunState_RUN_STATE_UNSPECIFIED
}

// IsFinalRefusal reports whether an error is a refusal that asking again would not change.
func IsFinalRefusal(err error) bool {
	refused, ok := errors.AsType[*refusal.Error](err)
	return ok && refused.Reason != refusal.Unavailable
}

// Get reads a run.
func (t *Trees) Get(ctx context.Context, id string) (*broodv1.Run, error) {
	rec, err := t.DB.Run(ctx, id)
	return rec.GetRun(), err
}

// Session reads a session. It returns nil for one that has not been used yet.
func (t *Trees) Session(ctx context.Context, name record.SessionName) (*broodv1.Session, error) {
	rec, err := t.DB.Session(ctx, name)
	if refusal.Reason(err) == refusal.NotFound {
		return nil, nil
	}
	return rec.GetSession(), err
}

// A Key makes a request take effect once. Without one, each request counts.
type Key struct {
	Name   string // with a prefix for its source, so that sources cannot collide
	Digest []byte
}

// KeyPrefix starts the names of one user's keys, which are erased with that user. The operator's have none.
func KeyPrefix(user *storev1.Rights) string {
	if rights.IsOperator(user) {
		return ""
	}
	return "user:" + user.GetUserId() + ":"
}

// Start submits a run. With wait it returns as Wait does.
func (t *Trees) Start(ctx context.Context, key Key, submission *busv1.Submit, wait bool) (*broodv1.Run, error) {
	id := submission.GetRun().GetId()
	cmd := &busv1.Command{
		Key:    cmp.Or(key.Name, id),
		Digest: key.Digest,
		Kind:   &busv1.Command_Submit{Submit: submission},
	}
	if !wait {
		return t.RunOf(ctx, cmd)
	}
	// A new root that is followed from before it exists needs no read: the notice of its end holds it.
	f := t.followers.add(id)
	defer t.followers.remove(f)
	run, err := t.RunOf(ctx, cmd)
	switch {
	case err != nil || isSettled(run):
		return run, err
	case run.GetId() == id && run.GetParentRunId() == "":
		return t.awaitEnd(ctx, f, run)
	default:
		return t.Wait(ctx, run)
	}
}

func isSettled(run *broodv1.Run) bool { return record.Ended(run) || record.NeedsCaller(run) }

// Wait returns once the run has ended, or lists calls for its caller to answer.
func (t *Trees) Wait(ctx context.Context, run *broodv1.Run) (*broodv1.Run, error) {
	if isSettled(run) {
		return run, nil
	}
	f := t.followers.add(run.GetRootRunId())
	defer t.followers.remove(f)
	// It may have ended before it was followed.
	latest, err := t.Get(ctx, run.GetId())
	if endsWait(latest, err) {
		return latest, err
	}
	return t.awaitEnd(ctx, f, run)
}

// endsWait is false for an error of the database, which is waited out.
func endsWait(run *broodv1.Run, err error) bool {
	return IsFinalRefusal(err) || isSettled(run)
}

func (t *Trees) awaitEnd(ctx context.Context, f *follower, run *broodv1.Run) (*broodv1.Run, error) {
	// A root's end has a notice of its own. A child's may be in any change of its tree.
	var changed chan struct{}
	if run.GetParentRunId() != "" {
		changed = f.changed
	}
	get := func(ctx context.Context) (*broodv1.Run, error) { return t.Get(ctx, run.GetId()) }
	unprompted := time.NewTicker(readUnpromptedEvery)
	defer unprompted.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case root := <-f.ended:
			if root.GetId() == run.GetId() && record.Ended(root) {
				return root, nil
			}
		case <-f.calling:
		case <-changed:
		case <-unprompted.C:
		}
		time.Sleep(untilNextSlot())
		latest, err := sharedRead(ctx, &t.reads, inThisSlot("run", run.GetId()), get)
		if endsWait(latest, err) {
			return latest, err
		}
	}
}

// Load asks the leader for the use of lanes and workers. Its answer also shows that it can commit.
func (t *Trees) Load(ctx context.Context) (*broodv1.GetLanesResponse, error) {
	answer, err := t.Do(ctx, &busv1.Command{Kind: &busv1.Command_Inspect{Inspect: &busv1.Inspect{}}})
	return answer.GetLanes(), err
}
