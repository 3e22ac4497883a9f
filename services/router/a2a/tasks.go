package a2a

import (
	"cmp"
	"context"
	"net/url"
	"strings"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/services/router/auth"
)

const (
	usualPageSize = 50
	maxPageSize   = 100
)

// sessionKey escapes all of a context's id that could have a meaning in a key.
func (c *call) sessionKey(contextID string) string {
	return "agent:" + c.agent.ID + ":a2a:" + url.QueryEscape(contextID)
}

func (c *call) contextID(root *broodv1.Run) string {
	escaped := strings.TrimPrefix(root.GetSessionKey(), c.sessionKey(""))
	id, err := url.QueryUnescape(escaped)
	if err != nil { // the session was named through the API
		return escaped
	}
	return id
}

// findTask finds only the roots in the agent's contexts.
func (c *call) findTask(ctx context.Context, id sdk.TaskID) (*storev1.RunRecord, error) {
	ctx, err := c.narrow(ctx)
	if err != nil {
		return nil, err
	}
	rec, err := c.API.Trees.DB.Run(ctx, string(id))
	if err != nil && refusal.Reason(err) != refusal.NotFound {
		return nil, err
	}
	run := rec.GetRun()
	inContext := strings.HasPrefix(run.GetSessionKey(), c.sessionKey(""))
	if !inContext || run.GetId() != string(id) || run.GetParentRunId() != "" {
		return nil, fault(sdk.ErrTaskNotFound, "the agent %s has no task %.64q", c.agent.ID, id)
	}
	return rec, nil
}

func (c *call) get(ctx context.Context, req *sdk.GetTaskRequest) (*sdk.Task, error) {
	if err := checkHistoryLength(req.HistoryLength); err != nil {
		return nil, err
	}
	rec, err := c.findTask(ctx, req.ID)
	if err != nil {
		return nil, err
	}
	return c.wholeTask(ctx, rec.GetRun(), req.HistoryLength)
}

func (c *call) cancel(ctx context.Context, req *sdk.CancelTaskRequest) (*sdk.Task, error) {
	if err := auth.Authorize(ctx, broodv1.BroodService_Cancel_FullMethodName); err != nil {
		return nil, err
	}
	rec, err := c.findTask(ctx, req.ID)
	if err != nil {
		return nil, err
	}
	stopped, err := c.API.Cancel(ctx, &broodv1.CancelRequest{Id: rec.GetRun().GetId()})
	if err != nil {
		return nil, err
	}
	if stopped.GetRun().GetState() != record.Cancelled {
		return nil, fault(sdk.ErrTaskNotCancelable, "the task %s has ended", req.ID)
	}
	return c.wholeTask(ctx, stopped.GetRun(), nil)
}

func (c *call) list(ctx context.Context, req *sdk.ListTasksRequest) (*sdk.ListTasksResponse, error) {
	if req.PageSize < 0 || req.PageSize > maxPageSize {
		return nil, fault(sdk.ErrInvalidParams, "pageSize must be from 1 to %d", maxPageSize)
	}
	if err := checkHistoryLength(req.HistoryLength); err != nil {
		return nil, err
	}
	ctx, err := c.narrow(ctx)
	if err != nil {
		return nil, err
	}
	size := cmp.Or(req.PageSize, usualPageSize)
	found, err := c.API.Trees.DB.Roots(ctx, c.filterOf(req), store.Page{Size: int32(size), Token: req.PageToken})
	if err != nil {
		return nil, err
	}
	page := &sdk.ListTasksResponse{
		Tasks: []*sdk.Task{}, TotalSize: found.Total, PageSize: size, NextPageToken: found.Next,
	}
	for _, root := range found.Roots {
		task := c.bareTask(root)
		if req.IncludeArtifacts {
			task.Artifacts = c.artifacts(ctx, root, 0)
		}
		task.History, err = c.history(ctx, root, req.HistoryLength, store.MaxPageBytes/len(found.Roots))
		if err != nil {
			return nil, err
		}
		page.Tasks = append(page.Tasks, task)
	}
	return page, nil
}

func (c *call) filterOf(req *sdk.ListTasksRequest) store.RootFilter {
	// No tree is in the phase of a state that brood does not use.
	filter := store.RootFilter{SessionPrefix: c.sessionKey(""), Phase: store.Phase(req.Status)}
	for phase, state := range states {
		if state == req.Status {
			filter.Phase = phase
		}
	}
	if req.ContextID != "" {
		filter.SessionKey = c.sessionKey(req.ContextID)
	}
	if req.StatusTimestampAfter != nil {
		filter.MovedSince = *req.StatusTimestampAfter
	}
	return filter
}
