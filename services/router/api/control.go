package api

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/services/router/auth"
	"github.com/brood-agents/brood/services/router/trees"
)

// Cancel implements BroodService.
func (s *Server) Cancel(ctx context.Context, req *broodv1.CancelRequest) (*broodv1.CancelResponse, error) {
	run, err := s.Trees.Get(ctx, req.GetId())
	if err != nil || record.Ended(run) {
		return &broodv1.CancelResponse{Run: run}, err
	}
	cancel := &busv1.Cancel{Target: run.GetId()}
	_, err = s.Trees.Do(ctx, &busv1.Command{Kind: &busv1.Command_Cancel{Cancel: cancel}})
	if err != nil {
		return nil, err
	}
	err = auth.Audit(ctx, s.Trees.DB, &broodv1.AuditEntry{
		Action: broodv1.AuditAction_AUDIT_ACTION_RUN_STOPPED, Project: run.GetProject(), Subject: run.GetId(),
	})
	if err != nil {
		return nil, err
	}
	run, err = s.Trees.Get(ctx, run.GetId())
	return &broodv1.CancelResponse{Run: run}, err
}

// Steer implements BroodService.
func (s *Server) Steer(ctx context.Context, req *broodv1.SteerRequest) (*broodv1.SteerResponse, error) {
	err := validate.Text("text", req.GetText())
	if err != nil {
		return nil, err
	}
	target, err := s.Trees.DB.Run(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	key, err := keyFor(target.GetSpec().GetRights(), req.GetIdempotencyKey(), req)
	if err != nil {
		return nil, err
	}
	run, err := s.Trees.RunOf(ctx, &busv1.Command{
		Key:    cmp.Or(key.Name, uid.New()),
		Digest: key.Digest,
		Kind:   &busv1.Command_Steer{Steer: &busv1.Steer{Target: target.GetRun().GetId(), Text: req.GetText()}},
	})
	return &broodv1.SteerResponse{Run: run}, err
}

// Decide implements BroodService.
func (s *Server) Decide(ctx context.Context, req *broodv1.DecideRequest) (*broodv1.DecideResponse, error) {
	if !slices.Contains(trees.Decisions, req.GetDecision()) {
		return nil, refusal.New(refusal.Invalid,
			"decision must be DECISION_ALLOW_ONCE, DECISION_ALLOW_ALWAYS or DECISION_DENY")
	}
	response := req.GetResponse()
	if len(response) > validate.MaxTextBytes || response != "" && !json.Valid([]byte(response)) {
		return nil, refusal.New(refusal.Invalid, "response must be JSON, of at most 1 MiB")
	}
	run, err := s.Trees.Decide(ctx, req)
	return &broodv1.DecideResponse{Run: run}, err
}

// Resend implements BroodService.
func (s *Server) Resend(ctx context.Context, req *broodv1.ResendRequest) (*broodv1.ResendResponse, error) {
	id := req.GetId()
	if id == "" || len(id) > 2*validate.MaxKeyBytes || strings.ContainsRune(id, 0) {
		return nil, refusal.New(refusal.Invalid, "id must be a delivery's id")
	}
	err := s.Trees.DB.RequireVisibleDelivery(ctx, id)
	if err != nil {
		return nil, err
	}
	delivery, err := s.resend(ctx, id)
	return &broodv1.ResendResponse{Delivery: delivery}, err
}

// ResendAll implements BroodService. It sends one at a time, so that those of a session keep their order.
func (s *Server) ResendAll(ctx context.Context, req *broodv1.ResendAllRequest) (*broodv1.ResendAllResponse, error) {
	givenUp, next, err := s.Trees.DB.GivenUpDeliveries(ctx, PageOf(req))
	if err != nil {
		return nil, err
	}
	resp := &broodv1.ResendAllResponse{NextPageToken: next}
	for _, old := range givenUp {
		delivery, err := s.resend(ctx, old.GetId())
		if refusal.Reason(err) == refusal.NotFound { // delivered or erased meanwhile
			continue
		}
		if err != nil {
			return nil, err
		}
		delivery.Event = old.GetEvent()
		delivery.RunTitle = old.GetRunTitle()
		resp.Deliveries = append(resp.Deliveries, delivery)
	}
	return resp, nil
}

func (s *Server) resend(ctx context.Context, id string) (*broodv1.Delivery, error) {
	resend := &busv1.Resend{Id: id}
	answer, err := s.Trees.Do(ctx, &busv1.Command{Key: uid.New(), Kind: &busv1.Command_Resend{Resend: resend}})
	// If the command had to be sent twice, its answer has no delivery.
	pending := &broodv1.Delivery{Id: id, State: broodv1.DeliveryState_DELIVERY_STATE_PENDING}
	return cmp.Or(answer.GetDelivery(), pending), err
}
