package hooks

import (
	"cmp"
	"context"
	"slices"
	"strings"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/job"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/route"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/internal/validate"
)

// startRun serves /hooks/agent. The answer never holds the run's reply.
func (s *Server) startRun(ctx context.Context, in *call) (answer, error) {
	sessionName := cmp.Or(in.SessionKey, in.cfg.Hooks.DefaultSession, "hook:"+uid.New())
	sessionKey, err := submit.OwnSession(in.agent, sessionName)
	if err != nil {
		return answer{}, err
	}
	err = in.checkRun()
	if err != nil {
		return answer{}, err
	}
	user, err := s.Trees.DB.RightsOf(ctx, route.HookUser(in.cfg))
	if err != nil {
		return answer{}, err
	}
	sender := job.Sender{Rights: user, AgentID: in.agent.ID, Session: sessionKey}
	replyTo, err := job.ReplyTo(ctx, in.cfg, s.Trees.DB, in.chatTarget(), sender)
	if err != nil {
		return answer{}, err
	}
	submission, err := submit.Root(in.cfg, submit.Message{
		Rights:     user,
		Agent:      in.agent,
		SessionKey: sessionKey,
		Text:       in.Message,
		Label:      cmp.Or(in.Name, "hook"),
		ReplyTo:    replyTo,
		Model:      in.Model,
		Thinking:   in.Thinking,
	})
	if err != nil {
		return answer{}, err
	}
	// A caller may shorten the config's timeout, but not lengthen it.
	limit := submission.GetSpec().GetTimeoutSeconds()
	if in.TimeoutSeconds > 0 && (limit == 0 || in.TimeoutSeconds < limit) {
		submission.Spec.TimeoutSeconds = in.TimeoutSeconds
	}
	run, err := s.Trees.Start(ctx, in.key, submission, in.WaitForCompletion)
	out := answer{RunID: run.GetId(), Status: record.Word(run.GetState())}
	if record.Ended(run) && run.GetState() != record.OK {
		out.Error = "the run did not end ok: " + record.Word(run.GetEndReason())
	}
	return out, err
}

// chatTarget is nil if the result is to go to no chat.
func (c *call) chatTarget() *broodv1.ChatTarget {
	if c.Deliver != nil && !*c.Deliver {
		return nil
	}
	return &broodv1.ChatTarget{Channel: c.Channel, To: c.To, AccountId: c.AccountID}
}

func (c *call) checkRun() error {
	err := validate.Text("message", c.Message)
	if err != nil {
		return err
	}
	err = job.CheckChat(c.chatTarget())
	if err != nil {
		return err
	}
	return checkSession(c.cfg.Hooks, c.SessionKey)
}

func checkSession(hooks config.Hooks, asked string) error {
	fits := func(prefix string) bool { return strings.HasPrefix(asked, prefix) }
	switch {
	case asked == "":
	case !hooks.AllowSessionKey:
		return refusal.New(refusal.Invalid, "sessionKey needs hooks.allowRequestSessionKey")
	case hooks.SessionKeyPrefixes != nil && !slices.ContainsFunc(hooks.SessionKeyPrefixes, fits):
		return refusal.New(refusal.Invalid, "sessionKey starts with none of hooks.allowedSessionKeyPrefixes")
	}
	return nil
}
