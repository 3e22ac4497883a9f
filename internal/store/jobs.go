package store

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/store/column"
)

// MaxAgentJobs is how many jobs an agent can make for one user.
const MaxAgentJobs = 25

// ErrStale says that a record changed after it was read, so that nothing was written.
var ErrStale = errors.New("the record has changed")

// Retrying repeats a read, change and write until no other writer comes between.
func Retrying(attempt func() error) error {
	for {
		if err := attempt(); !errors.Is(err, ErrStale) {
			return err
		}
	}
}

// unlessStale takes the results of a write that names the revision that was read.
func unlessStale(rows int64, err error) error {
	if err == nil && rows == 0 {
		return ErrStale
	}
	return err
}

// Job returns the job with this id.
func (s *Store) Job(ctx context.Context, id string) (*storev1.JobRecord, error) {
	if id == "" {
		return nil, refusal.New(refusal.Invalid, "name a job by its id")
	}
	notFound := refusal.New(refusal.NotFound, "there is no job %.100q", id)
	err := s.requireVisible(ctx, jobsTable, searchable(id), notFound)
	if err != nil {
		return nil, err
	}
	rec, err := decodeOne[storev1.JobRecord](s.Queries.Job(ctx, searchable(id)))
	if rec == nil && err == nil {
		return nil, notFound
	}
	return ShowOwner(rec), err
}

// JobIsHidden reports whether a job that the context's scope does not show is there all the same.
func (s *Store) JobIsHidden(ctx context.Context, id string) bool {
	if !isScoped(ctx) {
		return false
	}
	_, err := s.Queries.Job(ctx, searchable(id))
	return err == nil
}

// ShowOwner copies a job's project and user from its rights, which are what counts, and returns the record.
func ShowOwner(rec *storev1.JobRecord) *storev1.JobRecord {
	if job := rec.GetJob(); job != nil {
		job.Project = rec.GetRights().GetProject()
		job.User = rec.GetRights().GetUserName()
	}
	return rec
}

// Jobs lists an agent's jobs, or all.
func (s *Store) Jobs(ctx context.Context, agentID string, page Page) ([]*storev1.JobRecord, string, error) {
	var w where
	w.equal("agent_id", agentID)
	w.inScope(ctx, jobsTable)
	if err := w.afterName("id", page); err != nil {
		return nil, "", err
	}
	token := func(rec *storev1.JobRecord) string { return nameToken(rec.GetJob().GetId()) }
	sql := "SELECT record FROM jobs" + w.String() + " ORDER BY id"
	records, next, err := readPage(ctx, s, page, scanRecord[storev1.JobRecord], token, sql, &w)
	for _, rec := range records {
		ShowOwner(rec)
	}
	return records, next, err
}

// JobsOfUser returns the first of one user's jobs for an agent.
func (s *Store) JobsOfUser(ctx context.Context, userID, agentID string, limit int) ([]*storev1.JobRecord, error) {
	return DecodeAll[storev1.JobRecord](s.Queries.JobsOfUser(ctx, column.UUID(userID), agentID, int32(limit)))
}

// CountOtherJobs counts the jobs of a job's user and of its project, less that job and the operator's.
func (s *Store) CountOtherJobs(ctx context.Context, rec *storev1.JobRecord) (ofUser, ofProject int64, _ error) {
	owner := rec.GetRights()
	row, err := s.Queries.CountOtherJobs(ctx, column.UUID(owner.GetUserId()), owner.GetProject(), rec.GetJob().GetId())
	return row.OfUser, row.OfProject, err
}

// dueAt is when a job must be started, which is never while it has a run.
func dueAt(status *broodv1.JobStatus) pgtype.Timestamptz {
	if status.GetCurrent() != nil {
		return pgtype.Timestamptz{}
	}
	return column.Timestamp(status.GetNextRunAt())
}

// SaveJob stores a new job, or a changed one if it has not changed since it was read.
// With ended, the job's last firing goes into its history in the same commit.
func (s *Store) SaveJob(ctx context.Context, rec *storev1.JobRecord, ended bool) error {
	readRevision := rec.GetRevision()
	rec.Revision = rand.Text()
	encoded, err := proto.Marshal(rec)
	if err != nil {
		return err
	}
	if readRevision == "" {
		return s.addJob(ctx, rec, encoded)
	}
	job, status := rec.GetJob(), rec.GetJob().GetStatus()
	return s.changeJob(ctx, job, ended, func(q *queries.Queries) (int64, error) {
		return q.UpdateJob(ctx, queries.UpdateJobParams{
			ID: job.GetId(), ReadRevision: readRevision, Revision: rec.GetRevision(), Record: encoded,
			Project: rec.GetRights().GetProject(), UserID: column.UUID(rec.GetRights().GetUserId()),
			AgentID: job.GetAgentId(), Name: column.Text(job.GetName()), Disabled: job.GetDisabled(),
			DueAt: dueAt(status), RunID: column.UUID(status.GetCurrent().GetRunId()), ByAgent: status.GetByAgent(),
		})
	})
}

func (s *Store) addJob(ctx context.Context, rec *storev1.JobRecord, encoded []byte) error {
	job, status := rec.GetJob(), rec.GetJob().GetStatus()
	row := queries.AddJobParams{
		ID: job.GetId(), Project: rec.GetRights().GetProject(), UserID: column.UUID(rec.GetRights().GetUserId()),
		AgentID: job.GetAgentId(), Name: column.Text(job.GetName()), Disabled: job.GetDisabled(),
		DueAt: dueAt(status), RunID: column.UUID(status.GetCurrent().GetRunId()),
		Revision: rec.GetRevision(), Record: encoded,
	}
	if status.GetByAgent() {
		place, err := s.Queries.FreeJobPlace(ctx, MaxAgentJobs, row.UserID, job.GetAgentId())
		if err != nil {
			return err
		}
		if place == 0 {
			const full = "this agent has made %d jobs for this user, which is the limit; remove one first"
			return refusal.New(refusal.Forbidden, full, MaxAgentJobs)
		}
		row.Place = place
	}
	return s.inTransaction(ctx, func(q *queries.Queries) error {
		err := unlessStale(q.AddJob(ctx, row))
		if err != nil || rights.IsOperator(rec.GetRights()) {
			return err
		}
		return q.DeleteFiringsOfOthers(ctx, row.ID, row.UserID)
	})
}

// DeleteJob removes a job as SaveJob changes one. Its history stays.
func (s *Store) DeleteJob(ctx context.Context, rec *storev1.JobRecord, ended bool) error {
	return s.changeJob(ctx, rec.GetJob(), ended, func(q *queries.Queries) (int64, error) {
		return q.DeleteJob(ctx, rec.GetJob().GetId(), rec.GetRevision())
	})
}

func (s *Store) changeJob(
	ctx context.Context, job *broodv1.Job, ended bool, change func(*queries.Queries) (int64, error),
) error {
	if !ended {
		return unlessStale(change(s.Queries))
	}
	last := job.GetStatus().GetLast()
	encoded, err := proto.Marshal(last)
	if err != nil {
		return err
	}
	return s.inTransaction(ctx, func(q *queries.Queries) error {
		if err := unlessStale(change(q)); err != nil {
			return err
		}
		return q.AddFiring(ctx, queries.AddFiringParams{
			JobID: job.GetId(), DueAt: column.Time(last.GetDueAt().AsTime()), RunID: column.UUID(last.GetRunId()),
			State: record.Word(last.GetState()), Record: encoded,
		})
	})
}

// Firings lists a job's history, newest first.
func (s *Store) Firings(ctx context.Context, jobID string, page Page) ([]*broodv1.Firing, string, error) {
	var w where
	w.equal("job_id", jobID)
	if isScoped(ctx) { // a firing outlasts its job, and may have had no run
		ofJob := w.belongsToVisible(ctx, "job_firings.job_id", jobsTable)
		ofRun := w.belongsToVisible(ctx, "job_firings.run_id", runsTable)
		w.and("(" + ofJob + " OR " + ofRun + ")")
	}
	if page.Token != "" {
		at, _, ok := parseTimeToken(page.Token)
		if !ok {
			return nil, "", page.badToken()
		}
		w.and("due_at < ?", at)
	}
	token := func(firing *broodv1.Firing) string { return timeToken(firing.GetDueAt().AsTime(), "") }
	sql := "SELECT record FROM job_firings" + w.String() + " ORDER BY due_at DESC"
	return readPage(ctx, s, page, scanRecord[broodv1.Firing], token, sql, &w)
}

// DueJobs returns the first of the jobs that are due.
func (s *Store) DueJobs(ctx context.Context, now time.Time, limit int) ([]*storev1.JobRecord, error) {
	return DecodeAll[storev1.JobRecord](s.Queries.DueJobs(ctx, column.Time(now), int32(limit)))
}

// JobsWhoseRunsEnded returns some of the jobs whose current runs have ended.
func (s *Store) JobsWhoseRunsEnded(ctx context.Context, limit int) ([]*storev1.JobRecord, error) {
	return DecodeAll[storev1.JobRecord](s.Queries.JobsWhoseRunsEnded(ctx, int32(limit)))
}

// An Agenda says in brief what is to be done about all jobs, or about all heartbeats.
type Agenda struct {
	Next    time.Time // the first due time; zero if there is none
	Running bool      // whether any waits for a run
}

// Agendas reads both in one cheap query.
func (s *Store) Agendas(ctx context.Context) (jobs, heartbeats Agenda, err error) {
	row, err := s.Queries.Agendas(ctx)
	jobs = Agenda{Next: row.NextJob.Time, Running: row.JobsRunning}
	heartbeats = Agenda{Next: row.NextHeartbeat.Time, Running: row.HeartbeatsRunning}
	return jobs, heartbeats, err
}

// ForgetHistory removes the firings and alerts from before cutoff.
func (s *Store) ForgetHistory(ctx context.Context, cutoff time.Time) error {
	return s.Queries.DeleteOldFiringsAndAlerts(ctx, column.Time(cutoff))
}
