package modelroute

import (
	"slices"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/trait"
)

// A caller who sets a dollar limit is promised that it holds, and it cannot hold for a model with no price.
// So Spec.Rights.CostLimited marks the run and all below it, and a marked run may use only priced models. That is
// checked when the run is submitted, and again at each call, since the config or the session's model may have
// changed. The config's own dollar budgets mark nothing: every agent has one by default, and it would make
// such models unusable. The config warns of them instead.

// CheckPrice refuses a model whose calls could not be counted against a caller's dollar limit on the run.
func CheckPrice(spec *storev1.Spec, model *config.Model) error {
	if model.Priced || !spec.GetRights().GetCostLimited() {
		return nil
	}
	return refusal.New(refusal.Invalid, "the dollar limit (maxCostUsd) cannot be kept, because %s has no known "+
		"price: give it a cost in models.providers.%s.models, or choose another model, or set no dollar limit",
		model.Ref(), model.Provider)
}

// CheckPrices applies CheckPrice to a run's model, its fallbacks and the model that would compact it.
// The session may be nil.
func CheckPrices(cfg *config.Config, agent *config.Agent, spec *storev1.Spec, session *broodv1.Session) error {
	if !spec.GetRights().GetCostLimited() || trait.Unforeseeable(spec) {
		return nil
	}
	refs := Models(agent, spec, session)
	if agent.Compaction.Model != "" {
		refs = append(slices.Clip(refs), agent.Compaction.Model)
	}
	for _, ref := range refs {
		model, err := cfg.Model(agent, ref)
		if err != nil {
			continue // it will never be called
		}
		err = CheckPrice(spec, model)
		if err != nil {
			return err
		}
	}
	return nil
}
