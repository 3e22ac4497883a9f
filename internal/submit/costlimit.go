package submit

import (
	"go.opentelemetry.io/otel/trace"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/modelroute"
	"github.com/brood-agents/brood/internal/workflow"
)

// limitsCost says whether a caller's budget has a dollar limit.
func limitsCost(asked *broodv1.Budget) bool { return asked.GetMaxCostUsd() > 0 }

// checkWorkflowPrices refuses at once what a step would refuse only after earlier steps had been paid for.
func checkWorkflowPrices(cfg *config.Config, submit *busv1.Submit, flow *workflow.Workflow) error {
	if !submit.GetSpec().GetRights().GetCostLimited() {
		return nil
	}
	unlimited := Parent{Record: &storev1.RunRecord{Run: submit.GetRun()}, AnyAgent: true}
	for _, choice := range flow.ModelChoices() {
		request := &broodv1.SpawnRequest{Task: "a trial", AgentId: choice.Agent.Text, Model: choice.Model}
		trial, err := Spawn(cfg, unlimited, request, trace.SpanContext{})
		if err != nil {
			continue // the step reports it, if it is reached
		}
		trial.Spec.Rights.CostLimited = true
		err = modelroute.CheckPrices(cfg, cfg.Agent(trial.GetRun().GetAgentId()), trial.GetSpec(), nil)
		if err != nil {
			return err
		}
	}
	return nil
}
