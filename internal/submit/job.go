package submit

import (
	"cmp"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/trace"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/route"
	"github.com/brood-agents/brood/internal/validate"
)

const (
	jobTimeout = time.Hour
	fromJob    = "[The scheduled job %q is due, at %s. Your final reply is its result; " +
		"reply NO_REPLY if there is nothing to say.]\n\n%s"
)

// JobRights returns the rights of a job that a run makes or starts. It refuses a run that is under a budget
// which its caller asked for: a job spends in trees of its own, where that budget could not hold it.
func JobRights(cfg *config.Config, maker Maker) (*storev1.Rights, error) {
	agent, err := maker.agent(cfg)
	if err != nil {
		return nil, err
	}
	held := maker.effectiveRights(agent)
	if held.GetAskedBudget() != nil {
		return nil, refusal.New(refusal.Budget, "this task was given a budget of its own, and a job would spend "+
			"outside it. Jobs can only be listed and removed here; one can be made in a task with no such budget")
	}
	return held, nil
}

// OwnSession returns the full key of a session, which must be the agent's.
func OwnSession(agent *config.Agent, keyOrName string) (string, error) {
	key, owner, err := route.SessionKey(agent.ID, keyOrName)
	if err == nil && owner != agent.ID {
		return "", refusal.New(refusal.Invalid, "the session belongs to agent %s, not to %s", owner, agent.ID)
	}
	return key, err
}

// Job makes a job's run for one due time. Its budget is fresh, and no larger than that of the job's maker.
func Job(cfg *config.Config, rec *storev1.JobRecord, due time.Time, replyTo *storev1.Address) (*busv1.Submit, error) {
	job := rec.GetJob()
	agent, err := validate.Agent(cfg, job.GetAgentId(), cfg.DefaultAgent)
	if err != nil {
		return nil, err
	}
	var submit *busv1.Submit
	if job.GetWorkflow() != nil {
		submit, err = jobWorkflow(cfg, agent, rec)
	} else {
		submit, err = jobMessage(cfg, agent, rec, due)
	}
	if err != nil {
		return nil, err
	}
	run, spec := submit.GetRun(), submit.GetSpec()
	run.Label = jobName(job)
	run.Budget = rights.TighterBudget(run.GetBudget(), rec.GetRights().GetBudget())
	// A run holds its session while it queues, so one that shares a session must not wait behind other jobs.
	if job.GetSessionKey() == "" {
		run.Lane = broodv1.Lane_LANE_CRON
	}
	spec.Rights = rights.Narrow(spec.GetRights(), rights.OnlyTools(job.GetTools()))
	spec.Scheduled = &storev1.Scheduled{}
	spec.ReplyTo = replyTo
	spec.Chat = replyTo.GetChat()
	spec.TimeoutSeconds = cmp.Or(job.GetTimeoutSeconds(), spec.GetTimeoutSeconds())
	return submit, nil
}

func jobName(job *broodv1.Job) string { return cmp.Or(job.GetName(), job.GetId()) }

func jobMessage(cfg *config.Config, agent *config.Agent, rec *storev1.JobRecord, due time.Time) (*busv1.Submit, error) {
	job := rec.GetJob()
	isolated := fmt.Sprintf("cron:%s:run:%d", job.GetId(), due.UnixMilli())
	key, err := OwnSession(agent, cmp.Or(job.GetSessionKey(), isolated))
	if err != nil {
		return nil, err
	}
	if err := validate.Text("message", job.GetMessage()); err != nil {
		return nil, err
	}
	submit, err := Root(cfg, Message{
		Rights: rec.GetRights(), Agent: agent, SessionKey: key,
		Text: job.GetMessage(), Model: job.GetModel(), Thinking: job.GetThinking(),
	})
	if err != nil {
		return nil, err
	}
	dueText := due.In(agent.Zone()).Format("Monday 2006-01-02 15:04 MST")
	text := fmt.Sprintf(fromJob, jobName(job), dueText, job.GetMessage())
	submit.Input = []*broodv1.Message{record.NewMessage(record.User, text)}
	submit.Spec.TimeoutSeconds = seconds(jobTimeout)
	if job.GetSessionKey() == "" {
		submit.SessionLinks = &storev1.SessionLinks{JobId: job.GetId()}
	}
	return submit, nil
}

func jobWorkflow(cfg *config.Config, agent *config.Agent, rec *storev1.JobRecord) (*busv1.Submit, error) {
	job := rec.GetJob()
	if job.GetMessage()+job.GetSessionKey()+job.GetModel()+job.GetThinking() != "" {
		return nil, refusal.New(refusal.Invalid, "a job with a workflow takes no message, session, model or thinking")
	}
	flow, err := LoadWorkflow(job.GetWorkflow())
	if err != nil {
		return nil, err
	}
	return Workflow(cfg, rec.GetRights(), agent, flow, job.GetWorkflow().GetArgs(), nil, trace.SpanContext{})
}
