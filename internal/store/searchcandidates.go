package store

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/brood-agents/brood/internal/search"
	"github.com/brood-agents/brood/internal/store/column"
	"github.com/brood-agents/brood/internal/uid"
)

const (
	lastID = "ffffffff-ffff-ffff-ffff-ffffffffffff"
	// These bound what one round of a search takes from the table of runs, and from the index.
	runsInRound = 2000
	rowsInRound = 200
	// recentRows of the index are tried first. A term that is common fills a round from them.
	recentRows = 4000
	// With more than this many commits waiting for the index, a search does without it.
	longestBacklog = 1000
)

// candidates are all the runs that may match, from a search's Until down to an id. With no id they are all there are.
type candidates struct {
	ids    []string // highest first
	lowest string
}

// add takes in another source. The whole is complete only as far down as each source is.
func (c *candidates) add(other candidates) {
	c.lowest = max(c.lowest, other.lowest)
	c.ids = append(c.ids, other.ids...)
}

// candidates asks its sources in the order in which a run moves through them, so that it misses none.
func (s *Store) candidates(ctx context.Context, wanted RunSearch) (candidates, error) {
	if !wanted.suitsIndex() {
		return s.candidatesInRuns(ctx, wanted.RunFilter)
	}
	live := wanted.RunFilter
	live.Live = true
	all, err := s.candidatesInRuns(ctx, live)
	if err != nil {
		return all, err
	}
	backlog, err := s.Queries.SearchBacklog(ctx, longestBacklog)
	if err != nil {
		return all, err
	}
	if len(backlog) == longestBacklog {
		return s.candidatesInRuns(ctx, wanted.RunFilter)
	}
	for _, commit := range backlog {
		all.add(candidates{ids: column.Of(commit.RunIds, pgtype.UUID.String)})
	}
	indexed, err := s.candidatesInIndex(ctx, wanted)
	all.add(indexed)

	from, until := max(all.lowest, wanted.Since), cmp.Or(wanted.Until, lastID)
	all.ids = slices.DeleteFunc(all.ids, func(id string) bool { return id < from || id >= until })
	slices.Sort(all.ids)
	all.ids = slices.Compact(all.ids)
	slices.Reverse(all.ids)
	return all, err
}

func (s *Store) candidatesInRuns(ctx context.Context, filter RunFilter) (candidates, error) {
	w, id := filter.conditions()
	w.inScope(ctx, runsTable)
	sql := "SELECT id::text FROM runs" + w.String() + " ORDER BY " + strings.Replace(id, "id", "runs.id", 1) +
		" DESC LIMIT " + w.arg(runsInRound)
	ids, err := Collect(ctx, s, pgx.RowTo[string], sql, w.args...)
	if len(ids) < runsInRound {
		return candidates{ids: ids}, err
	}
	return candidates{ids: ids, lowest: ids[len(ids)-1]}, err
}

type indexHit struct {
	Slot   int64
	RunIDs []pgtype.UUID
}

// candidatesInIndex walks the newest rows, and turns to the index of terms only if too few of them fit.
// The planner would choose by its guess at how common the terms are, and a wrong guess reads every row.
func (s *Store) candidatesInIndex(ctx context.Context, wanted RunSearch) (found candidates, _ error) {
	var w where
	// The id just below Until lies in its slot, unless Until is the very start of that.
	w.and("slot <= ?", search.SlotAt(uid.Time(cmp.Or(wanted.Until, lastID))))
	if until := uid.Time(wanted.Until); wanted.Until == FirstID(search.StartOf(search.SlotAt(until))) {
		w.and("slot < ?", search.SlotAt(until))
	}
	w.and("slot >= ?", search.SlotAt(uid.Time(wanted.Since)))
	inTime := w.String()
	fitting := " terms @> " + w.arg(wanted.terms(scopeOf(ctx))) + "::int[] AND top_cost >= " + w.arg(wanted.MinCostUSD)
	firstRows := " FETCH FIRST " + strconv.Itoa(rowsInRound) + " ROWS WITH TIES"

	recent := "SELECT * FROM search_index" + inTime + " ORDER BY slot DESC FETCH FIRST " + strconv.Itoa(recentRows) +
		" ROWS WITH TIES"
	walk := "SELECT slot, run_ids FROM (" + recent + ") recent WHERE" + fitting + " ORDER BY slot DESC" + firstRows
	hits, err := Collect(ctx, s, pgx.RowToStructByPos[indexHit], walk, w.args...)
	if err == nil && len(hits) < rowsInRound {
		lookup := "SELECT slot, run_ids FROM search_index" + inTime + " AND" + fitting +
			" ORDER BY slot + 0 DESC" + firstRows
		hits, err = Collect(ctx, s, pgx.RowToStructByPos[indexHit], lookup, w.args...)
	}
	for _, hit := range hits {
		found.ids = append(found.ids, column.Of(hit.RunIDs, pgtype.UUID.String)...)
	}
	if len(hits) >= rowsInRound {
		found.lowest = FirstID(search.StartOf(hits[len(hits)-1].Slot))
	}
	return found, err
}

// terms returns some that the row of every matching run has.
func (wanted RunSearch) terms(scope Scope) []search.Term {
	facts := rowKey{
		project: cmp.Or(wanted.Project, scope.Project), userID: cmp.Or(wanted.UserID, scope.UserID),
		agentID: wanted.AgentID, state: wanted.State, isRoot: wanted.Roots,
	}
	terms := slices.Concat(facts.terms(), wanted.Query.Terms(), search.MetadataTerms(wanted.Metadata))
	return append([]search.Term{}, terms...) // a nil list would be NULL
}
