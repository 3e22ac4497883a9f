package job

import (
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/internal/validate"
)

// editable has, for each field that an edit can name, the function that copies it.
var editable = map[string]func(to, from *broodv1.Job){
	"name":           func(to, from *broodv1.Job) { to.Name = from.GetName() },
	"agentId":        func(to, from *broodv1.Job) { to.AgentId = from.GetAgentId() },
	"schedule":       func(to, from *broodv1.Job) { to.Schedule = proto.CloneOf(from.GetSchedule()) },
	"message":        func(to, from *broodv1.Job) { to.Message = from.GetMessage() },
	"sessionKey":     func(to, from *broodv1.Job) { to.SessionKey = from.GetSessionKey() },
	"model":          func(to, from *broodv1.Job) { to.Model = from.GetModel() },
	"thinking":       func(to, from *broodv1.Job) { to.Thinking = from.GetThinking() },
	"timeoutSeconds": func(to, from *broodv1.Job) { to.TimeoutSeconds = from.GetTimeoutSeconds() },
	"tools":          func(to, from *broodv1.Job) { to.Tools = from.GetTools() },
	"keep":           func(to, from *broodv1.Job) { to.Keep = from.GetKeep() },
	"chat":           func(to, from *broodv1.Job) { to.Chat = from.GetChat() },
	"failureAlert":   func(to, from *broodv1.Job) { to.FailureAlert = from.GetFailureAlert() },
	"webhook":        func(to, from *broodv1.Job) { to.Webhook = proto.CloneOf(from.GetWebhook()) },
	"webhook.url": func(to, from *broodv1.Job) {
		to.Webhook = &broodv1.Webhook{Url: from.GetWebhook().GetUrl(), Secret: to.GetWebhook().GetSecret()}
	},
}

// An Edit gives some fields of a job new values.
type Edit struct {
	Values *broodv1.Job
	Fields []string
}

// Check refuses an edit that names a field that cannot be changed, or has a value that it does not name.
func (e Edit) Check() error {
	if len(e.Fields) == 0 {
		return refusal.New(refusal.Invalid, "fields must name what to change")
	}
	named := &broodv1.Job{}
	for _, field := range e.Fields {
		copyField := editable[field]
		if copyField == nil {
			choices := strings.Join(slices.Sorted(maps.Keys(editable)), ", ")
			return refusal.New(refusal.Invalid, "fields has %.64q, and can have only %s", field, choices)
		}
		copyField(named, e.Values)
	}
	if slices.Contains(e.Fields, "webhook.url") && e.Values.GetWebhook().GetUrl() == "" {
		return refusal.New(refusal.Invalid, "job.webhook.url is missing; name the field webhook to remove it")
	}
	if e.Values != nil && !proto.Equal(named, e.Values) {
		return refusal.New(refusal.Invalid, "job has a value that fields does not name")
	}
	return nil
}

// Apply changes a stored job by an edit that has passed Check, and checks the result as New would.
// The job stays due when it was, unless its schedule is named.
func (e Edit) Apply(cfg *config.Config, rec *storev1.JobRecord, now time.Time) error {
	job := rec.GetJob()
	for _, field := range e.Fields {
		editable[field](job, e.Values)
	}
	if proto.Size(job) > maxJobBytes {
		return refusal.New(refusal.Invalid, "the job would be larger than 2 MiB")
	}
	agent, err := validate.Agent(cfg, job.GetAgentId(), cfg.DefaultAgent)
	if err != nil {
		return err
	}
	job.AgentId = agent.ID
	if err := check(job); err != nil {
		return err
	}
	if slices.Contains(e.Fields, "schedule") {
		was := proto.CloneOf(job.GetStatus())
		if err := startSchedule(job, agent, now); err != nil {
			return err
		}
		keepRequestedRun(job.GetStatus(), was)
	}
	_, err = submit.Job(cfg, rec, now, nil)
	return err
}
