package api

import (
	"cmp"
	"context"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/internal/validate"
)

// Workflows implements WorkflowService.
type Workflows struct {
	broodv1.UnimplementedWorkflowServiceServer
	API *Server
}

// RunWorkflow implements WorkflowService.
func (w *Workflows) RunWorkflow(ctx context.Context, req *broodv1.RunWorkflowRequest) (*broodv1.RunWorkflowResponse, error) {
	cfg, source := w.API.Config.Current(), req.GetSource()
	if (source.GetEntry() == "") == (req.GetText() == "") {
		return nil, refusal.New(refusal.Invalid, "give the workflow as text or as source")
	}
	if req.GetText() != "" {
		source = &broodv1.WorkflowSource{Entry: "workflow.yaml", Files: map[string][]byte{"workflow.yaml": []byte(req.GetText())}}
	}
	key, keyErr := keyFor(req.GetIdempotencyKey(), req)
	replyTo, hookErr := validate.Webhook(req.GetWebhook())
	agent, agentErr := validate.Agent(cfg, req.GetAgentId(), cfg.DefaultAgent)
	flow, flowErr := submit.LoadWorkflow(source)
	if err := cmp.Or(keyErr, hookErr, agentErr, flowErr); err != nil {
		return nil, err
	}
	submission, err := submit.Workflow(cfg, agent, flow, cmp.Or(req.GetArgs(), source.GetArgs()), req.GetBudget(), callerSpan(ctx))
	if err != nil {
		return nil, err
	}
	submission.Spec.ReplyTo = replyTo
	run, err := w.API.Trees.Start(ctx, key, submission, req.GetWait())
	return &broodv1.RunWorkflowResponse{Run: run}, err
}
