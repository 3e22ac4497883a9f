package fork

import (
	"cmp"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/retry"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/submit"
)

// successor makes the run that takes an old one's place, below parent unless that is nil.
// It has a session of its own and no more rights than the old one, and answers to nobody.
func (b *builder) successor(old *storev1.RunRecord, parent *busv1.Submit) (*busv1.Submit, error) {
	next, err := retry.Successor(b.cfg, old, parent.GetRun().GetId())
	if err != nil {
		return nil, err
	}
	run, spec := next.GetRun(), next.GetSpec()
	run.ForkOf = old.GetRun().GetId()
	run.SessionKey = record.ForkKey(run.GetSessionKey(), run.GetId())
	run.HasOwnCopy = run.GetHasOwnCopy() && parent != nil
	agent := b.cfg.Agent(run.GetAgentId())
	today := &storev1.Rights{Sandboxed: policy.Sandboxed(agent, run.GetSessionKey())}
	spec.Rights = b.Limit(rights.Narrow(spec.GetRights(), today))
	spec.ReplyTo = nil
	spec.Chat = nil
	spec.Scheduled = nil
	spec.MapItem = nil
	spec.SenderSessionKey = ""
	if spec.GetCaller().GetAsking() == storev1.Asking_ASKING_IN_CHAT {
		spec.Caller.Asking = storev1.Asking_ASKING_THROUGH_API
	}
	if parent != nil && !retry.FitsBelow(b.cfg, next, parent) {
		const format = "agent %s may no longer spawn agent %s"
		return nil, refusal.New(refusal.Forbidden, format, parent.GetRun().GetAgentId(), agent.ID)
	}
	b.placeInCopy(old, next)
	return next, nil
}

// chooseModel gives a run the model that is asked for, or else the one that it or its session had chosen.
func (b *builder) chooseModel(old oldRun, next *busv1.Submit) error {
	asked := ""
	if old.id() == b.Run.GetRun().GetId() {
		asked = b.Model
	}
	if len(next.GetSpec().GetModels()) == 0 {
		asked = cmp.Or(asked, old.session.GetSession().GetModel())
	}
	return submit.UseModel(b.cfg, next, asked)
}
