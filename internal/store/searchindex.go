package store

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/search"
	"github.com/brood-agents/brood/internal/store/column"
	"github.com/brood-agents/brood/internal/uid"
)

const (
	// commitsInSweep bounds the rows of the backlog that one sweep takes, and runsInRead the runs of one read.
	commitsInSweep = 50
	runsInRead     = 250
	// Runs share a row of the index only while it stays this small. So short texts cost
	// little to index, and a search is seldom offered a run for its neighbour's words.
	runsInRow  = 64
	termsInRow = 128
)

// IndexEndedRuns moves the oldest part of the backlog into the search index. It reports whether there may be more.
// If two processes do so at once, a run is listed twice, which does no harm.
func (s *Store) IndexEndedRuns(ctx context.Context) (more bool, _ error) {
	backlog, err := s.Queries.SearchBacklog(ctx, commitsInSweep)
	if err != nil || len(backlog) == 0 {
		return false, err
	}
	var ids []pgtype.UUID
	for _, commit := range backlog {
		ids = append(ids, commit.RunIds...)
	}
	rows := indexRows{open: map[rowKey]*indexRow{}}
	for some := range slices.Chunk(ids, runsInRead) {
		if err := s.addToRows(ctx, &rows, some); err != nil {
			return false, err
		}
	}
	batch := &Batch{}
	q := queries.New(batch)
	versions := column.Of(backlog, func(commit queries.SearchBacklog) int64 { return commit.Version })
	err = errors.Join(q.RemoveFromSearchBacklog(ctx, versions), q.AddToSearchIndex(ctx, rows.columns()))
	return len(backlog) == commitsInSweep, errors.Join(err, s.SendBatch(ctx, &batch.Batch).Close())
}

func (s *Store) addToRows(ctx context.Context, rows *indexRows, ids []pgtype.UUID) error {
	stored, err := s.Queries.RunRecords(ctx, ids)
	if err != nil {
		return err
	}
	var runs []*storev1.RunRecord
	for _, data := range stored {
		if rec := (&storev1.RunRecord{}); rec.UnmarshalVT(data) == nil { // a damaged one must not hold up the rest
			runs = append(runs, rec)
		}
	}
	tasks, err := s.wholeTasks(ctx, runs)
	for _, rec := range runs {
		rows.add(rec, tasks[rec.GetRun().GetId()])
	}
	return err
}

// searchedTexts leaves out what is soon erased with a temporary session.
func searchedTexts(rec *storev1.RunRecord, wholeTask string) []string {
	run := rec.GetRun()
	if rec.GetSpec().GetDeleteSession() {
		return []string{run.GetLabel()}
	}
	return []string{run.GetLabel(), cmp.Or(wholeTask, run.GetTask()), run.GetReply()}
}

// wholeTasks returns, by the runs' ids, the tasks that they hold only the start of, as far as those are stored.
func (s *Store) wholeTasks(ctx context.Context, runs []*storev1.RunRecord) (map[string]string, error) {
	tasks := map[string]string{}
	var p queries.TaskMessagesParams
	for _, rec := range runs {
		run := rec.GetRun()
		switch {
		case rec.GetTaskIsWhole() || rec.GetSpec().GetDeleteSession():
		case run.GetStartedAt() == nil:
			tasks[run.GetId()] = record.Text(record.LastFromUser(rec.GetUnread()))
		default:
			p.RunIds = append(p.RunIds, column.UUID(run.GetId()))
			p.Keys = append(p.Keys, run.GetSessionKey())
			p.UserIds = append(p.UserIds, column.UUID(rec.GetSpec().GetRights().GetUserId()))
			p.Seqs = append(p.Seqs, max(rec.GetTaskSeq(), rec.GetFirstSeq()))
		}
	}
	if len(p.RunIds) == 0 {
		return tasks, nil
	}
	rows, err := s.Queries.TaskMessages(ctx, p)
	for _, row := range rows {
		if task := (&broodv1.Message{}); task.UnmarshalVT(row.Record) == nil {
			tasks[row.RunID.String()] = record.Text(task)
		}
	}
	return tasks, err
}

// A rowKey is what the runs of one row have in common.
type rowKey struct {
	slot                     int64
	project, userID, agentID string
	state                    broodv1.RunState
	isRoot                   bool
}

// terms returns one for each of the key's fields that is set.
func (key rowKey) terms() (terms []search.Term) {
	values := map[search.Fact]string{
		search.Project: key.project, search.User: key.userID, search.Agent: key.agentID,
		search.State: record.Word(key.state),
	}
	for fact, value := range values {
		if value != "" {
			terms = append(terms, fact.Is(value))
		}
	}
	if key.isRoot {
		terms = append(terms, search.Root.Is(""))
	}
	return terms
}

type indexRow struct {
	rowKey
	topCost float64
	runIDs  []pgtype.UUID
	ofRuns  []search.Term
}

type indexRows struct {
	all  []*indexRow
	open map[rowKey]*indexRow
}

func (rows *indexRows) add(rec *storev1.RunRecord, wholeTask string) {
	run, owner := rec.GetRun(), rec.GetSpec().GetRights()
	key := rowKey{
		slot: search.SlotAt(uid.Time(run.GetId())), project: owner.GetProject(), userID: owner.GetUserId(),
		agentID: run.GetAgentId(), state: run.GetState(), isRoot: run.GetParentRunId() == "",
	}
	own := search.TextTerms(searchedTexts(rec, wholeTask)...)
	own = search.Distinct(append(own, search.MetadataTerms(run.GetMetadata())...))
	row := rows.open[key]
	if row == nil || !row.take(own) {
		row = &indexRow{rowKey: key, ofRuns: slices.Clone(own)}
		rows.open[key] = row
		rows.all = append(rows.all, row)
	}
	row.runIDs = append(row.runIDs, column.UUID(run.GetId()))
	row.topCost = max(row.topCost, run.GetTreeUsage().GetCostUsd())
}

// take adds a run's terms if the row has room for them.
func (row *indexRow) take(terms []search.Term) bool {
	if len(row.runIDs) == runsInRow || len(terms) > termsInRow {
		return false
	}
	var fresh []search.Term
	for _, term := range terms {
		if _, has := slices.BinarySearch(row.ofRuns, term); !has {
			fresh = append(fresh, term)
		}
	}
	if len(row.ofRuns)+len(fresh) > termsInRow {
		return false
	}
	if len(fresh) > 0 {
		row.ofRuns = search.Distinct(append(row.ofRuns, fresh...))
	}
	return true
}

func (rows *indexRows) columns() (p queries.AddToSearchIndexParams) {
	for _, row := range rows.all {
		p.Slots = append(p.Slots, row.slot)
		p.TopCosts = append(p.TopCosts, row.topCost)
		p.UserIds = append(p.UserIds, column.UUID(row.userID))
		p.FirstRuns = append(p.FirstRuns, int32(len(p.RunIds)+1))
		p.RunIds = append(p.RunIds, row.runIDs...)
		p.LastRuns = append(p.LastRuns, int32(len(p.RunIds)))
		p.FirstTerms = append(p.FirstTerms, int32(len(p.Terms)+1))
		p.Terms = append(append(p.Terms, row.terms()...), row.ofRuns...)
		p.LastTerms = append(p.LastTerms, int32(len(p.Terms)))
	}
	return p
}
