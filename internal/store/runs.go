package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store/column"
	"github.com/brood-agents/brood/internal/uid"
)

const (
	// runColumns are what scanRunRecord reads.
	runColumns = "record, version, (SELECT set_aside_at FROM set_aside_trees t WHERE t.root_id = runs.root_id)," +
		" (SELECT again.id FROM runs again WHERE again.retry_of = runs.id LIMIT 1) AS retried_by"
	isSetAside = "root_id IN (SELECT root_id FROM set_aside_trees)"
	// isNotOK is worded as the index runs_not_ok has it.
	isNotOK = "state IN ('error', 'timeout', 'cancelled')"
)

// FirstID is the lowest id that a run made at or after t can have.
func FirstID(t time.Time) string {
	ms := max(t.UnixMilli(), 0)
	return fmt.Sprintf("%08x-%04x-0000-0000-000000000000", ms>>16, ms&0xffff)
}

// Run returns the run with this id, or the newest whose id ends in these 8 characters.
func (s *Store) Run(ctx context.Context, id string) (*storev1.RunRecord, error) {
	fullID, err := s.fullRunID(ctx, id)
	if err != nil {
		return nil, err
	}
	notFound := refusal.New(refusal.NotFound, "there is no run %q", record.Clip(id, 64))
	err = s.requireVisible(ctx, runsTable, fullID, notFound)
	if err != nil {
		return nil, err
	}
	row, err := s.Queries.Run(ctx, fullID)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, notFound
	}
	if err != nil {
		return nil, err
	}
	rec, err := Decode[storev1.RunRecord](row.Record)
	completeRun(rec.GetRun(), row.SetAsideAt, row.RetriedBy)
	return rec, err
}

func (s *Store) fullRunID(ctx context.Context, id string) (pgtype.UUID, error) {
	ending, _ := hex.DecodeString(id)
	if len(id) != 8 || len(ending) != 4 {
		return column.UUID(id), nil
	}
	ids, err := s.Queries.RunIDsEndingIn(ctx, ending)
	if len(ids) == 0 {
		return pgtype.UUID{}, err
	}
	return slices.MaxFunc(ids, func(a, b pgtype.UUID) int { return bytes.Compare(a.Bytes[:], b.Bytes[:]) }), nil
}

// completeRun adds to a run what is stored outside its record.
func completeRun(run *broodv1.Run, setAsideAt pgtype.Timestamptz, retriedBy pgtype.UUID) {
	if run != nil {
		run.RetriedBy = retriedBy.String()
		showSetAside(run, setAsideAt)
	}
}

// showSetAside makes a run whose row could not be ended read as the failure that it is.
func showSetAside(run *broodv1.Run, at pgtype.Timestamptz) {
	if !at.Valid || record.Ended(run) {
		return
	}
	run.State = record.Error
	run.EndReason = broodv1.EndReason_END_REASON_SET_ASIDE
	run.Error = record.SetAsideError
	run.EndedAt = timestamppb.New(at.Time)
	run.WaitReason = broodv1.WaitReason_WAIT_REASON_UNSPECIFIED
	run.WaitUntil = nil
	run.PendingCalls = nil
}

// A versionedRun is a run with the commit that last changed it.
type versionedRun struct {
	rec     *storev1.RunRecord
	version int64
}

func scanRunRecord(row pgx.CollectableRow) (versionedRun, error) {
	run := versionedRun{rec: &storev1.RunRecord{}}
	var setAsideAt pgtype.Timestamptz
	var retriedBy pgtype.UUID
	err := row.Scan(recordInto(run.rec), &run.version, &setAsideAt, &retriedBy)
	completeRun(run.rec.GetRun(), setAsideAt, retriedBy)
	return run, err
}

func (s *Store) listRuns(ctx context.Context, w *where, order string, page Page) ([]*broodv1.Run, string, error) {
	w.inScope(ctx, runsTable)
	return readPage(ctx, s, page, scanRun, (*broodv1.Run).GetId, selectRuns(w, order), w)
}

func selectRuns(w *where, order string) string {
	return "SELECT " + runColumns + " FROM runs" + w.String() + " ORDER BY " + order
}

// RunFilter narrows a list of runs. Its zero value lets all through.
type RunFilter struct {
	Project, UserID     string
	AgentID, SessionKey string
	// SessionID leaves out the runs of an earlier session with the same key, which has been deleted.
	SessionID string
	// ChildrenOf keeps the runs that this session's runs started. It needs UserID.
	ChildrenOf   string
	State        broodv1.RunState
	Live, Roots  bool
	NeedApproval bool
	Since, Until string // the lowest id, and the first that is too high; see FirstID
}

// RunsIn selects the runs of one session.
func RunsIn(name record.SessionName) RunFilter {
	return RunFilter{UserID: name.UserID, SessionKey: name.Key}
}

// ChildrenOf selects the runs that one session's runs started.
func ChildrenOf(name record.SessionName) RunFilter {
	return RunFilter{UserID: name.UserID, ChildrenOf: name.Key}
}

// Runs lists runs, newest first.
func (s *Store) Runs(ctx context.Context, filter RunFilter, page Page) ([]*broodv1.Run, string, error) {
	w, id := filter.conditions()
	if err := w.belowUUID(id, page); err != nil {
		return nil, "", err
	}
	return s.listRuns(ctx, w, id+" DESC", page)
}

func (filter RunFilter) onlyLive() bool {
	return filter.Live || filter.NeedApproval || 0 < filter.State && filter.State < record.OK
}

// isNarrow reports whether an index narrows the runs to a few.
func (filter RunFilter) isNarrow() bool {
	return filter.NeedApproval || filter.SessionKey != "" || filter.ChildrenOf != ""
}

// conditions also returns how to write a run's id in them, and in an order.
func (filter RunFilter) conditions() (w *where, id string) {
	w = &where{}
	w.ownedBy(filter.Project, filter.UserID)
	w.equal("agent_id", filter.AgentID)
	w.equal("session_key", filter.SessionKey)
	w.equal("state", record.Word(filter.State))
	if filter.SessionID != "" {
		// A session has the id of its first run, or an earlier one. A later run's id may come from a slower clock.
		w.and("(id::text::uuid >= ? OR created_at > ?)", column.UUID(filter.SessionID), uid.Time(filter.SessionID))
	}
	if filter.ChildrenOf != "" {
		w.and("(root_id, parent_id) IN (SELECT root_id, id FROM runs WHERE session_key = ? AND user_id = ?)",
			filter.ChildrenOf, column.UUID(filter.UserID))
	}
	if filter.State > record.OK {
		w.and(isNotOK)
	}
	if filter.onlyLive() {
		w.and("ended_at IS NULL AND NOT " + isSetAside)
	}
	if filter.Roots {
		w.and("parent_id IS NULL")
	}
	if filter.NeedApproval {
		w.and("id IN (SELECT run_id FROM waits WHERE ended_at IS NULL AND reason = 'approval')")
	}
	// Sorting a few runs beats a walk through all by id. The cast keeps the planner from that walk.
	id = "id"
	if filter.isNarrow() {
		id = "(id::text::uuid)"
	}
	if filter.Since != "" {
		w.and(id+" >= ?", column.UUID(filter.Since))
	}
	if filter.Until != "" {
		w.and(id+" < ?", column.UUID(filter.Until))
	}
	return w, id
}

// below selects top and the runs under it.
func below(top *broodv1.Run) *where {
	w := &where{}
	w.and("root_id = ?", column.UUID(top.GetRootRunId()))
	if top.GetParentRunId() != "" {
		w.and(`id::text IN (WITH RECURSIVE tree AS MATERIALIZED (SELECT id, parent_id FROM runs WHERE root_id = $1),
			part AS (SELECT ?::uuid AS id UNION ALL SELECT tree.id FROM tree JOIN part ON tree.parent_id = part.id)
			SELECT id::text FROM part)`, column.UUID(top.GetId()))
	}
	return w
}

// A tree is sorted by its ids as text, so that it is found by its own index.
const treeOrder = `id::text COLLATE "C"`

// Tree lists top and all below it. A child's id is above its parent's, so parents come first.
func (s *Store) Tree(ctx context.Context, top *broodv1.Run, page Page) ([]*broodv1.Run, string, error) {
	page.Size = cmp.Or(page.Size, maxPageSize)
	w := below(top)
	if page.Token != "" {
		if !column.UUID(page.Token).Valid {
			return nil, "", page.badToken()
		}
		w.and(treeOrder+" > ?", page.Token)
	}
	w.inScope(ctx, runsTable)
	scan := func(row pgx.CollectableRow) (*broodv1.Run, error) {
		run, err := scanRunRecord(row)
		return withPhases(run.rec), err
	}
	return readPage(ctx, s, page, scan, (*broodv1.Run).GetId, selectRuns(w, treeOrder), w)
}

// changedBelow selects those of top's runs that changed after a version.
func changedBelow(top *broodv1.Run, after int64) *where {
	w := below(top)
	w.and("(version > ? OR ended_at IS NULL AND "+isSetAside+")", after)
	return w
}

// eachRun visits the selected runs one at a time, parents before their children.
func (s *Store) eachRun(ctx context.Context, w *where, visit func(versionedRun)) error {
	rows, _ := s.Query(ctx, selectRuns(w, treeOrder), w.args...)
	defer rows.Close()
	for rows.Next() {
		run, err := scanRunRecord(rows)
		if err != nil {
			return err
		}
		visit(run)
	}
	return rows.Err()
}

// TreeRecords returns top and all below it, parents before their children.
func (s *Store) TreeRecords(ctx context.Context, top *broodv1.Run) ([]*storev1.RunRecord, error) {
	var records []*storev1.RunRecord
	err := s.eachRun(ctx, below(top), func(run versionedRun) { records = append(records, run.rec) })
	return records, err
}
