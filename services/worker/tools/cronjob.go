package tools

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/job"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/submit"
)

// jobParams are the fields of a job.Written. Those that are not offered are for instructions written for OpenClaw.
var jobParams = params{
	{name: "name", kind: aString, about: "A short name"},
	{name: "schedule", kind: anObject, about: "One of at, everyMs and expr", fields: params{
		{name: "at", kind: aString, about: "Once, at a time such as 2030-01-31T09:00"},
		{name: "everyMs", kind: anInteger, about: "An interval, of 5 minutes or more"},
		{name: "expr", kind: aString, about: "A cron expression", aliases: []string{"cron"}},
		{
			name: "tz", kind: aString, about: "IANA zone of at or expr; the user's by default",
			aliases: []string{"timezone"},
		},
		{name: "kind", kind: aString},
		{name: "atMs", kind: aString},
		{name: "anchorMs", kind: aNumber},
		ignored("staggerMs"),
	}},
	{name: "payload", kind: anObject, about: "What to do then", fields: params{
		{name: "message", kind: aString, about: "The task that you will be given", aliases: []string{"text"}},
		{name: "kind", kind: aString},
		{name: "model", kind: aString},
		{name: "thinking", kind: aString},
		{name: "timeoutSeconds", kind: aNumber},
		{name: "toolsAllow", kind: aList},
		{name: "deliver", kind: aBoolean},
		{name: "channel", kind: aString},
		{name: "to", kind: aString},
		ignored("lightContext"),
	}},
	{
		name: "sessionTarget", kind: aString, enum: []string{"isolated", "current"},
		about: "isolated (default in a chat) knows only the message; current goes on in this conversation",
	},
	{name: "enabled", kind: aBoolean, about: "false pauses it"},
	{name: "delivery", kind: anObject, fields: params{
		{name: "mode", kind: aString},
		{name: "channel", kind: aString},
		{name: "to", kind: aString},
		{name: "accountId", kind: aString},
		{name: "threadId", kind: aString},
		ignored("bestEffort"),
	}},
	{name: "deleteAfterRun", kind: aBoolean},
	{name: "agentId", kind: aString},
	{name: "sessionKey", kind: aString},
	ignored("wakeMode"), ignored("description"),
}

// newJob makes a job that can do nothing, and reach nobody, that the calling run cannot.
func (e *Env) newJob(j *broodv1.Job, written *job.Written, maker *job.Maker) (*storev1.JobRecord, error) {
	if written == nil {
		return nil, errors.New("give the job, with its schedule and payload")
	}
	if schedule := written.Schedule; schedule != nil && schedule.Expr == "" && schedule.TZ == "" {
		schedule.TZ = e.Agent.Zone().String() // a model writes a time as the user said it
	}
	if payload := written.Payload; payload != nil && payload.To != "" {
		payload.Deliver = true
	}
	if err := written.Apply(j); err != nil {
		return nil, err
	}
	switch {
	case j.GetWebhook() != nil:
		return nil, errors.New("only the operator can give a job a webhook")
	case written.AgentID != "" && config.NormalizeID(written.AgentID) != e.Agent.ID:
		return nil, errors.New("a job that you make runs as you; leave out agentId")
	case !e.isThisSession(written.SessionKey) || !e.isThisSession(j.GetSessionKey()):
		return nil, errors.New(`a job cannot run in another session; set sessionTarget to "isolated" or "current"`)
	case !e.isJobChat(j.GetChat()):
		return nil, errors.New("a job answers in the conversation that it was made in; it cannot be sent elsewhere")
	}
	if j.GetSessionKey() != "" || strings.EqualFold(written.SessionTarget, "current") {
		j.SessionKey = e.Session.GetKey()
	}
	e.routeReply(j, strings.EqualFold(written.SessionTarget, "isolated"))
	return job.New(e.Config, j, maker, time.Now())
}

// thisConversation is the target of a job for which the model names none.
func thisConversation() *broodv1.ChatTarget { return &broodv1.ChatTarget{Channel: job.Last} }

// movedHere returns a stored job as the base of an update, after which it belongs to the updating conversation.
func movedHere(rec *storev1.JobRecord) *broodv1.Job {
	j := rec.GetJob()
	if j.GetSessionKey() == "" {
		return j
	}
	j.SessionKey = "current"
	if j.GetChat() == nil && rec.GetChat() == nil { // it answered in its session
		j.Chat = thisConversation()
	}
	return j
}

// routeReply settles where a job's reply goes, unless that is to be nowhere. Outside a chat the job runs in its
// maker's session, so that the reply is there. Only the operator can have it sent to the owner, by asking for that.
func (e *Env) routeReply(j *broodv1.Job, mustBeIsolated bool) {
	if j.GetChat() == nil {
		return
	}
	inChat := e.Record.GetSpec().GetChat() != nil
	toOwner := j.GetChat().GetChannel() != job.Last && e.ownerChat() != nil
	if inChat || toOwner {
		j.Chat = &broodv1.ChatTarget{Channel: job.Owner} // the maker's chat comes first
		return
	}
	j.Chat = nil
	if !mustBeIsolated {
		j.SessionKey = e.Session.GetKey()
	}
}

// ownerChat is nil for a run that is not the operator's.
func (e *Env) ownerChat() *storev1.ChatAddress {
	if !rights.IsOperator(e.Rights()) {
		return nil
	}
	return e.Config.OwnerChat()
}

// isThisSession takes "main" for the conversation at hand, which is what a model means by it.
func (e *Env) isThisSession(name string) bool {
	key, _ := submit.OwnSession(e.Agent, name)
	return name == "" || name == "main" || name == "current" || key == e.Session.GetKey()
}

// isJobChat reports whether a target names no chat but the one that a job from this run answers in.
func (e *Env) isJobChat(target *broodv1.ChatTarget) bool {
	chat := cmp.Or(e.Record.GetSpec().GetChat(), e.ownerChat())
	channel := target.GetChannel()
	if channel != job.Owner && channel != job.Last && !agrees(channel, chat.GetChannel()) {
		return false
	}
	if id := target.GetAccountId(); id != "" && config.NormalizeAccount(id) != chat.GetAccountId() {
		return false
	}
	if target.GetTo() == "" {
		return agrees(target.GetThreadId(), chat.GetThreadId())
	}
	account := e.Config.Account(chat.GetChannel(), chat.GetAccountId())
	if account == nil {
		return false
	}
	asked := account.Target(target.GetTo())
	// On some platforms a direct chat has an id of its own, beside the person's.
	peer := e.Record.GetSpec().GetRights().GetOrigin().GetPeer()
	isPerson := peer.GetKind() == string(config.PeerDirect) && proto.Equal(asked, account.DirectChat(peer.GetId()))
	return (isPerson || asked.GetPeerId() == chat.GetPeerId()) &&
		agrees(cmp.Or(target.GetThreadId(), asked.GetThreadId()), chat.GetThreadId())
}
