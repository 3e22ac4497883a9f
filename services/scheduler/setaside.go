package scheduler

import (
	"context"
	"errors"
	"time"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/bus/commands"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/services/scheduler/core"
	"github.com/brood-agents/brood/services/scheduler/ledger"
)

// A batch that fails on its data, or that panics the core, ends the epoch, and would end
// every later one too. So the next epoch first finds what is to blame, in three steps:
//
//  1. It runs a batch with no commands. If that fails, a timer is the cause.
//  2. It runs the failed batch's commands one by one. A caller's request that fails is refused.
//  3. For any other failure it blames the trees whose rows fail by themselves, or in which the panic arose.
//
// A tree that is blamed is ended with an error. If that cannot be stored either, the tree is
// abandoned: its rows stay as they are, and no leader loads them again.

// quarantine is what one epoch leaves for the next to sort out.
type quarantine struct {
	// commands are those of a batch that failed.
	commands []commands.Request
	// blamed holds trees by their roots, until they have been ended or abandoned.
	blamed map[string]bool
}

// isOwnFault reports whether another try at a batch would fail in the same way.
func isOwnFault(err error) bool {
	_, panicked := errors.AsType[*core.Panic](err)
	return panicked || ledger.IsDataError(err)
}

// catchPanic is deferred around calls into the core.
func catchPanic(err *error) {
	switch cause := recover().(type) {
	case nil:
	case *core.Panic:
		*err = cause
	default:
		panic(cause)
	}
}

// load builds the core from the store, without the trees that keep it from that.
func (s *Scheduler) load(ctx context.Context, term *ledger.Ledger) (*core.Core, error) {
	for {
		loaded, err := s.tryToLoad(ctx, term)
		root := ""
		if damaged, ok := errors.AsType[*ledger.DamagedTree](err); ok {
			root = damaged.RootRunID
		}
		if panicked, ok := errors.AsType[*core.Panic](err); ok {
			root = panicked.RootRunID
		}
		if root == "" {
			return loaded, err
		}
		if err := s.abandon(ctx, term, root, err); err != nil {
			return nil, err
		}
	}
}

func (s *Scheduler) tryToLoad(ctx context.Context, term *ledger.Ledger) (_ *core.Core, err error) {
	defer catchPanic(&err)
	snapshot, err := term.Load(ctx, time.Now())
	if err != nil {
		return nil, err
	}
	return core.New(limitsOf(s.Config.Current()), snapshot, time.Now()), nil
}

func (s *Scheduler) abandon(ctx context.Context, term *ledger.Ledger, root string, cause error) error {
	s.Log.Error("abandoning a tree that cannot be loaded or ended", "run_id", root, "error", cause)
	if err := term.Abandon(ctx, root); err != nil {
		return err
	}
	delete(s.quarantine.blamed, root)
	notice := &busv1.Changes{RootRunIds: []string{root}, Ended: []*broodv1.Run{{Id: root}}}
	_ = s.Bus.Publish(ctx, bus.Changes, notice) // routers also look for themselves
	return nil
}

// putInQuarantine keeps a batch that has failed for the next epoch, if the fault is the batch's.
func (l *leader) putInQuarantine(ctx context.Context, batch []request, out *core.Output, err error) {
	if !isOwnFault(err) {
		return
	}
	for _, req := range batch {
		l.quarantine.commands = append(l.quarantine.commands, req.Request)
	}
	if len(batch) == 0 {
		l.blame(ctx, out, err)
	}
}

// sortOut deals with what the last epoch left in quarantine.
func (l *leader) sortOut(ctx context.Context) error {
	if len(l.quarantine.blamed)+len(l.quarantine.commands) == 0 {
		return nil
	}
	if err := l.endBlamedTrees(ctx); err != nil {
		return err
	}
	for len(l.quarantine.commands) > 0 {
		req := parse(l.quarantine.commands[0])
		l.quarantine.commands = l.quarantine.commands[1:]
		out, err := l.process(ctx, []request{req})
		if err == nil {
			continue
		}
		if isOwnFault(err) && (isCallersRequest(req.cmd) || !l.blame(ctx, out, err)) {
			l.answer(ctx, req, &busv1.Answer{Refusal: &busv1.Refusal{
				Reason:  refusal.Internal,
				Message: "the scheduler could not store this request; its log has the cause",
			}})
		}
		return err
	}
	return nil
}

// endBlamedTrees runs a batch with no commands.
func (l *leader) endBlamedTrees(ctx context.Context) error {
	var out *core.Output
	err := l.setBlamedTreesAside()
	if err == nil {
		out, err = l.process(ctx, nil)
	}
	switch {
	case err == nil:
		clear(l.quarantine.blamed)
	case isOwnFault(err):
		l.blame(ctx, out, err)
	}
	return err
}

func (l *leader) setBlamedTreesAside() (err error) {
	defer catchPanic(&err)
	for root := range l.quarantine.blamed {
		l.core.SetAside(root, time.Now().Round(0))
	}
	return nil
}

// isCallersRequest tells a command that can be refused from one that only tells of what has happened.
func isCallersRequest(cmd *busv1.Command) bool {
	switch cmd.GetKind().(type) {
	case *busv1.Command_Submit, *busv1.Command_Steer, *busv1.Command_Patch, *busv1.Command_Post,
		*busv1.Command_Resolve, *busv1.Command_Resend:
		return true
	default:
		return false
	}
}

// blame marks the trees that have made a batch fail, and reports whether it found any.
func (l *leader) blame(ctx context.Context, out *core.Output, cause error) bool {
	culprits := map[string]error{}
	if panicked, ok := errors.AsType[*core.Panic](cause); ok && panicked.RootRunID != "" {
		culprits[panicked.RootRunID] = cause
	} else if out != nil {
		culprits, _ = l.term.Blame(ctx, &out.Changes) // any that it has missed fail again
	}
	for root, cause := range culprits {
		if l.quarantine.blamed[root] {
			_ = l.abandon(ctx, l.term, root, cause) // else it is blamed again
			continue
		}
		l.Log.Error("setting aside a tree that cannot be stored or handled", "run_id", root, "error", cause)
		l.quarantine.blamed[root] = true
	}
	return len(culprits) > 0
}
