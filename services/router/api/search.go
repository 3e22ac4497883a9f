package api

import (
	"cmp"
	"context"
	"math"

	"google.golang.org/protobuf/types/known/timestamppb"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/search"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/services/router/auth"
)

// ListRuns implements BroodService.
func (s *Server) ListRuns(ctx context.Context, req *broodv1.ListRunsRequest) (*broodv1.ListRunsResponse, error) {
	wanted, err := searchOf(req)
	if err != nil {
		return nil, err
	}
	if req.GetOneSession() {
		session, err := s.namedSession(ctx, req)
		if err != nil {
			return nil, err
		}
		wanted.SessionKey = session.GetSession().GetKey()
		wanted.UserID = session.GetRights().GetUserId()
		wanted.SessionID = session.GetId()
	}
	ctx, err = auth.Narrow(ctx, s.Trees.DB, req.GetProject(), req.GetUser())
	if err != nil {
		return nil, err
	}
	return s.Trees.DB.Search(ctx, wanted, PageOf(req))
}

func searchOf(req *broodv1.ListRunsRequest) (wanted store.RunSearch, err error) {
	wanted = store.RunSearch{
		RunFilter: store.RunFilter{
			AgentID: req.GetAgentId(), SessionKey: req.GetSessionKey(), State: req.GetState(),
			Live: req.GetLive(), Roots: req.GetRoots(),
		},
		Metadata: req.GetMetadata(), MinCostUSD: req.GetMinCostUsd(),
	}
	if cost := req.GetMinCostUsd(); cost < 0 || math.IsNaN(cost) {
		return wanted, refusal.New(refusal.Invalid, "minCostUsd must be a number, and not negative")
	}
	wanted.Since, err = firstIDAt("since", req.GetSince())
	if err != nil {
		return wanted, err
	}
	wanted.Until, err = firstIDAt("until", req.GetUntil())
	if err != nil {
		return wanted, err
	}
	wanted.Query, err = search.Parse(req.GetQuery())
	return wanted, cmp.Or(err, validate.Metadata(req.GetMetadata()))
}

// firstIDAt goes by the time in a run's id, which is to the millisecond.
func firstIDAt(field string, at *timestamppb.Timestamp) (string, error) {
	switch {
	case at == nil:
		return "", nil
	case !at.IsValid():
		return "", refusal.New(refusal.Invalid, "%s is not a valid time", field)
	default:
		return store.FirstID(at.AsTime()), nil
	}
}
