package api

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/route"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/services/router/trees"
)

// A startRequest is the request of any call that starts a run.
type startRequest interface {
	proto.Message
	GetIdempotencyKey() string
	GetWebhook() *broodv1.Webhook
}

func readStartRequest(req startRequest) (key trees.Key, replyTo *storev1.Address, err error) {
	key, err = keyFor(req.GetIdempotencyKey(), req)
	if err != nil {
		return key, nil, err
	}
	replyTo, err = validate.Webhook(req.GetWebhook())
	return key, replyTo, err
}

// Send implements BroodService.
func (s *Server) Send(ctx context.Context, req *broodv1.SendRequest) (*broodv1.SendResponse, error) {
	cfg := s.Config.Current()
	origin := req.GetOrigin()
	if proto.Size(origin) == 0 {
		origin = nil
	}
	key, replyTo, err := readStartRequest(req)
	if err != nil {
		return nil, err
	}
	agent, sessionKey, err := Destination(cfg, req.GetAgentId(), req.GetSessionKey(), origin)
	if err != nil {
		return nil, err
	}
	held, err := s.Trees.RightsOfChat(ctx, cfg, origin)
	if err != nil {
		return nil, err
	}
	message := submit.Message{
		Rights:     held,
		Agent:      agent,
		SessionKey: sessionKey,
		Text:       req.GetText(),
		Label:      req.GetLabel(),
		Origin:     origin,
		ReplyTo:    replyTo,
		Budget:     req.GetBudget(),
		Caller:     callerSpan(ctx),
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
	run, err := s.Trees.Start(ctx, key, submission, req.GetWait())
	return &broodv1.SendResponse{Run: run}, err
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
	key, replyTo, err := readStartRequest(req)
	if err != nil {
		return nil, err
	}
	parent, err := s.parent(ctx, req.GetParentRunId())
	if err != nil {
		return nil, err
	}
	submission, err := submit.Spawn(s.Config.Current(), parent, req, callerSpan(ctx))
	if err != nil {
		return nil, err
	}
	submission.Spec.ReplyTo = replyTo
	run, err := s.Trees.Start(ctx, key, submission, req.GetWait())
	return &broodv1.SpawnResponse{Run: run}, err
}

func (s *Server) parent(ctx context.Context, id string) (submit.Maker, error) {
	if id == "" {
		return submit.Maker{Caller: rights.Operator()}, nil
	}
	rec, err := s.Trees.DB.Run(ctx, id)
	if err != nil {
		return submit.Maker{}, err
	}
	session, err := s.Trees.DB.Session(ctx, record.SessionOf(rec))
	return submit.Maker{Record: rec, Session: session.GetSession()}, err
}
