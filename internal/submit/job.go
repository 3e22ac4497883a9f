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
	fromJob    = "[The scheduled job %q is due, at %s. Your final reply is its result; reply NO_REPLY if there is nothing to say.]\n\n%s"
)

// Rights returns what a job takes over from the run that makes it.
func Rights(cfg *config.Config, agent *config.Agent, maker *storev1.RunRecord, sandboxed bool) *storev1.Rights {
	return rights.Narrow(maker.GetSpec().GetRights(), &storev1.Rights{
		Sandboxed: sandboxed, Tools: placeLimits(cfg, agent, maker.GetRun().GetDepth(), nil),
	})
}

// OwnSession returns the full key of a session, which must be the agent's.
func OwnSession(agent *config.Agent, keyOrName string) (string, error) {
	key, owner, err := route.SessionKey(agent.ID, keyOrName)
	if err == nil && owner != agent.ID {
		return "", refusal.New(refusal.Invalid, "the session belongs to agent %s, not to %s", owner, agent.ID)
	}
	return key, err
}

// Job plans a job's run for one due time.
func Job(cfg *config.Config, rec *storev1.JobRecord, due time.Time, replyTo *storev1.Address) (*busv1.Submit, error) {
	job := rec.GetJob()
	agent, err := validate.Agent(cfg, job.GetAgentId(), cfg.DefaultAgent)
	if err != nil {
		return nil, err
	}
	payload := jobMessage
	if job.GetWorkflow() != nil {
		payload = jobWorkflow
	}
	submit, err := payload(cfg, agent, job, due)
	if err != nil {
		return nil, err
	}
	run, spec := submit.GetRun(), submit.GetSpec()
	run.Label = cmp.Or(job.GetName(), job.GetId())
	// A run holds its session while it queues, so one that shares a session must not wait behind other jobs.
	if job.GetSessionKey() == "" {
		run.Lane = broodv1.Lane_LANE_CRON
	}
	if job.GetSessionKey() == "" && job.GetWorkflow() == nil {
		submit.SessionLinks = &storev1.SessionLinks{JobId: job.GetId()}
	}
	spec.Scheduled, spec.ReplyTo, spec.Chat = &storev1.Scheduled{}, replyTo, replyTo.GetChat()
	spec.TimeoutSeconds = cmp.Or(job.GetTimeoutSeconds(), spec.GetTimeoutSeconds())
	spec.Rights = rights.Narrow(rec.GetRights(), spec.GetRights())
	if len(job.GetTools()) > 0 {
		spec.Rights.Tools = append(spec.Rights.Tools, &storev1.ToolList{Allow: job.GetTools()})
	}
	return submit, nil
}

func jobMessage(cfg *config.Config, agent *config.Agent, job *broodv1.Job, due time.Time) (*busv1.Submit, error) {
	key, err := OwnSession(agent, cmp.Or(job.GetSessionKey(), fmt.Sprintf("cron:%s:run:%d", job.GetId(), due.UnixMilli())))
	if err := cmp.Or(err, validate.Text("message", job.GetMessage())); err != nil {
		return nil, err
	}
	submit, err := Root(cfg, Message{Agent: agent, SessionKey: key, Text: job.GetMessage(), Model: job.GetModel(), Thinking: job.GetThinking()})
	if err != nil {
		return nil, err
	}
	text := fmt.Sprintf(fromJob, cmp.Or(job.GetName(), job.GetId()), due.In(agent.Zone()).Format("Monday 2006-01-02 15:04 MST"), job.GetMessage())
	submit.Input, submit.Spec.TimeoutSeconds = []*broodv1.Message{record.NewMessage(record.User, text)}, seconds(jobTimeout)
	return submit, nil
}

func jobWorkflow(cfg *config.Config, agent *config.Agent, job *broodv1.Job, _ time.Time) (*busv1.Submit, error) {
	if job.GetMessage()+job.GetSessionKey()+job.GetModel()+job.GetThinking() != "" {
		return nil, refusal.New(refusal.Invalid, "a job with a workflow takes no message, session, model or thinking")
	}
	flow, err := LoadWorkflow(job.GetWorkflow())
	if err != nil {
		return nil, err
	}
	return Workflow(cfg, agent, flow, job.GetWorkflow().GetArgs(), nil, trace.SpanContext{})
}
