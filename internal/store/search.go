package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/search"
	"github.com/brood-agents/brood/internal/store/column"
	"github.com/brood-agents/brood/internal/uid"
)

// searchPatience is how long a search goes on looking before it answers with what it has.
const searchPatience = 100 * time.Millisecond

// A RunSearch adds to a filter what the table of runs has no index for.
type RunSearch struct {
	RunFilter
	Query      search.Query
	Metadata   map[string]string
	MinCostUSD float64
}

// Search lists runs, newest first. Its page may be short or empty though another follows.
func (s *Store) Search(ctx context.Context, wanted RunSearch, page Page) (*broodv1.ListRunsResponse, error) {
	found := &broodv1.ListRunsResponse{}
	var err error
	if !wanted.needsRecords() && (wanted.AgentID == "" || !wanted.suitsIndex()) {
		found.Runs, found.NextPageToken, err = s.Runs(ctx, wanted.RunFilter, page)
		return found, err
	}
	if page.Token != "" {
		token := column.UUID(page.Token)
		if !token.Valid {
			return nil, page.badToken()
		}
		wanted.Until = min(cmp.Or(wanted.Until, lastID), token.String())
	}
	deadline := time.Now().Add(searchPatience)
	sifter := sifter{Store: s, wanted: wanted, found: found, room: page.size(), deadline: deadline}
	return found, sifter.run(ctx)
}

func (wanted RunSearch) needsRecords() bool {
	return !wanted.Query.IsEmpty() || len(wanted.Metadata) > 0 || wanted.MinCostUSD > 0
}

// suitsIndex is false where the table of runs finds the few that are in question by itself.
func (wanted RunSearch) suitsIndex() bool { return !wanted.onlyLive() && !wanted.isNarrow() }

// A sifter fills one page of a search. It lowers wanted.Until as it goes.
type sifter struct {
	*Store
	wanted   RunSearch
	found    *broodv1.ListRunsResponse
	room     int
	bytes    int
	deadline time.Time
}

func (f *sifter) run(ctx context.Context) error {
	for {
		offered, err := f.candidates(ctx, f.wanted)
		if err != nil {
			return err
		}
		for ids := range slices.Chunk(offered.ids, runsInSift) {
			isFull, err := f.sift(ctx, ids)
			if isFull || err != nil {
				return err
			}
			if f.stopIfLate(ids[len(ids)-1]) {
				return nil
			}
		}
		if offered.lowest == "" || f.stopIfLate(offered.lowest) {
			return nil
		}
	}
}

// stopIfLate notes that all runs from an id up have been looked at. It ends the page there if the time is up.
func (f *sifter) stopIfLate(id string) bool {
	f.wanted.Until = id
	if time.Now().Before(f.deadline) {
		return false
	}
	f.found.NextPageToken = id
	f.found.SearchedBackTo = timestamppb.New(uid.Time(id))
	return true
}

const runsInSift = 200

// sift adds those of some runs that match to the page, and reports whether one had no room there.
func (f *sifter) sift(ctx context.Context, ids []string) (isFull bool, _ error) {
	w, _ := f.wanted.conditions()
	w.inScope(ctx, runsTable)
	// OFFSET keeps it one lookup for each id, whatever the planner guesses.
	sql := "SELECT " + runColumns + " FROM (SELECT * FROM runs WHERE id = ANY (" + w.arg(column.UUIDs(ids)) +
		") OFFSET 0) runs" + w.String() + " ORDER BY id DESC"
	runs, err := Collect(ctx, f.Store, func(row pgx.CollectableRow) (*storev1.RunRecord, error) {
		run, err := scanRunRecord(row)
		return run.rec, err
	}, sql, w.args...)
	if err != nil {
		return false, err
	}
	runs, err = f.matching(ctx, runs)
	for _, rec := range runs {
		page := f.found.GetRuns()
		f.bytes += proto.Size(rec.GetRun())
		if len(page) == f.room || f.bytes > MaxPageBytes && len(page) > 0 {
			f.found.NextPageToken = page[len(page)-1].GetId()
			return true, err
		}
		f.found.Runs = append(page, rec.GetRun())
	}
	return false, err
}

// matching reads the whole task only of a run that does not match without it.
func (f *sifter) matching(ctx context.Context, runs []*storev1.RunRecord) ([]*storev1.RunRecord, error) {
	runs = slices.DeleteFunc(runs, func(rec *storev1.RunRecord) bool { return !f.wanted.fitsFields(rec.GetRun()) })
	doubtful := slices.DeleteFunc(slices.Clone(runs), func(rec *storev1.RunRecord) bool {
		return f.wanted.Query.Matches(searchedTexts(rec, "")...)
	})
	tasks, err := f.wholeTasks(ctx, doubtful)
	return slices.DeleteFunc(runs, func(rec *storev1.RunRecord) bool {
		task := tasks[rec.GetRun().GetId()]
		return slices.Contains(doubtful, rec) && (task == "" || !f.wanted.Query.Matches(searchedTexts(rec, task)...))
	}), err
}

func (wanted RunSearch) fitsFields(run *broodv1.Run) bool {
	for key, value := range wanted.Metadata {
		if own, has := run.GetMetadata()[key]; !has || own != value {
			return false
		}
	}
	return run.GetTreeUsage().GetCostUsd() >= wanted.MinCostUSD
}
