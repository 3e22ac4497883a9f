package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/submit"
)

const (
	defaultSendWait = 30 * time.Second
	maxSendWait     = time.Hour
)

var _ = register(&Tool{
	Name: string(policy.SessionsSend),
	Description: "Send a message to another session, such as a follow-up to a sub-agent, and wait for its reply. " +
		"A reply that comes after the wait arrives as a result.",
	params: params{
		{name: "message", kind: aString, required: true, about: "The text"},
		{name: "sessionKey", kind: aString, about: sessionKeyAbout, aliases: []string{"runId"}},
		{name: "label", kind: aString, about: "A sub-agent's label, in place of sessionKey"},
		{name: "agentId", kind: aString, needs: otherSessions, about: "Alone, it names that agent's main session"},
		{name: "timeoutSeconds", kind: anInteger, about: "The wait: 30 by default, 0 for none"},
		{name: "exchange", kind: aBoolean, needs: otherSessions, about: "Go on answering in turn, until REPLY_SKIP"},
		only("mode", "followup"),
	},
	Available: func(env *Env) bool {
		return env.seesAgent(env.Agent.ID) || env.canSpawn() && env.visibility() == config.VisibleTree
	},
	Prepare: typed(prepareSend),
})

type sendArgs struct {
	Message, SessionKey, Label, AgentID string
	TimeoutSeconds                      *float64
	Exchange                            bool
}

// AsksForExchange reports whether a call sends a message whose reply the sender wants to answer.
func AsksForExchange(call *broodv1.ToolCall) bool {
	if call.GetName() != string(policy.SessionsSend) {
		return false
	}
	var args sendArgs
	arguments, err := builtins[policy.SessionsSend].params.normalise(call.GetArguments(), otherSessions)
	return err == nil && json.Unmarshal([]byte(arguments), &args) == nil && args.Exchange
}

// ExchangeCall returns the call that gives a session the next answer of an exchange. It has no id.
func ExchangeCall(sessionKey, text string) *broodv1.ToolCall {
	arguments, _ := json.Marshal(struct { // strings cannot fail to encode
		SessionKey string `json:"sessionKey"`
		Message    string `json:"message"`
		Exchange   bool   `json:"exchange"`
	}{sessionKey, text, true})
	return &broodv1.ToolCall{Name: string(policy.SessionsSend), Arguments: string(arguments)}
}

func prepareSend(ctx context.Context, env *Env, args sendArgs) (*Call, error) {
	submission, err := env.peerRun(ctx, args)
	if refusal.Reason(err) != 0 {
		return refused(err)
	}
	if err != nil {
		return nil, err
	}
	wait := defaultSendWait
	if args.Exchange {
		wait = maxSendWait
	}
	if seconds := args.TimeoutSeconds; seconds != nil {
		wait = min(time.Duration(toInt32(*seconds))*time.Second, maxSendWait)
	}
	if args.Exchange && wait <= 0 {
		return nil, errors.New("an exchange waits for each reply, so timeoutSeconds cannot be 0")
	}
	return sendCall(submission, wait), nil
}

// sendCall has the scheduler start a run below the caller, which waits for its reply for up to this long.
func sendCall(submission *busv1.Submit, wait time.Duration) *Call {
	send := &busv1.Send{Submit: submission}
	if wait > 0 {
		send.Wait = durationpb.New(wait)
	}
	return &Call{Action: &busv1.Action{Kind: &busv1.Action_Send{Send: send}}}
}

// peerRun makes the run that answers the message.
func (e *Env) peerRun(ctx context.Context, args sendArgs) (*busv1.Submit, error) {
	to, err := e.receiver(ctx, args)
	if err != nil {
		return nil, err
	}
	message := submit.PeerMessage{From: e.Maker(), To: to.GetSession(), Text: args.Message, InExchange: args.Exchange}
	message.Earlier, err = e.limitingRun(ctx, to)
	if err != nil {
		return nil, err
	}
	message.Returns, err = e.countReturns(ctx, to.GetSession().GetKey())
	if err != nil {
		return nil, err
	}
	return submit.Send(e.Config, message)
}

// limitingRun returns the run that set a session's limits: a child's first, else the latest root, or nil.
func (e *Env) limitingRun(ctx context.Context, session *storev1.SessionRecord) (*storev1.RunRecord, error) {
	id := session.GetId() // a child's session has the id of its first run
	if session.GetSession().GetDepth() == 0 {
		roots := store.RunsIn(e.sessionNamed(session.GetSession().GetKey()))
		roots.Roots = true
		latest, err := e.latestRun(ctx, roots)
		if err != nil || latest == nil {
			return nil, err
		}
		id = latest.GetId()
	}
	rec, err := e.DB.Run(ctx, id)
	if err != nil {
		return nil, e.storeError(err)
	}
	return rec, nil
}

// countReturns says how often in a row the chain of messages will have turned back between this session and
// another. The run that sent a message is the parent of the run that got it.
func (e *Env) countReturns(ctx context.Context, otherKey string) (int, error) {
	returns := 0
	for rec := e.Record; rec.GetSpec().GetSenderSessionKey() == otherKey; returns++ {
		otherKey = rec.GetRun().GetSessionKey()
		sender, err := e.DB.Run(ctx, rec.GetRun().GetParentRunId())
		if err != nil {
			return 0, e.storeError(err)
		}
		rec = sender
	}
	return returns, nil
}

func (e *Env) receiver(ctx context.Context, args sendArgs) (*storev1.SessionRecord, error) {
	key := strings.TrimSpace(args.SessionKey)
	label := strings.TrimSpace(args.Label)
	agentID := strings.TrimSpace(args.AgentID)
	switch {
	case key == "" && label == "" && agentID == "":
		return nil, refusal.New(refusal.Invalid, "name a sessionKey, a label or an agentId")
	case key == "" && label != "":
		visible, err := e.sessions(ctx)
		if err != nil {
			return nil, err
		}
		labelled := slices.DeleteFunc(visible, sessionFilter{AgentID: agentID, Label: label}.excludes)
		if len(labelled) != 1 {
			const format = "%d visible sessions have the label %.100q; name one by its sessionKey"
			return nil, refusal.New(refusal.NotFound, format, len(labelled), label)
		}
		key = labelled[0].GetKey()
	}
	return e.session(ctx, config.NormalizeID(cmp.Or(agentID, e.Agent.ID)), key)
}
