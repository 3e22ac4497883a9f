package submit

import (
	"strings"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/modelroute"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/trait"
	"github.com/brood-agents/brood/internal/validate"
)

// These stand in for the system prompt and the tools, in tokens, until a worker has measured them.
const (
	promptAllowance = 8192 // in the first reservation; a worker that needs more asks for it
	usualPrompt     = 3000 // at a gate
)

// chooseModel applies the asker's choices, and estimates the first call.
func chooseModel(cfg *config.Config, agent *config.Agent, submit *busv1.Submit, ref, thinking string) error {
	if submit.GetSpec().GetRuntime() == storev1.Runtime_RUNTIME_ACP { // it has models of its own
		return nil
	}
	if agent.Remote != nil {
		return useRemote(agent, submit, ref, thinking)
	}
	level, err := config.ParseThinking(thinking)
	if err != nil {
		return refusal.New(refusal.Invalid, "%v", err)
	}
	if level != "" {
		submit.Spec.Thinking = string(level)
	}
	ref = strings.TrimSpace(ref)
	if ref != "" {
		if err := validate.Key("model", ref); err != nil {
			return err
		}
		model, err := cfg.Model(agent, ref)
		if err != nil {
			return refusal.New(refusal.Invalid, "model: %v", err)
		}
		if submit.GetSpec().GetRights().GetBelowAdmin() && !cfg.ListsModel(agent, model) {
			const notListed = "model: agent %s does not list %s, and only an admin's work can use other models"
			return refusal.New(refusal.Forbidden, notListed, agent.ID, model.Ref())
		}
		submit.Spec.Models = []string{model.Ref()}
	}
	return ExpectFirstCall(cfg, agent, submit)
}

// UseModel gives a run that goes on from another the model that is asked for, if any. It checks that the
// run's models have the prices that its budget needs.
func UseModel(cfg *config.Config, submit *busv1.Submit, ref string) error {
	agent := cfg.Agent(submit.GetRun().GetAgentId())
	if err := chooseModel(cfg, agent, submit, ref, ""); err != nil {
		return err
	}
	return modelroute.CheckPrices(cfg, agent, submit.GetSpec(), nil)
}

// ExpectFirstCall estimates what a run's first model call will need.
func ExpectFirstCall(cfg *config.Config, agent *config.Agent, submit *busv1.Submit) error {
	refs := modelroute.Models(agent, submit.GetSpec(), nil)
	if trait.Unforeseeable(submit.GetSpec()) || len(refs) == 0 {
		return nil
	}
	inputBytes := 0
	for _, m := range submit.GetInput() {
		inputBytes += len(record.Text(m))
	}
	// Without a usable model there is nothing to reserve, and the worker says what is wrong.
	if model, err := cfg.Model(agent, refs[0]); err == nil {
		submit.Needed = modelroute.Need(model, promptAllowance+inputBytes/2, modelroute.LeastOutput)
		submit.ModelRoutes = modelroute.For(cfg, agent, refs).List
		submit.Prompt = &storev1.PromptSize{Tokens: usualPrompt, Bound: promptAllowance}
	}
	return nil
}
