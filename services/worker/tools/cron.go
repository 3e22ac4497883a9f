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
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/schedule"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/submit"
)

var _ = register(&Tool{
	Name:        string(policy.Cron),
	Description: "Schedule reminders and recurring work. A job's reply goes to this conversation.",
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
})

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
	Note     string `json:"note,omitempty"`
}

func (e *Env) localTime(t time.Time) string { return t.In(e.Agent.Zone()).Format(time.RFC3339) }

func (e *Env) showJob(j *broodv1.Job) shownJob {
	shown := shownJob{
		ID:       j.GetId(),
		Name:     j.GetName(),
		Schedule: schedule.Describe(j.GetSchedule()),
		Message:  job.Summary(j.GetMessage()),
		Next:     "none",
		Last:     record.Word(j.GetStatus().GetLast().GetState()),
	}
	if next := j.GetStatus().GetNextRunAt(); next != nil {
		shown.Next = e.localTime(next.AsTime())
	}
	if why := j.GetStatus().GetDisabledBecause(); why != "" {
		shown.Note = "Switched off: " + why + "."
	} else if j.GetChat() == nil && j.GetWebhook() == nil && j.GetSessionKey() == "" {
		shown.Note = "Its replies go to nobody; the action runs shows them."
	}
	return shown
}

func prepareCron(ctx context.Context, env *Env, args cronArgs) (*Call, error) {
	id := strings.TrimSpace(args.JobID)
	switch strings.ToLower(strings.TrimSpace(args.Action)) {
	case "list", "status":
		return jsonCall(env.listJobs), nil
	case "runs":
		return jsonCall(func(ctx context.Context) ([]string, error) { return env.listFirings(ctx, id) }), nil
	case "add":
		blank := &broodv1.Job{AgentId: env.Agent.ID, Chat: thisConversation()}
		return env.prepareSaveJob(ctx, blank, args.Job)
	case "update":
		old, err := env.changeableJob(ctx, id)
		if err != nil {
			return nil, err
		}
		return env.prepareSaveJob(ctx, movedHere(old), args.Job)
	case "run":
		return env.prepareRunJob(ctx, id)
	case "remove":
		return env.prepareRemoveJob(ctx, id)
	default:
		return nil, fmt.Errorf("the action %.64q is not list, add, update, remove, run or runs", args.Action)
	}
}

// prepareSaveJob lays what the model wrote over a job. One that has an id is stored, and is replaced.
func (e *Env) prepareSaveJob(ctx context.Context, base *broodv1.Job, written *job.Written) (*Call, error) {
	maker, err := e.jobMaker(ctx)
	if err != nil {
		return nil, err
	}
	replace := base.GetId() != ""
	rec, err := e.newJob(base, written, maker)
	if err != nil {
		return nil, err
	}
	return storeCall(e, func(ctx context.Context) (shownJob, error) {
		err := job.Add(ctx, e.DB, rec, replace)
		return e.showJob(rec.GetJob()), err
	}), nil
}

func (e *Env) prepareRunJob(ctx context.Context, id string) (*Call, error) {
	if _, err := e.changeableJob(ctx, id); err != nil {
		return nil, err
	}
	if _, err := e.jobMaker(ctx); err != nil {
		return nil, err
	}
	return storeCall(e, func(ctx context.Context) (shownJob, error) {
		due, err := job.RunNow(ctx, e.DB, id)
		return e.showJob(due), err
	}), nil
}

type removedJob struct {
	ID string `json:"removed"`
}

func (e *Env) prepareRemoveJob(ctx context.Context, id string) (*Call, error) {
	if _, err := e.changeableJob(ctx, id); err != nil {
		return nil, err
	}
	return storeCall(e, func(ctx context.Context) (removedJob, error) {
		return removedJob{id}, job.Remove(ctx, e.DB, id)
	}), nil
}

// storeCall makes a call that changes the store, and whose result is JSON.
func storeCall[R any](e *Env, change func(context.Context) (R, error)) *Call {
	call := jsonCall(func(ctx context.Context) (R, error) {
		result, err := change(ctx)
		if err != nil {
			return result, e.storeError(err)
		}
		return result, nil
	})
	call.Effects = true
	return call
}

func (e *Env) changeableJob(ctx context.Context, id string) (*storev1.JobRecord, error) {
	rec, err := e.visibleJob(ctx, id)
	if err != nil {
		return nil, err
	}
	if !e.mayChange(rec) {
		return nil, errors.New("this job was made through the API or in another chat, " +
			"so it cannot be changed from here")
	}
	return rec, nil
}

// mayChange is for a job of the run's own user. Several chats can count as the
// operator, so each of those is also kept to the jobs that were made there.
func (e *Env) mayChange(rec *storev1.JobRecord) bool {
	here, there := e.Record.GetSpec().GetRights().GetOrigin(), rec.GetRights().GetOrigin()
	sameChat := here.GetChannel() == there.GetChannel() && here.GetPeer().GetId() == there.GetPeer().GetId()
	return rec.GetJob().GetStatus().GetByAgent() && (here == nil || sameChat || !rights.IsOperator(e.Rights()))
}

// jobMaker returns what a job takes over from this run, or why the run may make and start none.
// A job that could start jobs would be a loop with no budget.
func (e *Env) jobMaker(ctx context.Context) (*job.Maker, error) {
	root, err := e.DB.Run(ctx, e.Record.GetRun().GetRootRunId())
	if err != nil {
		return nil, e.storeError(err)
	}
	if scheduled := root.GetSpec().GetScheduled(); scheduled != nil && !scheduled.GetHeartbeat() {
		return nil, errors.New("a job's own run can only list and remove jobs")
	}
	held, err := submit.JobRights(e.Config, e.Maker())
	if err != nil {
		return nil, err
	}
	return &job.Maker{Rights: held, Chat: e.Record.GetSpec().GetChat(), FromChat: root.GetSpec().GetChat() != nil}, nil
}

// seesJob hides the jobs of other users and agents, and from the operator's chats those that were made in another.
func (e *Env) seesJob(rec *storev1.JobRecord) bool {
	isOwn := rec.GetRights().GetUserId() == e.Rights().GetUserId() && rec.GetJob().GetAgentId() == e.Agent.ID
	return isOwn && (!rec.GetJob().GetStatus().GetByAgent() || e.mayChange(rec))
}

func (e *Env) visibleJob(ctx context.Context, id string) (*storev1.JobRecord, error) {
	rec, err := e.DB.Job(ctx, id)
	if err != nil {
		return nil, e.storeError(err)
	}
	if !e.seesJob(rec) {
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
	const mostListed = 100
	records, err := e.DB.JobsOfUser(ctx, e.Rights().GetUserId(), e.Agent.ID, mostListed+1)
	if err != nil {
		return jobList{}, e.storeError(err)
	}
	list := jobList{Now: e.localTime(time.Now()), Jobs: []shownJob{}, More: len(records) > mostListed}
	for _, rec := range records[:min(len(records), mostListed)] {
		if e.seesJob(rec) {
			list.Jobs = append(list.Jobs, e.showJob(rec.GetJob()))
		}
	}
	return list, nil
}

func (e *Env) listFirings(ctx context.Context, id string) ([]string, error) {
	rec, err := e.visibleJob(ctx, id)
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
