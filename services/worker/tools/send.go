package tools

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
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

var sessionsSend = &Tool{
	Name: string(policy.SessionsSend),
	Description: "Send a message to another session, such as a follow-up to a sub-agent, and wait for its reply. " +
		"A reply that comes after the wait arrives as a result.",
	params: params{
		{name: "message", kind: aString, required: true, about: "The text"},
		{name: "sessionKey", kind: aString, about: sessionKeyAbout, aliases: []string{"runId"}},
		{name: "label", kind: aString, about: "A sub-agent's label, in place of sessionKey"},
		{name: "agentId", kind: aString, needs: otherSessions, about: "Alone, it names that agent's main session"},
		{name: "timeoutSeconds", kind: anInteger, about: "The wait: 30 by default, 0 for none"},
		only("mode", "followup"),
	},
	Available: func(env *Env) bool {
		return env.seesAgent(env.Agent.ID) || env.canSpawn() && env.visibility() == config.VisibleTree
	},
	Prepare: typed(prepareSend),
}

type sendArgs struct {
	Message, SessionKey, Label, AgentID string
	TimeoutSeconds                      *float64
}

func prepareSend(ctx context.Context, env *Env, args sendArgs) (*Call, error) {
	submission, err := env.sendSubmit(ctx, args)
	if refusal.Reason(err) != 0 {
		return refused(err)
	} else if err != nil {
		return nil, err
	}
	send, wait := &busv1.Send{Submit: submission}, defaultSendWait
	if seconds := args.TimeoutSeconds; seconds != nil {
		wait = min(time.Duration(whole(*seconds))*time.Second, maxSendWait)
	}
	if wait > 0 {
		send.Wait = durationpb.New(wait)
	}
	return &Call{Action: &busv1.Action{Kind: &busv1.Action_Send{Send: send}}}, nil
}

func (e *Env) sendSubmit(ctx context.Context, args sendArgs) (*busv1.Submit, error) {
	to, err := e.receiver(ctx, args)
	if err != nil {
		return nil, err
	}
	letter := submit.Letter{From: e.Record, Sandboxed: e.Sandboxed, To: to.GetSession(), Text: args.Message}
	earlier := to.GetId() // a child's session has the id of its first run
	if letter.To.GetDepth() == 0 {
		run, err := e.latestRun(ctx, store.RunFilter{SessionKey: letter.To.GetKey(), Roots: true})
		if err != nil {
			return nil, err
		}
		earlier = run.GetId()
	}
	if earlier != "" {
		if letter.Earlier, err = e.DB.Run(ctx, earlier); err != nil {
			return nil, e.storeError(err)
		}
	}
	// The run that sent a message is the parent of the run that got it.
	for rec, other := e.Record, letter.To.GetKey(); rec.GetSpec().GetSenderSessionKey() == other; letter.Returns++ {
		other = rec.GetRun().GetSessionKey()
		if rec, err = e.DB.Run(ctx, rec.GetRun().GetParentRunId()); err != nil {
			return nil, e.storeError(err)
		}
	}
	return submit.Send(e.Config, letter)
}

func (e *Env) receiver(ctx context.Context, args sendArgs) (*storev1.SessionRecord, error) {
	key, label, agentID := strings.TrimSpace(args.SessionKey), strings.TrimSpace(args.Label), strings.TrimSpace(args.AgentID)
	switch {
	case key == "" && label == "" && agentID == "":
		return nil, refusal.New(refusal.Invalid, "name a sessionKey, a label or an agentId")
	case key == "" && label != "":
		all, err := e.sessions(ctx)
		if err != nil {
			return nil, err
		}
		if all = slices.DeleteFunc(all, sessionFilter{AgentID: agentID, Label: label}.excludes); len(all) != 1 {
			return nil, refusal.New(refusal.NotFound, "%d visible sessions have the label %.100q; name one by its sessionKey", len(all), label)
		}
		key = all[0].GetKey()
	}
	return e.session(ctx, config.NormalizeID(cmp.Or(agentID, e.Agent.ID)), key)
}
