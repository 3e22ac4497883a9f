// Package job makes and changes scheduled jobs, for the API, the cron tool and the heartbeat service.
package job

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/schedule"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/internal/validate"
)

const (
	// MinAgentInterval is the least time between the runs of a job that an agent makes.
	MinAgentInterval = 5 * time.Minute

	maxJobBytes = 2 << 20
	maxIDBytes  = 128
	idLetters   = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
)

// NewID returns an id that is short enough to type.
func NewID() string { return strings.ToLower(rand.Text()[:10]) }

// A Maker is what a job takes over from the run, or the caller of the API, that makes it.
type Maker struct {
	IsCaller bool // of the API, and not an agent
	Rights   *storev1.Rights
	Chat     *storev1.ChatAddress
	FromChat bool // its tree began in a chat
}

// New checks a job, fills in its defaults, and finds when it is first due.
func New(cfg *config.Config, asked *broodv1.Job, maker *Maker, now time.Time) (*storev1.JobRecord, error) {
	if asked == nil || proto.Size(asked) > maxJobBytes {
		return nil, refusal.New(refusal.Invalid, "the job is missing, or larger than 2 MiB")
	}
	job := proto.CloneOf(asked)
	agent, err := validate.Agent(cfg, job.GetAgentId(), cfg.DefaultAgent)
	if err != nil {
		return nil, err
	}
	hook, err := validate.Webhook(job.GetWebhook())
	if err != nil {
		return nil, err
	}
	job.Id = cmp.Or(job.GetId(), NewID())
	job.AgentId = agent.ID
	job.Webhook = hook.GetWebhook()
	job.Status = &broodv1.JobStatus{ByAgent: !maker.IsCaller}
	if len(job.GetId()) > maxIDBytes || strings.Trim(job.GetId(), idLetters) != "" {
		const format = "a job's id is made of up to %d letters, digits, _, . and -"
		return nil, refusal.New(refusal.Invalid, format, maxIDBytes)
	}
	if err := check(job); err != nil {
		return nil, err
	}
	if err := startSchedule(job, agent, now); err != nil {
		return nil, err
	}
	rec := &storev1.JobRecord{Job: job, Rights: maker.Rights, Chat: maker.Chat, FromChat: maker.FromChat}
	store.ShowOwner(rec)
	if err := checkOwner(asked, job); err != nil {
		return nil, err
	}
	// What would refuse each of its runs refuses the job now.
	if _, err := submit.Job(cfg, rec, now, nil); err != nil {
		return nil, err
	}
	return rec, nil
}

// checkOwner refuses a request that names another owner than the job's maker, whose rights the job would have.
func checkOwner(asked, made *broodv1.Job) error {
	otherProject := asked.GetProject() != "" && asked.GetProject() != made.GetProject()
	otherUser := asked.GetUser() != "" && asked.GetUser() != made.GetUser()
	if otherProject || otherUser {
		const format = "a job belongs to whoever adds it, or to the request's user; leave out job.project and job.user"
		return refusal.New(refusal.Invalid, format)
	}
	return nil
}

func check(job *broodv1.Job) error {
	if err := validate.Key("name", job.GetName()); err != nil {
		return err
	}
	if err := CheckChat(job.GetChat()); err != nil {
		return err
	}
	if err := checkAlert(job.GetFailureAlert()); err != nil {
		return err
	}
	switch every := job.GetSchedule().GetEvery(); {
	case job.GetWebhook() != nil && job.GetChat() != nil:
		return refusal.New(refusal.Invalid, "a job's result goes to a chat or to a webhook, not to both")
	case job.GetTimeoutSeconds() < 0:
		return refusal.New(refusal.Invalid, "timeoutSeconds is negative")
	case every != nil && every.AsDuration() < schedule.MinInterval:
		return refusal.New(refusal.Invalid, "an interval must be at least %s", schedule.MinInterval)
	}
	return nil
}

// startSchedule puts a job's new schedule in force.
func startSchedule(job *broodv1.Job, agent *config.Agent, now time.Time) error {
	completeSchedule(job.GetSchedule(), agent, now)
	if err := reschedule(job, now); err != nil {
		return err
	}
	if job.GetStatus().GetByAgent() && tooOften(job.GetSchedule(), now) {
		const format = "a job that an agent makes can run at most once in %s"
		return refusal.New(refusal.Forbidden, format, MinAgentInterval)
	}
	return nil
}

// completeSchedule counts an interval from now, and reads a cron expression in the user's time zone.
func completeSchedule(s *broodv1.Schedule, agent *config.Agent, now time.Time) {
	switch {
	case s.GetEvery() != nil && s.GetAnchor() == nil:
		s.Anchor = timestamppb.New(now)
	case s.GetCron() != "" && s.GetTimezone() == "" && agent.Zone() != time.Local:
		s.Timezone = agent.Zone().String()
	}
}

// lateness is how far in the past a one-time job may be put, so that "now" is not refused.
const lateness = time.Minute

// reschedule sets when a job is next due. An enabled one must have such a time.
func reschedule(job *broodv1.Job, now time.Time) error {
	if job.GetSchedule().GetAt() != nil {
		now = now.Add(-lateness)
	}
	next, err := schedule.Next(job.GetSchedule(), now)
	switch {
	case err != nil:
		return err
	case job.GetDisabled():
		job.Status.NextRunAt = nil
	case next.IsZero():
		described := schedule.Describe(job.GetSchedule())
		return refusal.New(refusal.Invalid, "the schedule (%s) has no time in the future", described)
	default:
		job.Status.NextRunAt = timestamppb.New(next)
	}
	return nil
}

// tooOften looks at enough due times to cover a day, after which the times of day repeat.
func tooOften(s *broodv1.Schedule, now time.Time) bool {
	last, _ := schedule.Next(s, now)
	for range 24 * time.Hour / MinAgentInterval {
		next, _ := schedule.Next(s, last)
		if last.IsZero() || next.IsZero() {
			break
		}
		if next.Sub(last) < MinAgentInterval {
			return true
		}
		last = next
	}
	return false
}

// Add stores a job from New. With replace it takes the place of one with its id, whose run it goes on waiting for.
// That one must be the same user's, as its history stays.
func Add(ctx context.Context, db *store.Store, rec *storev1.JobRecord, replace bool) error {
	return store.Retrying(func() error {
		id := rec.GetJob().GetId()
		old, err := db.Job(ctx, id)
		switch {
		case refusal.Reason(err) == refusal.NotFound && db.JobIsHidden(ctx, id), err == nil && !replace:
			return refusal.New(refusal.KeyReused, "there is already a job %s", id)
		case err == nil && old.GetRights().GetUserId() != rec.GetRights().GetUserId():
			return refusal.New(refusal.KeyReused, "the job %s is another user's; remove it first", id)
		case err != nil && refusal.Reason(err) != refusal.NotFound:
			return err
		}
		was := old.GetJob().GetStatus()
		rec.Revision = old.GetRevision()
		rec.Job.Status.Current = was.GetCurrent()
		rec.Job.Status.Last = was.GetLast()
		keepRequestedRun(rec.GetJob().GetStatus(), was)
		return db.SaveJob(ctx, rec, false)
	})
}

// keepRequestedRun carries a run that RunNow asked for over a change of the job, since its caller was promised it.
func keepRequestedRun(status, was *broodv1.JobStatus) {
	if was.GetRunRequested() {
		status.RunRequested = true
		status.NextRunAt = was.GetNextRunAt()
	}
}

// change applies a change to a stored job, and again if another writer came between.
func change(ctx context.Context, db *store.Store, id string, apply func(*broodv1.Job) error) (*broodv1.Job, error) {
	var job *broodv1.Job
	err := store.Retrying(func() error {
		rec, err := db.Job(ctx, id)
		if err != nil {
			return err
		}
		job = rec.GetJob()
		if err := apply(job); err != nil {
			return err
		}
		return db.SaveJob(ctx, rec, false)
	})
	return job, err
}

// Switch disables a job, or enables it afresh.
func Switch(ctx context.Context, db *store.Store, id string, disabled bool) (*broodv1.Job, error) {
	return change(ctx, db, id, func(job *broodv1.Job) error {
		if !disabled && !job.GetDisabled() {
			return nil // a due time that is pending stays
		}
		was := proto.CloneOf(job.GetStatus())
		job.Disabled = disabled
		job.Status.Failures = 0
		job.Status.DisabledBecause = ""
		err := reschedule(job, time.Now())
		keepRequestedRun(job.GetStatus(), was)
		return err
	})
}

// RunNow makes a job due, if it is not already. That run takes place even if the job is disabled before it starts.
func RunNow(ctx context.Context, db *store.Store, id string) (*broodv1.Job, error) {
	return change(ctx, db, id, func(job *broodv1.Job) error {
		status := job.GetStatus()
		if current := status.GetCurrent(); current != nil {
			return refusal.New(refusal.Busy, "job %s is still running, as %s", id, record.ShortID(current.GetRunId()))
		}
		now := time.Now().Truncate(time.Millisecond)
		if status.GetNextRunAt() == nil || status.GetNextRunAt().AsTime().After(now) {
			status.NextRunAt = timestamppb.New(now)
		}
		status.RunRequested = true
		return nil
	})
}

// Remove deletes a job.
func Remove(ctx context.Context, db *store.Store, id string) error {
	return store.Retrying(func() error {
		rec, err := db.Job(ctx, id)
		if err != nil {
			return err
		}
		return db.DeleteJob(ctx, rec, false)
	})
}

// Shown takes from a job what answers leave out, and returns it.
func Shown(job *broodv1.Job) *broodv1.Job {
	if hook := job.GetWebhook(); hook != nil {
		hook.Secret = ""
	}
	if flow := job.GetWorkflow(); flow != nil {
		flow.Files = nil
	}
	return job
}
