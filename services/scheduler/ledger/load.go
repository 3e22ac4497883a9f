package ledger

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jackc/pgx/v5/pgtype"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/store/column"
	"github.com/brood-agents/brood/services/scheduler/core"
)

// erasedMemory is far longer than any sender repeats a command.
const erasedMemory = 7 * 24 * time.Hour

// A DamagedTree is a tree with a live run whose records cannot be read.
type DamagedTree struct {
	RootRunID string
	cause     error
}

func (d *DamagedTree) Error() string { return "tree " + d.RootRunID + ": " + d.cause.Error() }

// Load reads all that is live. Nobody else can write it meanwhile, since the epoch was
// raised first. If another has begun since, the snapshot may be torn, but nothing can be committed on it.
func (l *Ledger) Load(ctx context.Context, now time.Time) (core.Snapshot, error) {
	snap := core.Snapshot{Epoch: l.Epoch}
	var err error
	if snap.Runs, err = l.liveRuns(ctx); err != nil {
		return snap, err
	}
	if snap.Sessions, err = l.sessionsOf(ctx, snap.Runs); err != nil {
		return snap, err
	}
	if snap.Inbox, err = l.inbox(ctx, snap.Runs); err != nil {
		return snap, err
	}
	if snap.Deliveries, err = store.DecodeAll[storev1.DeliveryRecord](l.db.Queries.PendingDeliveries(ctx)); err != nil {
		return snap, err
	}
	if snap.Gates, err = store.DecodeAll[storev1.GateRecord](l.db.Queries.Gates(ctx)); err != nil {
		return snap, err
	}
	if snap.SpentToday, err = l.db.SpentToday(ctx, now); err != nil {
		return snap, err
	}
	erased, err := l.db.Queries.UsersErasedSince(ctx, column.Time(now.Add(-erasedMemory)))
	if err != nil {
		return snap, err
	}
	snap.Erased = column.Of(erased, pgtype.UUID.String)
	return snap, l.db.Queries.AssertEpoch(ctx, int64(l.Epoch))
}

func (l *Ledger) liveRuns(ctx context.Context) ([]*storev1.RunRecord, error) {
	rows, err := l.db.Queries.LiveRuns(ctx)
	if err != nil {
		return nil, err
	}
	runs := make([]*storev1.RunRecord, len(rows))
	var last *storev1.RunRecord
	for i, row := range rows {
		rec, err := store.Decode[storev1.RunRecord](row.Record)
		if err == nil && (rec.GetRun() == nil || rec.GetSpec() == nil) {
			err = store.ErrBadRecord
		}
		if err != nil {
			return nil, &DamagedTree{row.RootID.String(), err}
		}
		core.Share(rec, last)
		runs[i] = rec
		last = rec
		rows[i].Record = nil // a long backlog is not held twice
	}
	return runs, nil
}

func (l *Ledger) sessionsOf(ctx context.Context, runs []*storev1.RunRecord) ([]*storev1.SessionRecord, error) {
	names := map[record.SessionName]bool{}
	for _, rec := range runs {
		names[record.SessionOf(rec)] = true
	}
	sessions, err := l.db.SessionsNamed(ctx, slices.Collect(maps.Keys(names)))
	if !errors.Is(err, store.ErrBadRecord) {
		return sessions, err
	}
	for _, rec := range runs {
		if _, err := l.db.Session(ctx, record.SessionOf(rec)); errors.Is(err, store.ErrBadRecord) {
			return nil, &DamagedTree{rec.GetRun().GetRootRunId(), err}
		}
	}
	return nil, err
}

func (l *Ledger) inbox(ctx context.Context, runs []*storev1.RunRecord) ([]*core.Item, error) {
	rows, err := l.db.Queries.Inbox(ctx)
	if err != nil {
		return nil, err
	}
	items := make([]*core.Item, len(rows))
	for i, row := range rows {
		item := &core.Item{Ticket: uint64(row.Ticket), RunID: row.RunID.String()}
		item.Message, err = store.Decode[broodv1.Message](row.Record)
		if err != nil && rootOf(runs, item.RunID) != "" { // else it has been set aside
			return nil, &DamagedTree{rootOf(runs, item.RunID), err}
		}
		item.Pack()
		items[i] = item
		rows[i].Record = nil
	}
	return items, nil
}

// rootOf returns the root of a live run or "".
func rootOf(runs []*storev1.RunRecord, runID string) string {
	for _, rec := range runs {
		if rec.GetRun().GetId() == runID {
			return rec.GetRun().GetRootRunId()
		}
	}
	return ""
}

// Recall looks up what a batch names and the core does not hold. The reads run side by side.
func (l *Ledger) Recall(ctx context.Context, needs core.Needs) (core.Recalled, error) {
	var found core.Recalled
	var reads errgroup.Group
	if len(needs.Receipts) > 0 {
		reads.Go(func() error {
			rows, err := l.db.Queries.Receipts(ctx, needs.Receipts)
			for _, row := range rows {
				receipt := core.Receipt{Key: row.Key, Digest: row.Digest, RunID: row.RunID.String()}
				found.Receipts = append(found.Receipts, receipt)
			}
			return err
		})
	}
	if len(needs.Deliveries) > 0 {
		reads.Go(func() error {
			rows, err := l.db.Queries.GivenUpDeliveries(ctx, needs.Deliveries)
			found.Deliveries, err = store.DecodeAll[storev1.DeliveryRecord](rows, err)
			return err
		})
	}
	var err error
	if len(needs.Sessions) > 0 {
		found.Sessions, err = l.db.SessionsNamed(ctx, needs.Sessions)
	}
	err = errors.Join(err, reads.Wait())
	return found, err
}
