// Package fork makes a new tree that goes on from one moment of an old one. A run that was live then goes on in a
// copy of its transcript. One that had ended is not run again, and no tool call from before that moment is repeated.
package fork

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/retry"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/validate"
)

// A Request says where to fork, and what is to differ.
type Request struct {
	Run *storev1.RunRecord
	// Call is the number of one of its calls, or 0 for the last.
	Call        int32
	Model, Text string
	// Limit holds a run's rights to those of whoever asks.
	Limit func(*storev1.Rights) *storev1.Rights
}

// A Tree is ready to start, once its folders are made.
type Tree struct {
	Top    *busv1.Submit // with all the other runs below it
	copies []plannedCopy
}

// A builder holds what one fork is made from.
type builder struct {
	Request
	cfg  *config.Config
	db   *store.Store
	call store.Call
	// moment is the last at which anything that the new tree keeps was stored.
	moment   time.Time
	path     []string                        // the ids of the asked run and of those above it in the new tree
	children map[string][]*storev1.RunRecord // by parent id, oldest first
	tree     Tree
	submits  []*busv1.Submit // parents first
	kept     int32
}

// Plan reads the old tree. Errors other than the store's are refusals.
func Plan(ctx context.Context, cfg *config.Config, db *store.Store, req Request) (*Tree, error) {
	b := &builder{Request: req, cfg: cfg, db: db, children: map[string][]*storev1.RunRecord{}}
	if err := b.findMoment(ctx); err != nil {
		return nil, err
	}
	oldTop, err := b.findTop(ctx)
	if err != nil {
		return nil, err
	}
	runs, err := db.TreeRecords(ctx, oldTop.GetRun())
	if err != nil {
		return nil, err
	}
	for _, rec := range runs {
		parentID := rec.GetRun().GetParentRunId()
		b.children[parentID] = append(b.children[parentID], rec)
	}
	top, err := b.successor(oldTop, nil)
	if err != nil {
		return nil, err
	}
	if err := b.resume(ctx, oldTop, top); err != nil {
		return nil, err
	}
	retry.StartTree(cfg, top, oldTop)
	top.Below = b.submits[1:]
	top.Run.ForkPoint = &broodv1.ForkPoint{
		RunId: req.Run.GetRun().GetId(), Call: b.call.GetNumber(), Files: filesOf(top), KeptRuns: b.kept,
	}
	b.tree.Top = top
	return &b.tree, nil
}

// findMoment takes the start of the call. A worker's clock told that, and the scheduler's stamped all else,
// so it is kept between the last message before the call and the call's end.
func (b *builder) findMoment(ctx context.Context) (err error) {
	name := record.ShortID(b.Run.GetRun().GetId())
	if b.Run.GetSpec().GetRuntime() != storev1.Runtime_RUNTIME_UNSPECIFIED {
		const format = "run %s is no conversation with a model, so it cannot be forked; a sub-agent of it can"
		return refusal.New(refusal.WrongState, format, name)
	}
	if b.Text != "" {
		if err := validate.Text("text", b.Text); err != nil {
			return err
		}
	}
	b.call, err = b.db.Call(ctx, b.Run, cmp.Or(b.Call, b.Run.GetModelAttempts()))
	if err != nil {
		return err
	}
	old, err := b.readRun(ctx, b.Run)
	if err != nil {
		return err
	}
	end := b.call.GetEndedAt().AsTime()
	b.moment = end.Add(-time.Microsecond)
	if start := b.call.GetStartedAt(); start == nil || !start.AsTime().Before(end) {
		return nil
	}
	b.moment = b.call.GetStartedAt().AsTime()
	for _, m := range old.messages {
		if at := asStored(m.GetTime()); at.Before(end) && at.After(b.moment) {
			b.moment = at
		}
	}
	return nil
}

// asStored rounds a time as a column does.
func asStored(t *timestamppb.Timestamp) time.Time { return t.AsTime().Truncate(time.Microsecond) }

// hadHappened reports whether a time is set, and no later than the moment.
func (b *builder) hadHappened(t *timestamppb.Timestamp) bool {
	return t != nil && !asStored(t).After(b.moment)
}

// findTop climbs from the asked run for as long as its parents can go on from the moment.
func (b *builder) findTop(ctx context.Context) (*storev1.RunRecord, error) {
	top := b.Run
	for {
		b.path = append(b.path, top.GetRun().GetId())
		if top.GetRun().GetParentRunId() == "" || isPeer(top) {
			return top, nil
		}
		parent, err := b.db.Run(ctx, top.GetRun().GetParentRunId())
		if err != nil || !canGoOn(parent) {
			return top, err
		}
		top = parent
	}
}

// canGoOn is false for a run whose state is more than its transcript, and for one that has no transcript left.
func canGoOn(rec *storev1.RunRecord) bool {
	return rec.GetSpec().GetRuntime() == storev1.Runtime_RUNTIME_UNSPECIFIED && !rec.GetSpec().GetDeleteSession()
}

func isPeer(rec *storev1.RunRecord) bool { return rec.GetSpec().GetSenderSessionKey() != "" }

// resume completes the successor of a run that was live at the moment, and adds those of the runs below it.
func (b *builder) resume(ctx context.Context, rec *storev1.RunRecord, next *busv1.Submit) error {
	b.submits = append(b.submits, next)
	old, err := b.readRun(ctx, rec)
	if err != nil {
		return err
	}
	if err := b.chooseModel(old, next); err != nil {
		return err
	}
	var resumed []*busv1.Submit
	keptIDs := map[string]bool{}
	for _, child := range b.children[rec.GetRun().GetId()] {
		if !b.hadHappened(child.GetRun().GetCreatedAt()) {
			continue
		}
		below, err := b.resumeChild(ctx, child, next)
		switch {
		case err != nil:
			return err
		case below != nil:
			resumed = append(resumed, below)
		default:
			keptIDs[child.GetRun().GetId()] = true
			b.kept += 1 + child.GetDescendants()
		}
	}
	return b.seed(ctx, old, next, keptIDs, resumed)
}

// resumeChild returns nil for a child that is kept: one that had ended, or that cannot go on and has ended since.
func (b *builder) resumeChild(
	ctx context.Context, child *storev1.RunRecord, parent *busv1.Submit,
) (*busv1.Submit, error) {
	run := child.GetRun()
	isOnPath := slices.Contains(b.path, run.GetId())
	if b.hadHappened(run.GetEndedAt()) {
		return nil, nil
	}
	if isOnPath || canGoOn(child) && !isPeer(child) {
		next, err := b.successor(child, parent)
		if err == nil {
			return next, b.resume(ctx, child, next)
		}
		if isOnPath {
			return nil, err
		}
	}
	if !record.Ended(run) {
		const format = "run %s was at work at that call, and cannot go on in a fork; fork once it has ended"
		return nil, refusal.New(refusal.WrongState, format, record.ShortID(run.GetId()))
	}
	return nil, nil
}
