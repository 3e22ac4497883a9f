package tools

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/job"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/schedule"
	"github.com/brood-agents/brood/internal/store"
)

var cronTool = &Tool{
	Name:        string(policy.Cron),
	Description: "Schedule reminders and recurring work. A job's reply goes to this chat, or else to the owner's.",
	params: params{
		{
			name: "action", kind: aString, required: true,
			enum:  []string{"list", "add", "update", "remove", "run", "runs"},
			about: "run starts a job now; runs shows its history",
		},
		{name: "jobId", kind: aString, about: "For all but list and add", aliases: []string{"id"}},
		{
			name: "job", kind: anObject, about: "For add; for update, what changes", aliases: []string{"patch"},
			fields: jobParams,
		},
		ignored("includeDisabled"), ignored("limit"), only("runMode", "force"),
	},
	Available: func(env *Env) bool { return env.Config.Cron.Enabled },
	Prepare:   typed(prepareCron),
}

type cronArgs struct {
	Action, JobID string
	Job           *job.Written
}

type shownJob struct {
	ID       string `json:"id"`
	Name     string `json:"name,omitempty"`
	Schedule string `json:"schedule"`
	Message  string `json:"message,omitempty"`
	Next     string `json:"next"`
	Last     string `json:"last,omitempty"`
}

func (e *Env) localTime(t time.Time) string { return t.In(e.Agent.Zone()).Format(time.RFC3339) }

func (e *Env) showJob(j *broodv1.Job) shownJob {
	shown := shownJob{
		j.GetId(), j.GetName(), schedule.Describe(j.GetSchedule()), record.Clip(j.GetMessage(), job.SummaryBytes),
		"none", record.Word(j.GetStatus().GetLast().GetState()),
	}
	if next := j.GetStatus().GetNextRunAt(); next != nil {
		shown.Next = e.localTime(next.AsTime())
	}
	return shown
}

func prepareCron(ctx context.Context, env *Env, args cronArgs) (*Call, error) {
	action, id := strings.ToLower(strings.TrimSpace(args.Action)), strings.TrimSpace(args.JobID)
	var do func(context.Context) (*broodv1.Job, error)
	switch action {
	case "list", "status":
		return reading(env.listJobs)
	case "runs":
		return reading(func(ctx context.Context) ([]string, error) { return env.listFirings(ctx, id) })
	case "remove":
		do = func(ctx context.Context) (*broodv1.Job, error) {
			return &broodv1.Job{Id: id}, job.Remove(ctx, env.DB, id)
		}
	case "run":
		do = func(ctx context.Context) (*broodv1.Job, error) { return job.RunNow(ctx, env.DB, id) }
	case "add", "update":
	default:
		return nil, fmt.Errorf("the action %.64q is not list, add, update, remove, run or runs", args.Action)
	}

	j := &broodv1.Job{AgentId: env.Agent.ID, Chat: &broodv1.ChatTarget{Channel: job.Owner}}
	if action != "add" {
		old, err := env.ownJob(ctx, id)
		if err != nil {
			return nil, err
		}
		if j = old.GetJob(); !env.mayChange(old) {
			return nil, errors.New("this job was made by the operator or in another chat, so it cannot be changed from here")
		}
	}
	if action != "remove" {
		if err := env.checkNotScheduled(ctx); err != nil {
			return nil, err
		}
	}
	if do == nil {
		rec, err := env.newJob(j, args.Job)
		if err != nil {
			return nil, err
		}
		do = func(ctx context.Context) (*broodv1.Job, error) {
			return rec.GetJob(), job.Add(ctx, env.DB, rec, action == "update")
		}
	}
	change, err := reading(func(ctx context.Context) (any, error) {
		j, err := do(ctx)
		if err != nil {
			return nil, env.storeError(err)
		}
		if action == "remove" {
			return map[string]string{"removed": id}, nil
		}
		return env.showJob(j), nil
	})
	change.Effects = true
	return change, err
}

// mayChange keeps those who write in a chat to the jobs that were made there.
func (e *Env) mayChange(rec *storev1.JobRecord) bool {
	here, there := e.Record.GetSpec().GetRights().GetOrigin(), rec.GetRights().GetOrigin()
	sameChat := here.GetChannel() == there.GetChannel() && here.GetPeer().GetId() == there.GetPeer().GetId()
	return rec.GetJob().GetStatus().GetByAgent() && (here == nil || sameChat)
}

// checkNotScheduled keeps jobs from starting jobs, which would be a loop with no budget.
func (e *Env) checkNotScheduled(ctx context.Context) error {
	root, err := e.DB.Run(ctx, e.Record.GetRun().GetRootRunId())
	if err != nil {
		return e.storeError(err)
	}
	if duty := root.GetSpec().GetScheduled(); duty != nil && !duty.GetHeartbeat() {
		return errors.New("a job's own run can only list and remove jobs")
	}
	return nil
}

// sees hides other agents' jobs, and in a chat those that were made in another.
func (e *Env) sees(rec *storev1.JobRecord) bool {
	return rec.GetJob().GetAgentId() == e.Agent.ID && (!rec.GetJob().GetStatus().GetByAgent() || e.mayChange(rec))
}

func (e *Env) ownJob(ctx context.Context, id string) (*storev1.JobRecord, error) {
	rec, err := e.DB.Job(ctx, id)
	if err != nil {
		return nil, e.storeError(err)
	}
	if !e.sees(rec) {
		return nil, refusal.New(refusal.NotFound, "there is no job %.100q", id)
	}
	return rec, nil
}

type jobList struct {
	Now  string     `json:"now"`
	Jobs []shownJob `json:"jobs"`
	More bool       `json:"more,omitempty"`
}

func (e *Env) listJobs(ctx context.Context) (jobList, error) {
	records, next, err := e.DB.Jobs(ctx, e.Agent.ID, store.Page{})
	if err != nil {
		return jobList{}, e.storeError(err)
	}
	list := jobList{Now: e.localTime(time.Now()), Jobs: []shownJob{}, More: next != ""}
	for _, rec := range records {
		if e.sees(rec) {
			list.Jobs = append(list.Jobs, e.showJob(rec.GetJob()))
		}
	}
	return list, nil
}

func (e *Env) listFirings(ctx context.Context, id string) ([]string, error) {
	rec, err := e.ownJob(ctx, id)
	if err != nil {
		return nil, err
	}
	firings, _, err := e.DB.Firings(ctx, id, store.Page{Size: 10})
	if err != nil {
		return nil, e.storeError(err)
	}
	lines := []string{}
	for _, f := range firings {
		line := e.localTime(f.GetDueAt().AsTime()) + " " + record.Word(f.GetState())
		if e.mayChange(rec) { // another's results may be private
			line += ": " + f.GetSummary()
		}
		lines = append(lines, line)
	}
	return lines, nil
}
