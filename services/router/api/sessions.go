package api

import (
	"context"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/uid"
)

// ResetSession implements BroodService.
func (s *Server) ResetSession(
	ctx context.Context, req *broodv1.ResetSessionRequest,
) (*broodv1.ResetSessionResponse, error) {
	session, err := s.patchSession(ctx, req, &busv1.Patch{Fresh: true})
	return &broodv1.ResetSessionResponse{Session: session}, err
}

// DeleteSession implements BroodService.
func (s *Server) DeleteSession(
	ctx context.Context, req *broodv1.DeleteSessionRequest,
) (*broodv1.DeleteSessionResponse, error) {
	session, err := s.patchSession(ctx, req, &busv1.Patch{Delete: true})
	return &broodv1.DeleteSessionResponse{Session: session}, err
}

type sessionName interface {
	GetAgentId() string
	GetSessionKey() string
}

func (s *Server) patchSession(ctx context.Context, name sessionName, patch *busv1.Patch) (*broodv1.Session, error) {
	if name.GetSessionKey() == "" {
		return nil, refusal.New(refusal.Invalid, "sessionKey is required")
	}
	stored, err := s.namedSession(ctx, name)
	if err != nil {
		return nil, err
	}
	patch.SessionKey = stored.GetSession().GetKey()
	patch.AgentId = stored.GetSession().GetAgentId()
	patch.Rights = stored.GetRights()
	patch.SessionId = uid.New()
	_, err = s.Trees.Do(ctx, &busv1.Command{Key: uid.New(), Kind: &busv1.Command_Patch{Patch: patch}})
	return stored.GetSession(), err
}

func (s *Server) namedSession(ctx context.Context, name sessionName) (*storev1.SessionRecord, error) {
	key, err := s.fullSessionKey(name)
	if err != nil {
		return nil, err
	}
	return s.Trees.DB.SessionOfAnyUser(ctx, record.SessionNamed(rights.Operator(), key), "")
}

func (s *Server) fullSessionKey(name sessionName) (string, error) {
	_, key, err := Destination(s.Config.Current(), name.GetAgentId(), name.GetSessionKey(), nil)
	if refusal.Reason(err) == refusal.NotFound && key != "" {
		return key, nil // an agent that has left the config still has its sessions
	}
	return key, err
}
