package merge

import (
	"context"
	"errors"
	"path"
	"time"

	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
)

const (
	// A copy is made before its run is stored, so a young one is left alone.
	leastLife = 10 * time.Minute
	// unmergedLife is how long changes wait for a merge, after the last tree that could use the copy has ended.
	unmergedLife = 7 * 24 * time.Hour
)

// Sweep removes the copies that are no longer needed: those with no run, and of those
// whose trees have ended the ones that have no changes or have waited for too long.
func Sweep(ctx context.Context, db *store.Store, copies folder.Copies, now time.Time) error {
	all, err := copies.ListCopies(ctx)
	errs := []error{err}
	for _, each := range all {
		if now.Sub(each.MadeAt) < leastLife {
			continue
		}
		needed, err := isNeeded(ctx, db, copies, each.ID, now)
		if refusal.Reason(err) == refusal.NotFound || err == nil && !needed {
			err = copies.Delete(ctx, each.ID)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// isNeeded fails with NotFound if the copy's run is gone or has never been, or if the copy is half made.
func isNeeded(ctx context.Context, db *store.Store, copies folder.Copies, id folder.ID, now time.Time) (bool, error) {
	first, err := db.Run(ctx, path.Base(id.Name))
	if err != nil {
		return false, err
	}
	latest, _, err := db.Runs(ctx, store.RunsIn(record.SessionOf(first)), store.Page{Size: 1})
	if err != nil || len(latest) == 0 {
		return false, err
	}
	root, err := db.Run(ctx, latest[0].GetRootRunId())
	if err != nil || !record.Ended(root.GetRun()) {
		return true, err
	}
	if now.Sub(root.GetRun().GetEndedAt().AsTime()) > unmergedLife {
		return false, nil
	}
	changes, err := copies.Changes(ctx, id)
	return !NewPlan(changes).IsEmpty(), err
}
