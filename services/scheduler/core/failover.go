package core

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/address"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/trait"
)

const (
	// maxOwnFailures is how often one request may fail on a model that is not to blame, or at a cost.
	maxOwnFailures = 8
	// A person is told of a provider's trouble once that has lasted this long.
	tellPersonAfter = 10 * time.Second
)

func (r *run) trouble() *storev1.ModelTrouble { return r.rec.GetModelCall().GetTrouble() }

// inOutage reports whether r waits for a provider in trouble.
func (r *run) inOutage() bool { return r.view.GetWaitReason() == forProvider && r.trouble() != nil }

func (c *Core) enterTrouble(r *run) *storev1.ModelTrouble {
	if r.trouble() == nil {
		r.modelCall().Trouble = &storev1.ModelTrouble{Since: c.stamp}
	}
	return r.trouble()
}

// replan takes a worker's word on which models and keys r has.
func (c *Core) replan(r *run, routes *storev1.RouteList) {
	if routes.EqualVT(r.rec.GetModelRoutes()) {
		return
	}
	if r.queue != nil {
		r.queue.nextReview = c.now // the others in it are likely to be out of date too
	}
	c.returnPermit(r)
	r.rec.ModelRoutes = routes
	if trouble := r.trouble(); trouble != nil && len(r.modelOptions()) == 0 {
		trouble.RuledOut = nil
	}
}

// concludeCall ends r's permit by what the call has shown. After a failure it
// may end the run, or its turn; otherwise the turn goes on to its next call.
func (c *Core) concludeCall(r *run, report *busv1.ModelReport, usage *broodv1.Usage) {
	p, g := r.permit, r.permit.gate
	answered := report.GetOutcome() == storev1.ModelOutcome_MODEL_OUTCOME_OK
	if usage != nil {
		c.correctPermit(r, uncachedInput(usage), usage.GetCacheReadTokens(), usage.GetOutputTokens())
	} else {
		c.debitPermit(p, demand{meterRequests: 1}.minus(permitDemand(p.rec)))
	}
	c.heedOnce(p, report.GetAllowances())
	if answered {
		c.noteReply(g, p.rec, usage.GetOutputTokens())
		c.noteCaching(g, usage.GetCacheReadTokens()+usage.GetCacheWriteTokens())
		c.prefixWritten(p)
		c.endPermit(r)
		r.rec.ModelCall.Trouble = nil
		return
	}
	if r.rec.GetKeepingAlive() { // which is not worth a wait, nor another model
		c.endPermit(r)
		return
	}
	c.noteWindow(g, report.GetWindow())
	mustWait := c.blame(r, report, usage != nil)
	c.endPermit(r)
	switch {
	case len(r.modelOptions()) == 0:
		c.endTurn(r)
		r.view.Partial = cmp.Or(record.Clip(report.GetPartial(), record.MaxPartialBytes), r.view.GetPartial())
		reason := cmp.Or(report.GetEndReason(), broodv1.EndReason_END_REASON_MODEL)
		c.end(r, reason, aboutModel(p.route.GetModel(), report.GetError()))
	case mustWait:
		c.backOff(r, p, report)
	}
}

// blame records a failed call against its gate, the run or both. It reports whether the run must wait by itself.
func (c *Core) blame(r *run, report *busv1.ModelReport, paid bool) (mustWait bool) {
	p := r.permit
	g := r.permit.gate
	outcome := report.GetOutcome()
	if outcome == storev1.ModelOutcome_MODEL_OUTCOME_RESHAPED {
		return false
	}
	trouble := c.enterTrouble(r)
	servedOthers := trouble.GetFailures() > 0 && g.servedTicket > trouble.GetFailedTicket()
	trouble.Failures++
	trouble.FailedTicket = c.ticket()
	if outcome != storev1.ModelOutcome_MODEL_OUTCOME_UNREACHABLE &&
		outcome != storev1.ModelOutcome_MODEL_OUTCOME_REJECTED {
		c.noteAnswered(g)
	}

	switch asked := report.GetRetryAfter().AsDuration(); {
	case outcome == storev1.ModelOutcome_MODEL_OUTCOME_REJECTED,
		outcome == storev1.ModelOutcome_MODEL_OUTCOME_UNREACHABLE && !c.hasAnswered(p.route.GetAddress()):
		r.ruleOutModel(p.route)
	case outcome == storev1.ModelOutcome_MODEL_OUTCOME_KEY_REFUSED:
		c.ruleOutKey(r, refusedKeyRest, report)
	case outcome == storev1.ModelOutcome_MODEL_OUTCOME_CREDIT_SPENT, asked > c.limits.Patience:
		c.ruleOutKey(r, spentCreditRest, report)
	case outcome == storev1.ModelOutcome_MODEL_OUTCOME_RATE_LIMITED && !paid:
		c.noteRateLimit(g, p.rec, report)
		return !g.isClosed(c.now) && g.rec.GetPace() == nil && len(g.rec.GetBuckets()) == 0
	default:
		if paid || servedOthers && outcome == storev1.ModelOutcome_MODEL_OUTCOME_FAILED {
			trouble.OwnFailures++
		}
		c.noteFailure(g, r, p.rec, report, servedOthers)
		if trouble.GetOwnFailures() < maxOwnFailures {
			return !g.isClosed(c.now)
		}
		r.ruleOutModel(p.route)
	}
	return false
}

func (r *run) ruleOutModel(route *storev1.ModelRoute) {
	for key := range route.GetKeyIds() {
		r.ruleOut(gateID(route, key))
	}
}

func (c *Core) ruleOutKey(r *run, rest time.Duration, report *busv1.ModelReport) {
	c.refuseKey(r.permit.gate, rest, report.GetError())
	r.ruleOut(r.permit.gate.rec.GetId())
}

func (r *run) ruleOut(gateID string) {
	if trouble := r.trouble(); !slices.Contains(trouble.GetRuledOut(), gateID) {
		trouble.RuledOut = append(trouble.RuledOut, gateID)
	}
}

// backOff makes r wait after a failure at a gate that stays open. If that has gone on for long, it moves to a fallback.
func (c *Core) backOff(r *run, failed *permit, report *busv1.ModelReport) {
	trouble := r.trouble()
	asked := min(report.GetRetryAfter().AsDuration(), longestRest)
	wait := max(asked, c.backoff(trouble.GetFailures(), trouble.GetSince()))
	options := r.modelOptions()
	if len(options) > 1 && c.now.Add(asked).Sub(trouble.GetSince().AsTime()) >= fallbackAfter {
		r.rec.ModelCall.Model = r.rec.GetModelRoutes().GetRoutes()[options[1].route].GetModel()
		trouble.OwnFailures = 0
		// Each model is tried once without a wait.
		if options[1].route > options[0].route {
			return
		}
	}
	c.endTurn(r)
	trouble.BackingOff = true
	r.backingOffAt = failed.gate
	failed.gate.backingOff++
	r.view.Activity = aboutModel(failed.route.GetModel(), report.GetError())
	c.setState(r, record.Waiting, forProvider, wait)
}

func (c *Core) endBackoff(r *run) {
	if trouble := r.trouble(); trouble != nil {
		trouble.BackingOff = false
	}
	if g := r.backingOffAt; g != nil {
		g.backingOff--
		r.backingOffAt = nil
	}
}

// patienceOf is how long r waits for a provider in trouble.
func (c *Core) patienceOf(r *run) time.Duration {
	switch {
	case !trait.Transient(r.rec.GetSpec()):
		return c.limits.Patience
	case r.view.GetUsage().GetModelCalls() == 0 && !r.trouble().GetBackingOff():
		return 0 // another will come, and this one would hold a person's session
	default:
		return min(fallbackAfter, c.limits.Patience)
	}
}

func (c *Core) losePatience(r *run) {
	message := fmt.Sprintf("%s; gave up after %s (models.patience)", r.view.GetActivity(), c.patienceOf(r))
	if trait.Transient(r.rec.GetSpec()) {
		message = r.view.GetActivity()
	}
	r.rec.EndedInOutage = true
	c.end(r, broodv1.EndReason_END_REASON_MODEL, message)
}

// heldUpByOutage reports whether r, or a run below it, waits for a provider in trouble.
func (r *run) heldUpByOutage() bool {
	return r.inOutage() || slices.ContainsFunc(r.children, (*run).heldUpByOutage)
}

// personIsUntold reports whether a person waits for r's tree, and has not heard of any trouble.
func (r *run) personIsUntold() bool {
	root := r.root()
	return root.answersPerson() && address.IsPerson(root.rec.GetSpec().GetReplyTo()) && !root.rec.GetToldOfTrouble()
}

func (c *Core) tellPersonOfTrouble(r *run) {
	if r.personIsUntold() {
		root := r.root()
		root.rec.ToldOfTrouble = true
		c.touch(root)
		to := root.rec.GetSpec().GetReplyTo()
		c.deliverAbout(r, root.eventID("trouble"), storev1.Event_EVENT_PROVIDER_TROUBLE, to, "")
	}
	c.armTimer(r)
}
