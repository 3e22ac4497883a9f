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
	"github.com/brood-agents/brood/internal/rights"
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

// A Maker is what a job takes over from the run that makes it.
type Maker struct {
	Rights *storev1.Rights
	Chat   *storev1.ChatAddress
}

// New checks a job, fills in its defaults, and finds when it is first due. maker is nil unless an agent makes it.
func New(cfg *config.Config, asked *broodv1.Job, maker *Maker, now time.Time) (*storev1.JobRecord, error) {
	if asked == nil || proto.Size(asked) > maxJobBytes {
		return nil, refusal.New(refusal.Invalid, "the job is missing, or larger than 2 MiB")
	}
	job := proto.CloneOf(asked)
	agent, agentErr := validate.Agent(cfg, job.GetAgentId(), cfg.DefaultAgent)
	hook, hookErr := validate.Webhook(job.GetWebhook())
	if err := cmp.Or(agentErr, hookErr, validate.Key("name", job.GetName()), CheckChat(job.GetChat())); err != nil {
		return nil, err
	}
	job.Id, job.AgentId, job.Webhook = cmp.Or(job.GetId(), NewID()), agent.ID, hook.GetWebhook()
	job.Status = &broodv1.JobStatus{ByAgent: maker != nil}
	switch s := job.GetSchedule(); {
	case len(job.GetId()) > maxIDBytes || strings.Trim(job.GetId(), idLetters) != "":
		return nil, refusal.New(refusal.Invalid, "a job's id is made of up to %d letters, digits, _, . and -", maxIDBytes)
	case hook != nil && job.GetChat() != nil:
		return nil, refusal.New(refusal.Invalid, "a job's result goes to a chat or to a webhook, not to both")
	case job.GetTimeoutSeconds() < 0:
		return nil, refusal.New(refusal.Invalid, "timeoutSeconds is negative")
	case s.GetEvery() != nil && s.GetEvery().AsDuration() < schedule.MinInterval:
		return nil, refusal.New(refusal.Invalid, "an interval must be at least %s", schedule.MinInterval)
	case s.GetEvery() != nil && s.GetAnchor() == nil:
		s.Anchor = timestamppb.New(now)
	case s.GetCron() != "" && s.GetTimezone() == "" && agent.Zone() != time.Local:
		s.Timezone = agent.Zone().String()
	}
	if err := reschedule(job, now); err != nil {
		return nil, err
	}
	if maker != nil && tooOften(job.GetSchedule(), now) {
		return nil, refusal.New(refusal.Forbidden, "a job that an agent makes can run at most once in %s", MinAgentInterval)
	}
	rec := &storev1.JobRecord{Job: job, Rights: rights.Operator()}
	if maker != nil {
		rec.Rights = maker.Rights
		rec.Chat = maker.Chat
	}
	_, err := submit.Job(cfg, rec, now, nil)
	return rec, err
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
		return refusal.New(refusal.Invalid, "the schedule (%s) has no time in the future", schedule.Describe(job.GetSchedule()))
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
func Add(ctx context.Context, db *store.Store, rec *storev1.JobRecord, replace bool) error {
	return store.Retrying(func() error {
		old, err := db.Job(ctx, rec.GetJob().GetId())
		switch {
		case err == nil && !replace:
			return refusal.New(refusal.KeyReused, "there is already a job %s", rec.GetJob().GetId())
		case err != nil && refusal.Reason(err) != refusal.NotFound:
			return err
		}
		was := old.GetJob().GetStatus()
		rec.Revision, rec.Job.Status.Current, rec.Job.Status.Last = old.GetRevision(), was.GetCurrent(), was.GetLast()
		return db.SaveJob(ctx, rec, false)
	})
}

func change(ctx context.Context, db *store.Store, id string, apply func(*broodv1.Job) error) (job *broodv1.Job, err error) {
	err = store.Retrying(func() error {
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
		job.Disabled, job.Status.Failures, job.Status.DisabledBecause = disabled, 0, ""
		return reschedule(job, time.Now())
	})
}

// RunNow makes a job due, if it is not already.
func RunNow(ctx context.Context, db *store.Store, id string) (*broodv1.Job, error) {
	return change(ctx, db, id, func(job *broodv1.Job) error {
		status := job.GetStatus()
		if current := status.GetCurrent(); current != nil {
			return refusal.New(refusal.Busy, "job %s is still running, as %s", id, record.ShortID(current.GetRunId()))
		}
		if now := time.Now().Truncate(time.Millisecond); status.GetNextRunAt() == nil || status.GetNextRunAt().AsTime().After(now) {
			status.NextRunAt = timestamppb.New(now)
		}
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
