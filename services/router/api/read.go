package api

import (
	"context"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/services/router/auth"
)

// GetRun implements BroodService.
func (s *Server) GetRun(ctx context.Context, req *broodv1.GetRunRequest) (*broodv1.GetRunResponse, error) {
	run, err := s.Trees.Get(ctx, req.GetId())
	if err == nil && req.GetWait() {
		run, err = s.Trees.Wait(ctx, run)
	}
	return &broodv1.GetRunResponse{Run: run}, err
}

// GetTree implements BroodService.
func (s *Server) GetTree(ctx context.Context, req *broodv1.GetTreeRequest) (*broodv1.GetTreeResponse, error) {
	top, err := s.Trees.Get(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	runs, next, err := s.Trees.DB.Tree(ctx, top, PageOf(req))
	return &broodv1.GetTreeResponse{Runs: runs, NextPageToken: next}, err
}

// Watch implements BroodService.
func (s *Server) Watch(req *broodv1.WatchRequest, stream broodv1.BroodService_WatchServer) error {
	return s.Trees.Watch(stream.Context(), req, stream.Send)
}

// GetHistory implements BroodService.
func (s *Server) GetHistory(ctx context.Context, req *broodv1.GetHistoryRequest) (*broodv1.GetHistoryResponse, error) {
	run, session, err := s.historySubject(ctx, req)
	if err != nil {
		return nil, err
	}
	messages, next, err := s.Trees.DB.History(ctx, session, run, req.GetNewestFirst(), PageOf(req))
	for _, m := range messages {
		record.StripReasoning(m)
	}
	resp := &broodv1.GetHistoryResponse{Messages: messages, NextPageToken: next, Session: shownSession(session)}
	if err == nil && run != nil && req.GetPageToken() == "" {
		err = s.addUnread(ctx, resp, run)
	}
	return resp, err
}

// addUnread adds what users have sent a run that it has not read, as far as an answer has room beside a full page.
func (s *Server) addUnread(ctx context.Context, resp *broodv1.GetHistoryResponse, run *storev1.RunRecord) error {
	const mostBytes = 4<<20 - 64<<10
	unread, err := s.Trees.DB.Unread(ctx, run)
	size := proto.Size(resp)
	for _, m := range unread {
		if m.GetRole() == record.User && size+m.SizeVT() <= mostBytes {
			resp.Unread = append(resp.Unread, m)
			size += m.SizeVT()
		}
	}
	return err
}

// historySubject returns the session whose history is asked for, and the run if only its share is.
func (s *Server) historySubject(
	ctx context.Context, req *broodv1.GetHistoryRequest,
) (run *storev1.RunRecord, session *storev1.SessionRecord, err error) {
	if req.GetRunId() == "" {
		session, err = s.namedSession(ctx, req)
		return nil, session, err
	}
	ctx, err = auth.Narrow(ctx, s.Trees.DB, req.GetProject(), req.GetUser())
	if err != nil {
		return nil, nil, err
	}
	run, err = s.Trees.DB.Run(ctx, req.GetRunId())
	if err != nil {
		return nil, nil, err
	}
	session, err = s.Trees.DB.Session(ctx, record.SessionOf(run))
	return run, session, err
}

// GetLanes implements BroodService.
func (s *Server) GetLanes(ctx context.Context, _ *broodv1.GetLanesRequest) (*broodv1.GetLanesResponse, error) {
	return s.Trees.Load(ctx)
}

// ListAgents implements BroodService.
func (s *Server) ListAgents(ctx context.Context, _ *broodv1.ListAgentsRequest) (*broodv1.ListAgentsResponse, error) {
	cfg := s.Config.Current()
	resp := &broodv1.ListAgentsResponse{}
	caller := auth.From(ctx)
	for _, agent := range caller.Agents(cfg) {
		view := &broodv1.Agent{Id: agent.ID, Name: agent.Name, IsDefault: agent.ID == caller.DefaultAgentID(cfg)}
		if len(agent.Models) > 0 {
			view.Model = agent.Models[0]
		}
		resp.Agents = append(resp.Agents, view)
	}
	return resp, nil
}

// GetUsage implements BroodService.
func (s *Server) GetUsage(ctx context.Context, req *broodv1.GetUsageRequest) (*broodv1.GetUsageResponse, error) {
	since := req.GetSince()
	if since != nil && !since.IsValid() {
		return nil, refusal.New(refusal.Invalid, "since is not a valid time")
	}
	ctx, err := auth.Narrow(ctx, s.Trees.DB, req.GetProject(), req.GetUser())
	if err != nil {
		return nil, err
	}
	return s.Trees.DB.Usage(ctx, req)
}

// ListApprovals implements BroodService.
func (s *Server) ListApprovals(
	ctx context.Context, req *broodv1.ListApprovalsRequest,
) (*broodv1.ListApprovalsResponse, error) {
	runs, next, err := s.Trees.DB.Runs(ctx, store.RunFilter{NeedApproval: true}, PageOf(req))
	return &broodv1.ListApprovalsResponse{Runs: runs, NextPageToken: next}, err
}

// ListDeliveries implements BroodService.
func (s *Server) ListDeliveries(
	ctx context.Context, req *broodv1.ListDeliveriesRequest,
) (*broodv1.ListDeliveriesResponse, error) {
	states := []broodv1.DeliveryState{
		broodv1.DeliveryState_DELIVERY_STATE_PENDING,
		broodv1.DeliveryState_DELIVERY_STATE_EXPIRY,
		broodv1.DeliveryState_DELIVERY_STATE_RETRY_LIMIT,
	}
	if req.GetAll() {
		states = append(states, broodv1.DeliveryState_DELIVERY_STATE_DELIVERED)
	}
	deliveries, next, err := s.Trees.DB.Deliveries(ctx, states, PageOf(req))
	return &broodv1.ListDeliveriesResponse{Deliveries: deliveries, NextPageToken: next}, err
}
