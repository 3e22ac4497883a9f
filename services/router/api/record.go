package api

import (
	"context"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/fork"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/sent"
	"github.com/brood-agents/brood/services/router/auth"
)

// Record implements RecordService.
type Record struct {
	broodv1.UnimplementedRecordServiceServer
	API     *Server
	Folders folder.Store
}

// ListCalls implements RecordService.
func (r *Record) ListCalls(ctx context.Context, req *broodv1.ListCallsRequest) (*broodv1.ListCallsResponse, error) {
	db := r.API.Trees.DB
	run, err := db.Run(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	calls, next, err := db.Calls(ctx, run.GetRun(), PageOf(req))
	return &broodv1.ListCallsResponse{Calls: calls, NextPageToken: next}, err
}

// GetCallRequest implements RecordService.
func (r *Record) GetCallRequest(
	ctx context.Context, req *broodv1.GetCallRequestRequest,
) (*broodv1.GetCallRequestResponse, error) {
	db := r.API.Trees.DB
	run, err := db.Run(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	call, err := db.Call(ctx, run, req.GetNumber())
	if err != nil {
		return nil, err
	}
	body, err := sent.Body(ctx, db, run, call.Request)
	return &broodv1.GetCallRequestResponse{Body: body}, err
}

// ListPhases implements RecordService.
func (r *Record) ListPhases(ctx context.Context, req *broodv1.ListPhasesRequest) (*broodv1.ListPhasesResponse, error) {
	db := r.API.Trees.DB
	run, err := db.Run(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	phases, next, err := db.Phases(ctx, run, PageOf(req))
	return &broodv1.ListPhasesResponse{Phases: phases, NextPageToken: next}, err
}

// Fork implements RecordService.
func (r *Record) Fork(ctx context.Context, req *broodv1.ForkRequest) (*broodv1.ForkResponse, error) {
	db, caller := r.API.Trees.DB, auth.From(ctx)
	old, err := db.Run(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	key, err := keyFor(old.GetSpec().GetRights(), req.GetIdempotencyKey(), req)
	if err != nil {
		return nil, err
	}
	tree, err := fork.Plan(ctx, r.API.Config.Current(), db, fork.Request{
		Run: old, Call: req.GetFromCall(), Model: req.GetModel(), Text: req.GetText(), Limit: caller.Limit,
	})
	if err != nil {
		return nil, err
	}
	if err := caller.CheckStart(tree.Top); err != nil {
		return nil, err
	}
	if err := tree.MakeFolders(ctx, r.Folders); err != nil {
		return nil, err
	}
	run, err := r.API.Trees.Start(ctx, key, tree.Top, req.GetWait())
	if err == nil || refusal.Reason(err) != 0 {
		for _, owner := range tree.Owners() {
			r.API.removeCopyIfUnused(ctx, owner)
		}
	}
	return &broodv1.ForkResponse{Run: run}, err
}
