package store

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/refusal"
)

// MaxAgentJobs is how many jobs an agent can make for itself.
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

func written(tag pgconn.CommandTag, err error) error {
	if pg, ok := errors.AsType[*pgconn.PgError](err); ok && pg.Code == "23505" || err == nil && tag.RowsAffected() == 0 {
		return ErrStale
	}
	return err
}

func nullable(t *timestamppb.Timestamp) pgtype.Timestamptz {
	return pgtype.Timestamptz{Time: t.AsTime(), Valid: t != nil}
}

// Job returns the job with this id.
func (s *Store) Job(ctx context.Context, id string) (*busv1.JobRecord, error) {
	if id == "" {
		return nil, refusal.New(refusal.Invalid, "name a job by its id")
	}
	var w where
	w.equal("id", id)
	rec, err := first(Collect(ctx, s, ScanBody[busv1.JobRecord], "SELECT body FROM jobs"+w.String(), w.args...))
	if rec == nil && err == nil {
		return nil, refusal.New(refusal.NotFound, "there is no job %.100q", id)
	}
	return rec, err
}

// Jobs lists an agent's jobs, or all.
func (s *Store) Jobs(ctx context.Context, agentID string, page Page) ([]*busv1.JobRecord, string, error) {
	var w where
	w.equal("agent_id", agentID)
	if err := w.afterID(page); err != nil {
		return nil, "", err
	}
	return readPage(ctx, s, page, ScanBody[busv1.JobRecord], func(rec *busv1.JobRecord) string { return "0." + rec.GetJob().GetId() },
		"SELECT body FROM jobs"+w.String()+" ORDER BY id", &w)
}

func (w *where) afterID(page Page) error {
	_, id, ok := parseTimeToken(page.Token)
	if !ok && page.Token != "" {
		return page.badToken()
	}
	w.and("id > ?", id)
	return nil
}

// SaveJob stores a new job, or a changed one if it has not changed since it was read.
// With ended, the job's last firing goes into its history in the same commit.
func (s *Store) SaveJob(ctx context.Context, rec *busv1.JobRecord, ended bool) error {
	job, read := rec.GetJob(), rec.GetRevision()
	rec.Revision = rand.Text()
	body, err := proto.Marshal(rec)
	if err != nil {
		return err
	}
	status := job.GetStatus()
	due := nullable(status.GetNextRunAt())
	due.Valid = due.Valid && status.GetCurrent() == nil
	args := []any{job.GetId(), rec.GetRevision(), due, UUID(status.GetCurrent().GetRunId()), body, job.GetAgentId()}
	if read != "" {
		return s.changeJob(ctx, `UPDATE jobs SET revision = $5, due_at = $6, run_id = $7, body = $8, agent_id = $9,
			place = CASE WHEN $10 THEN place END`, job, read, ended, append(args[1:], status.GetByAgent())...)
	}
	var place *int
	if status.GetByAgent() {
		err := s.QueryRow(ctx, `SELECT min(n) FROM generate_series(1, $2::int) n
			WHERE NOT EXISTS (SELECT FROM jobs WHERE agent_id = $1 AND place = n)`, job.GetAgentId(), MaxAgentJobs).Scan(&place)
		if err != nil {
			return err
		}
		if place == nil {
			return refusal.New(refusal.Forbidden, "this agent has made %d jobs, which is the limit; remove one first", MaxAgentJobs)
		}
	}
	return written(s.Exec(ctx, "INSERT INTO jobs VALUES ($1, $2, $3, $4, $5, $6, $7)", append(args, place)...))
}

// DeleteJob removes a job as SaveJob changes one. Its history stays.
func (s *Store) DeleteJob(ctx context.Context, rec *busv1.JobRecord, ended bool) error {
	return s.changeJob(ctx, "DELETE FROM jobs", rec.GetJob(), rec.GetRevision(), ended)
}

func (s *Store) changeJob(ctx context.Context, change string, job *broodv1.Job, read string, ended bool, more ...any) error {
	last := job.GetStatus().GetLast()
	firing, err := proto.Marshal(last)
	if err != nil {
		return err
	}
	due := nullable(last.GetDueAt())
	due.Valid = ended
	return written(s.Exec(ctx, `WITH changed AS (`+change+` WHERE id = $1 AND revision = $2 RETURNING id),
		noted AS (INSERT INTO firings (job_id, due_at, body) SELECT id, $3::timestamptz, $4::bytea FROM changed
			WHERE $3::timestamptz IS NOT NULL ON CONFLICT DO NOTHING)
		TABLE changed`, append([]any{job.GetId(), read, due, firing}, more...)...))
}

// Firings lists a job's history, newest first.
func (s *Store) Firings(ctx context.Context, jobID string, page Page) ([]*broodv1.Firing, string, error) {
	var w where
	w.equal("job_id", jobID)
	if page.Token != "" {
		at, _, ok := parseTimeToken(page.Token)
		if !ok {
			return nil, "", page.badToken()
		}
		w.and("due_at < ?", at)
	}
	return readPage(ctx, s, page, ScanBody[broodv1.Firing], func(f *broodv1.Firing) string { return timeToken(f.GetDueAt().AsTime(), "") },
		"SELECT body FROM firings"+w.String()+" ORDER BY due_at DESC", &w)
}

// A Calendar is a table of things that fall due.
type Calendar string

// The calendars.
const (
	JobCalendar  Calendar = "jobs"
	BeatCalendar Calendar = "heartbeats"
)

// Agenda is what a calendar holds, in brief.
type Agenda struct {
	Next    *time.Time // the first due time
	Running bool       // whether any row waits for a run
}

// Agendas reads both calendars' in one cheap query.
func (s *Store) Agendas(ctx context.Context) (jobs, beats Agenda, err error) {
	err = s.QueryRow(ctx, `SELECT (SELECT min(due_at) FROM jobs), (SELECT run_id FROM jobs WHERE run_id IS NOT NULL ORDER BY 1 LIMIT 1) IS NOT NULL,
		(SELECT min(due_at) FROM heartbeats), EXISTS (SELECT FROM heartbeats WHERE run_id IS NOT NULL)`).
		Scan(&jobs.Next, &jobs.Running, &beats.Next, &beats.Running)
	return jobs, beats, err
}

// Due returns the first of a calendar's records that are due.
func Due[T any, P Record[T]](ctx context.Context, s *Store, table Calendar, now time.Time, limit int) ([]P, error) {
	return Collect(ctx, s, ScanBody[T, P], "SELECT body FROM "+string(table)+" WHERE due_at <= $1 ORDER BY due_at LIMIT $2", now, limit)
}

// Over returns some of a calendar's records whose runs have ended.
func Over[T any, P Record[T]](ctx context.Context, s *Store, table Calendar, limit int) ([]P, error) {
	return Collect(ctx, s, ScanBody[T, P], "SELECT body FROM "+string(table)+` WHERE run_id IS NOT NULL
		AND coalesce((SELECT ended_at IS NOT NULL FROM runs WHERE id = run_id), true) LIMIT $1`, limit)
}

// ForgetHistory removes the firings and alerts from before cutoff.
func (s *Store) ForgetHistory(ctx context.Context, cutoff time.Time) error {
	_, err := s.Exec(ctx, "WITH old AS (DELETE FROM firings WHERE at < $1) DELETE FROM alerts WHERE at < $1", cutoff)
	return err
}

// JobSessions returns some of the sessions that isolated runs of jobs made before cutoff, and have left.
func (s *Store) JobSessions(ctx context.Context, cutoff time.Time, limit int) ([]string, error) {
	// Anyone can give a session such a name. It is a job's if the run that made it has the key of that firing.
	return Collect(ctx, s, pgx.RowTo[string], `SELECT key FROM sessions s WHERE shelf = 0 AND updated_at < $1
		AND key ~ '^agent:[^:]+:cron:[^:]+:run:\d+$'
		AND id = (SELECT run_id FROM receipts r WHERE r.key = regexp_replace(s.key, '^agent:[^:]+:(.*):run:', '\1:'))
		AND NOT EXISTS (SELECT FROM runs WHERE session_key = s.key AND ended_at IS NULL) LIMIT $2`, cutoff, limit)
}
