package api

import (
	"cmp"
	"context"
	"strings"

	"google.golang.org/protobuf/proto"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/route"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/services/router/auth"
)

// A startRequest is the request of any call that starts a run.
type startRequest interface {
	proto.Message
	GetIdempotencyKey() string
	GetWebhook() *broodv1.Webhook
	GetWait() bool
}

// start submits the run that a request asks for.
func (s *Server) start(
	ctx context.Context, req startRequest, submission *busv1.Submit, attachments ...*broodv1.Attachment,
) (*broodv1.Run, error) {
	key, err := keyFor(submission.GetSpec().GetRights(), req.GetIdempotencyKey(), req)
	if err != nil {
		return nil, err
	}
	submission.Spec.ReplyTo, err = storedWebhook(ctx, s.Vault, req.GetWebhook())
	if err != nil {
		return nil, err
	}
	if err := s.Files.Attach(ctx, key.Name, submission, attachments); err != nil {
		return nil, err
	}
	return s.Trees.Start(ctx, key, submission, req.GetWait())
}

// Send implements BroodService.
func (s *Server) Send(ctx context.Context, req *broodv1.SendRequest) (*broodv1.SendResponse, error) {
	cfg := s.Config.Current()
	origin := req.GetOrigin()
	if proto.Size(origin) == 0 {
		origin = nil
	}
	agent, sessionKey, err := DestinationFor(auth.From(ctx), cfg, req.GetAgentId(), req.GetSessionKey(), origin)
	if err != nil {
		return nil, err
	}
	held, err := s.senderRights(ctx, cfg, req.GetUser(), origin)
	if err != nil {
		return nil, err
	}
	message := submit.Message{
		Rights:     held,
		Agent:      agent,
		SessionKey: sessionKey,
		Text:       req.GetText(),
		HasFiles:   len(req.GetAttachments()) > 0,
		Label:      req.GetLabel(),
		Origin:     origin,
		Budget:     req.GetBudget(),
		Caller:     callerSpan(ctx),
		Model:      req.GetModel(),
		Metadata:   req.GetMetadata(),
		Priority:   req.GetPriority(),
	}
	message.OutputSchema, err = submit.OutputSchema(req)
	if err != nil {
		return nil, err
	}
	if req.GetAskUser() {
		message.Asking = storev1.Asking_ASKING_THROUGH_API
	}
	if req.GetBudget().GetMaxCostUsd() > 0 { // a dollar limit needs the price of the session's own model
		message.Session, err = s.Trees.Session(ctx, message.SessionName())
		if err != nil {
			return nil, err
		}
	}
	submission, err := submit.Root(cfg, message)
	if err != nil {
		return nil, err
	}
	if err := s.Trees.OfferTools(ctx, submission, callerTools(req.GetTools())); err != nil {
		return nil, err
	}
	run, err := s.start(ctx, req, submission, req.GetAttachments()...)
	return &broodv1.SendResponse{Run: run}, err
}

// senderRights takes the user that a request names, or else the one that its origin stands for.
func (s *Server) senderRights(
	ctx context.Context, cfg *config.Config, user string, origin *broodv1.Origin,
) (*storev1.Rights, error) {
	caller := auth.From(ctx)
	if origin == nil || user != "" {
		return caller.RightsFor(ctx, s.Trees.DB, user)
	}
	held, err := s.Trees.RightsOfChat(ctx, cfg, origin)
	if err != nil {
		return nil, err
	}
	return caller.Limit(held), nil
}

// DestinationFor is Destination within what a caller's key allows.
func DestinationFor(
	caller *auth.Caller, cfg *config.Config, agentID, session string, origin *broodv1.Origin,
) (*config.Agent, string, error) {
	if caller.IsAdmin() {
		return Destination(cfg, agentID, session, origin)
	}
	if origin != nil {
		return nil, "", caller.RequireAdmin("an origin")
	}
	_, err := caller.Agent(cfg, agentID)
	if err != nil {
		return nil, "", err
	}
	key, owner, err := route.SessionKey(cmp.Or(strings.TrimSpace(agentID), caller.DefaultAgentID(cfg)), session)
	if err != nil {
		return nil, "", err
	}
	_, err = caller.Agent(cfg, owner)
	if err != nil {
		return nil, "", err
	}
	return Destination(cfg, agentID, key, nil)
}

// Destination finds a message's agent and session. What the caller names beats what bindings say.
func Destination(cfg *config.Config, agentID, session string, origin *broodv1.Origin) (*config.Agent, string, error) {
	named, err := validate.Agent(cfg, agentID, nil)
	if err != nil {
		return nil, "", err
	}
	agent := cmp.Or(named, cfg.DefaultAgent)
	if origin != nil {
		bound, err := route.Resolve(cfg, origin)
		if err != nil {
			return nil, "", err
		}
		agent = cmp.Or(named, bound.Agent)
		if session == "" {
			key, err := route.KeyFor(cfg, agent, origin)
			return agent, key, err
		}
	}
	key, owner, err := route.SessionKey(agent.ID, session)
	if err != nil {
		return nil, "", err
	}
	if named != nil && owner != named.ID {
		return nil, "", refusal.New(refusal.Invalid,
			"sessionKey belongs to agent %s, but agentId is %s", owner, named.ID)
	}
	agent, err = validate.Agent(cfg, owner, nil)
	return agent, key, err
}

// Spawn implements BroodService.
func (s *Server) Spawn(ctx context.Context, req *broodv1.SpawnRequest) (*broodv1.SpawnResponse, error) {
	cfg := s.Config.Current()
	allowed, err := spawnWithinKey(auth.From(ctx), cfg, req)
	if err != nil {
		return nil, err
	}
	maker, err := s.spawner(ctx, req)
	if err != nil {
		return nil, err
	}
	submission, err := submit.Spawn(cfg, maker, allowed, callerSpan(ctx))
	if err != nil {
		return nil, err
	}
	if err := auth.From(ctx).CheckStart(submission); err != nil {
		return nil, err
	}
	if err := folder.EnsureCopy(ctx, s.Copies, submission.GetSpec()); err != nil {
		return nil, err
	}
	run, err := s.start(ctx, req, submission, req.GetAttachments()...)
	if submission.GetRun().GetHasOwnCopy() && (err == nil || refusal.Reason(err) != 0) {
		s.removeCopyIfUnused(ctx, submission)
	}
	return &broodv1.SpawnResponse{Run: run}, err
}

// removeCopyIfUnused removes the copy of a spawn that was refused, or that repeated an earlier one.
func (s *Server) removeCopyIfUnused(ctx context.Context, submission *busv1.Submit) {
	if _, err := s.Trees.DB.Run(ctx, submission.GetRun().GetId()); refusal.Reason(err) == refusal.NotFound {
		id, _ := folder.CopyOf(submission.GetSpec())
		_ = s.Copies.Delete(ctx, id) // what is left, the workers remove
	}
}

// spawnWithinKey refuses what a caller's key does not allow, and fills in the key's default agent.
func spawnWithinKey(caller *auth.Caller, cfg *config.Config, req *broodv1.SpawnRequest) (*broodv1.SpawnRequest, error) {
	if caller.IsAdmin() {
		return req, nil
	}
	if strings.EqualFold(strings.TrimSpace(req.GetRuntime()), "acp") {
		return nil, caller.RequireAdmin("an outside agent")
	}
	named, err := caller.Agent(cfg, req.GetAgentId())
	if err != nil || named != nil || req.GetParentRunId() != "" {
		return req, err
	}
	withAgent := proto.CloneOf(req)
	withAgent.AgentId = caller.DefaultAgentID(cfg)
	_, err = caller.Agent(cfg, withAgent.GetAgentId())
	return withAgent, err
}

// spawner says on whose behalf a sub-agent starts. Below a run it is that run's user, within the caller's limits.
func (s *Server) spawner(ctx context.Context, req *broodv1.SpawnRequest) (submit.Maker, error) {
	caller := auth.From(ctx)
	if req.GetParentRunId() == "" {
		held, err := caller.RightsFor(ctx, s.Trees.DB, req.GetUser())
		return submit.Maker{Caller: held}, err
	}
	ctx, err := auth.Narrow(ctx, s.Trees.DB, "", req.GetUser())
	if err != nil {
		return submit.Maker{}, err
	}
	parent, err := s.Trees.DB.Run(ctx, req.GetParentRunId())
	if err != nil {
		return submit.Maker{}, err
	}
	session, err := s.Trees.DB.Session(ctx, record.SessionOf(parent))
	held := caller.Limit(rights.UserOnly(parent.GetSpec().GetRights()))
	return submit.Maker{Caller: held, Record: parent, Session: session.GetSession()}, err
}
