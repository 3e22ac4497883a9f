package retry

import (
	"cmp"
	"context"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
)

// LatestMap returns the latest try of the map that a run is, or is an item of.
func LatestMap(ctx context.Context, db *store.Store, rec *storev1.RunRecord) (*storev1.RunRecord, error) {
	key := cmp.Or(rec.GetSpec().GetMapItem().GetMapSessionKey(), rec.GetRun().GetSessionKey())
	session := record.SessionNamed(rec.GetSpec().GetRights(), key)
	runs, _, err := db.Runs(ctx, store.RunsIn(session), store.Page{Size: 1})
	if err != nil {
		return nil, err
	}
	if len(runs) == 0 {
		return nil, refusal.New(refusal.NotFound, "the map is no longer stored")
	}
	return db.Run(ctx, runs[0].GetId())
}

// ResumeAsked is Resume for a run that a person has named, and also returns the run that the command retries.
// An item's result must reach its map's file. So if the map has ended, that is retried, for this item alone.
func ResumeAsked(
	ctx context.Context, cfg *config.Config, db *store.Store, asked *storev1.RunRecord,
) (*busv1.Submit, *storev1.RunRecord, error) {
	submission, err := Resume(ctx, cfg, db, asked)
	item := asked.GetSpec().GetMapItem()
	if err != nil || item == nil {
		return submission, asked, err
	}
	if asked.GetRun().GetState() == record.OK {
		return nil, nil, refusal.New(refusal.WrongState, "item %d of its map is ok", item.GetNumber())
	}
	mapRun, err := LatestMap(ctx, db, asked)
	if err != nil {
		return nil, nil, err
	}
	if !record.Ended(mapRun.GetRun()) {
		submission.Run.ParentRunId = mapRun.GetRun().GetId()
		return submission, asked, nil
	}
	submission, err = Resume(ctx, cfg, db, mapRun)
	if err == nil {
		submission.Spec.Map.Only = []int32{item.GetNumber()}
	}
	return submission, mapRun, err
}
