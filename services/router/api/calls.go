package api

import (
	"context"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/schema"
	"github.com/brood-agents/brood/services/router/auth"
	"github.com/brood-agents/brood/services/router/trees"
)

func callerTools(described []*broodv1.CallerTool) (tools []*storev1.CallerTool) {
	for _, tool := range described {
		tools = append(tools, &storev1.CallerTool{
			Name:           tool.GetName(),
			Description:    tool.GetDescription(),
			Schema:         schema.Text(tool.GetParameters()),
			TimeoutSeconds: tool.GetTimeoutSeconds(),
		})
	}
	return tools
}

// ListPendingCalls implements BroodService.
func (s *Server) ListPendingCalls(
	ctx context.Context, req *broodv1.ListPendingCallsRequest,
) (*broodv1.ListPendingCallsResponse, error) {
	ctx, err := auth.Narrow(ctx, s.Trees.DB, req.GetProject(), req.GetUser())
	if err != nil {
		return nil, err
	}
	calls, next, err := s.Trees.DB.PendingCalls(ctx, req.GetQuestions(), PageOf(req))
	return &broodv1.ListPendingCallsResponse{Calls: calls, NextPageToken: next}, err
}

// AnswerCall implements BroodService.
func (s *Server) AnswerCall(ctx context.Context, req *broodv1.AnswerCallRequest) (*broodv1.AnswerCallResponse, error) {
	result := trees.CallResult{CallID: req.GetId()}
	switch given := req.GetResult().(type) {
	case *broodv1.AnswerCallRequest_Output:
		result.Text = given.Output
	case *broodv1.AnswerCallRequest_Error:
		result.Text = given.Error
		result.Failed = true
	default:
		return nil, refusal.New(refusal.Invalid, "a result needs an output or an error, as text")
	}
	root, err := s.Trees.Answer(ctx, result)
	if err == nil && req.GetWait() {
		root, err = s.Trees.Wait(ctx, root)
	}
	return &broodv1.AnswerCallResponse{Run: root}, err
}
