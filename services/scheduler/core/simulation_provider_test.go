package core

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// A simProvider has outages and rate limits that outlast workers and leaders.
type simProvider struct {
	trouble      storev1.ModelOutcome // what it answers until troubleUntil
	troubleUntil time.Time
	namesWait    bool
}

var simModels = []string{"p/m", "q/m"}

func (s *simulation) someRoutes() *storev1.RouteList {
	list := &storev1.RouteList{}
	for _, model := range simModels[:1+s.rand.IntN(2)] {
		list.Routes = append(list.Routes, &storev1.ModelRoute{
			Model: model, Address: providerOf(model), KeyIds: []string{"k1", "k2"}[:1+s.rand.IntN(2)],
			Caches: s.chance(50), InputPrice: 1e6 / 4096,
		})
	}
	return list
}

// disturbProviders starts troubles of up to two minutes, which is 240 rounds.
func (s *simulation) disturbProviders() {
	troubles := []storev1.ModelOutcome{
		storev1.ModelOutcome_MODEL_OUTCOME_RATE_LIMITED, storev1.ModelOutcome_MODEL_OUTCOME_UNAVAILABLE,
	}
	for _, model := range simModels {
		if s.fault(3) {
			s.providers[model] = simProvider{
				trouble:      pick(s, troubles...),
				troubleUntil: s.now.Add(time.Duration(1+s.rand.IntN(120)) * time.Second),
				namesWait:    s.chance(50),
			}
		}
	}
}

// callProvider returns what a run's permitted call comes to.
func (s *simulation) callProvider(rec *storev1.RunRecord) *busv1.ModelReport {
	provider := s.providers[rec.GetModelCall().GetModel()]
	report := &busv1.ModelReport{Outcome: storev1.ModelOutcome_MODEL_OUTCOME_OK}
	if s.chance(30) {
		remaining := float64(s.rand.IntN(60))
		report.Allowances = []*busv1.Allowance{{Meter: meterRequests, Limit: 60, Remaining: remaining}}
	}
	switch {
	case s.now.Before(provider.troubleUntil):
		report.Outcome = provider.trouble
		report.Error = "trouble"
		if provider.namesWait {
			report.RetryAfter = durationpb.New(provider.troubleUntil.Sub(s.now))
		}
	case s.fault(10):
		report.Outcome = storev1.ModelOutcome(2 + s.rand.IntN(len(storev1.ModelOutcome_name)-2))
		report.Error = "mishap"
	}
	return report
}

func (s *simulation) progressOf(t *simTask) *busv1.Command {
	rec := t.turn.GetRecord()
	progress := &busv1.Progress{
		Lease: t.key.Proto(), Step: rec.GetStep(), Usage: &broodv1.Usage{CostUsd: 0.25},
		Begun: !s.now.Before(s.providers[rec.GetModelCall().GetModel()].troubleUntil),
	}
	return &busv1.Command{Kind: &busv1.Command_Progress{Progress: progress}}
}

// checkProviders holds that no run failed of a provider's trouble, and that no permit is left behind.
func (s *simulation) checkProviders() error {
	for id, rec := range s.runs {
		for _, model := range simModels {
			if rec.GetRun().GetError() == aboutModel(model, "trouble") {
				return fmt.Errorf("run %s failed in an outage", id)
			}
		}
	}
	for id, g := range s.core.gates {
		if g.running != 0 || g.provider.running != 0 || g.backingOff != 0 {
			return fmt.Errorf("gate %s still counts a call or a run", id)
		}
	}
	if len(s.core.longCalls) > 0 {
		return fmt.Errorf("long calls are still counted: %v", s.core.longCalls)
	}
	return nil
}
