package api

import (
	"cmp"
	"context"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/services/router/auth"
)

// Workflows implements WorkflowService.
type Workflows struct {
	broodv1.UnimplementedWorkflowServiceServer
	API *Server
}

// RunWorkflow implements WorkflowService.
func (w *Workflows) RunWorkflow(
	ctx context.Context, req *broodv1.RunWorkflowRequest,
) (*broodv1.RunWorkflowResponse, error) {
	cfg := w.API.Config.Current()
	source, err := sourceOf(req)
	if err != nil {
		return nil, err
	}
	held, err := auth.From(ctx).RightsFor(ctx, w.API.Trees.DB, req.GetUser())
	if err != nil {
		return nil, err
	}
	agent, err := validate.Agent(cfg, req.GetAgentId(), cfg.DefaultAgent)
	if err != nil {
		return nil, err
	}
	flow, err := submit.LoadWorkflow(source)
	if err != nil {
		return nil, err
	}
	args := cmp.Or(req.GetArgs(), source.GetArgs())
	submission, err := submit.Workflow(cfg, held, agent, flow, args, req.GetBudget(), callerSpan(ctx))
	if err != nil {
		return nil, err
	}
	run, err := w.API.start(ctx, req, submission)
	return &broodv1.RunWorkflowResponse{Run: run}, err
}

func sourceOf(req *broodv1.RunWorkflowRequest) (*broodv1.WorkflowSource, error) {
	hasText := req.GetText() != ""
	hasSource := req.GetSource().GetEntry() != ""
	if hasText == hasSource {
		return nil, refusal.New(refusal.Invalid, "give the workflow as text or as source")
	}
	if hasSource {
		return req.GetSource(), nil
	}
	const name = "workflow.yaml"
	return &broodv1.WorkflowSource{Entry: name, Files: map[string][]byte{name: []byte(req.GetText())}}, nil
}
