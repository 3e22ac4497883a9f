package api

import (
	"context"

	"golang.org/x/sync/errgroup"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/retry"
	"github.com/brood-agents/brood/services/router/auth"
	"github.com/brood-agents/brood/services/router/trees"
)

const parallelRetries = 8

// Retry implements BroodService.
func (s *Server) Retry(ctx context.Context, req *broodv1.RetryRequest) (*broodv1.RetryResponse, error) {
	old, err := s.Trees.DB.Run(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	run, err := s.retry(ctx, old, req.GetMaxCostUsd())
	if trees.IsFinalRefusal(err) {
		run, err = s.earlierRetry(ctx, old.GetRun().GetId(), err)
	}
	if err == nil && req.GetWait() {
		run, err = s.Trees.Wait(ctx, run)
	}
	return &broodv1.RetryResponse{Run: run}, err
}

// earlierRetry makes asking again give the same retry. If the run has none, the refusal stands.
func (s *Server) earlierRetry(ctx context.Context, id string, refused error) (*broodv1.Run, error) {
	retries, err := s.Trees.DB.Retries(ctx, id)
	if err != nil {
		return nil, err
	}
	if retries[id] == "" {
		return nil, refused
	}
	return s.Trees.Get(ctx, retries[id])
}

// retry resumes a run below its parent if that still lives, and otherwise as a tree of its own.
func (s *Server) retry(ctx context.Context, asked *storev1.RunRecord, totalUSD float64) (*broodv1.Run, error) {
	cfg := s.Config.Current()
	submission, old, err := retry.ResumeAsked(ctx, cfg, s.Trees.DB, asked)
	if err != nil {
		return nil, err
	}
	for _, retried := range append([]*busv1.Submit{submission}, submission.GetBelow()...) {
		retried.Spec.Rights = auth.From(ctx).Limit(retried.GetSpec().GetRights())
	}
	start := func() (*broodv1.Run, error) {
		err := retry.SetTotal(cfg, submission, old, totalUSD)
		if err != nil {
			return nil, err
		}
		// A run is retried once: a second retry would repeat its unread input.
		return s.Trees.Start(ctx, trees.Key{Name: record.RetryKey(old.GetRun().GetId())}, submission, false)
	}
	if submission.GetRun().GetParentRunId() != "" {
		run, err := start()
		if refusal.Reason(err) != refusal.RunEnded {
			return run, err
		}
	}
	if old.GetSpec().GetMapItem() != nil { // its map has ended just now
		return s.retry(ctx, asked, totalUSD)
	}
	retry.StartTree(cfg, submission, old)
	return start()
}

// RetryFailed implements BroodService.
func (s *Server) RetryFailed(
	ctx context.Context, req *broodv1.RetryFailedRequest,
) (*broodv1.RetryFailedResponse, error) {
	if !req.GetSince().IsValid() {
		return nil, refusal.New(refusal.Invalid, "since is required, and must be a valid time")
	}
	roots, next, err := s.Trees.DB.FailedTrees(ctx, req.GetSince().AsTime(), req.GetAgentId(), PageOf(req))
	if err != nil {
		return nil, err
	}
	parts := make([]broodv1.RetryFailedResponse, len(roots))
	var group errgroup.Group
	group.SetLimit(parallelRetries)
	for i, root := range roots {
		group.Go(func() error { return s.retryOneOfMany(ctx, root, req.GetDryRun(), &parts[i]) })
	}
	err = group.Wait()
	if err != nil {
		return nil, err
	}
	resp := &broodv1.RetryFailedResponse{NextPageToken: next}
	for i := range parts {
		resp.Runs = append(resp.Runs, parts[i].GetRuns()...)
		resp.FailedRuns = append(resp.FailedRuns, parts[i].GetFailedRuns()...)
		resp.Refusals = append(resp.Refusals, parts[i].GetRefusals()...)
	}
	return resp, nil
}

// retryOneOfMany puts the outcome for one tree in out, a refusal too. An error ends the whole call.
func (s *Server) retryOneOfMany(
	ctx context.Context, root *broodv1.Run, dryRun bool, out *broodv1.RetryFailedResponse,
) error {
	old, err := s.Trees.DB.Run(ctx, root.GetId())
	if err != nil || old.GetSpec().GetScheduled().GetHeartbeat() { // the next beat makes up for a failed one
		return err
	}
	var run *broodv1.Run
	if dryRun {
		_, err = retry.Resume(ctx, s.Config.Current(), s.Trees.DB, old)
	} else {
		run, err = s.retry(ctx, old, 0)
	}
	switch {
	case err == nil && dryRun:
		out.FailedRuns = append(out.FailedRuns, root)
	case err == nil:
		out.Runs = append(out.Runs, run)
	case !trees.IsFinalRefusal(err):
		return err
	case root.GetState() != record.OK: // else it has nothing left to retry
		out.Refusals = append(out.Refusals, &broodv1.RetryRefusal{RunId: root.GetId(), Error: err.Error()})
	}
	return nil
}
