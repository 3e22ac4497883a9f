package core

import (
	"google.golang.org/protobuf/types/known/timestamppb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

// A permit is a model call that a gate has admitted.
type permit struct {
	rec   *storev1.Permit
	route *storev1.ModelRoute
	gate  *gate
	// These two are nil if an earlier leader gave the permit.
	group  *admissionGroup
	prefix *prefix // that this call writes to the provider's cache, for others to read

	admitted  demand // as first estimated
	startedAt *timestamppb.Timestamp
	progress  *broodv1.Usage // the worker's latest estimate
	request   []byte
}

func permitDemand(p *storev1.Permit) demand {
	return demandOf(int64(p.GetInputTokens()), int64(p.GetCachedTokens()), int64(p.GetOutputTokens()))
}

func (r *run) modelCall() *storev1.ModelCallState {
	if r.rec.GetModelCall() == nil {
		r.rec.ModelCall = &storev1.ModelCallState{}
	}
	return r.rec.GetModelCall()
}

func (r *run) routeAt(choice gateChoice) *storev1.ModelRoute {
	return r.rec.GetModelRoutes().GetRoutes()[choice.route]
}

func (r *run) isCachedAt(choice gateChoice) bool {
	return r.routeAt(choice).GetCaches() || choice.gate.rec.GetCaches()
}

// expectedTokens estimates r's next call at a gate.
func (c *Core) expectedTokens(r *run, choice gateChoice) (input, cached, output int64) {
	prompt := r.rec.GetPrompt()
	sameModel := r.view.GetModel() == "" || r.view.GetModel() == r.routeAt(choice).GetModel()
	switch {
	case !r.isCachedAt(choice):
	case sameModel && c.now.Before(prompt.GetCachedUntil().AsTime()):
		cached = int64(prompt.GetCached())
	case c.prefixIsKnown(r, choice):
		cached = int64(prompt.GetTokens())
	}
	input = max(int64(prompt.GetTokens())+r.unreadTokens-cached, 0)
	return input, cached, int64(choice.gate.meanOutput)
}

func (c *Core) grantPermit(r *run, choice gateChoice) {
	g := choice.gate
	input, cached, output := c.expectedTokens(r, choice)
	rec := &storev1.Permit{
		Route: int32(choice.route), Key: int32(choice.key), Ticket: c.ticket(), Probe: g.rec.GetProbing(),
		InputTokens: clampTokens(input), CachedTokens: clampTokens(cached), OutputTokens: clampTokens(output),
	}
	p := &permit{rec: rec, route: r.routeAt(choice), gate: g, admitted: permitDemand(rec)}
	p.group = c.admitCall(&g.limiter, p.admitted)
	c.admitCall(g.provider, p.admitted)
	g.countCall(c.now)
	if rec.GetProbe() {
		c.setNextProbe(g, probeTime)
	}
	p.prefix = c.writePrefix(r, choice)
	rec.Awaited = p.prefix != nil || rec.GetProbe()

	state := r.modelCall()
	if trouble := state.GetTrouble(); trouble != nil && state.GetModel() != p.route.GetModel() {
		trouble.OwnFailures = 0
	}
	state.Model = p.route.GetModel()
	state.Window = g.window(c.now)
	state.Permit = rec
	r.permit = p
}

func (c *Core) restorePermit(r *run) {
	rec := r.rec.GetModelCall().GetPermit()
	if rec == nil {
		return
	}
	route := r.rec.GetModelRoutes().GetRoutes()[rec.GetRoute()]
	g := c.gateAt(route, int(rec.GetKey()), gateID(route, int(rec.GetKey())))
	g.running++
	g.provider.running++
	r.permit = &permit{rec: rec, route: route, gate: g}
	c.tickets = max(c.tickets, rec.GetTicket())
}

// correctPermit replaces what the rate limits were charged for r's call by a better figure.
func (c *Core) correctPermit(r *run, input, cached, output int64) {
	p := r.permit
	before := permitDemand(p.rec)
	p.rec.InputTokens = clampTokens(input)
	p.rec.CachedTokens = clampTokens(cached)
	p.rec.OutputTokens = clampTokens(output)
	c.debitPermit(p, permitDemand(p.rec).minus(before))
	c.touch(r)
}

func (c *Core) debitPermit(p *permit, amount demand) {
	c.debit(&p.gate.limiter, amount)
	c.debit(p.gate.provider, amount)
}

// heedOnce takes in a response's limit headers. They are from its beginning, so a second report adds nothing.
func (c *Core) heedOnce(p *permit, allowances []*busv1.Allowance) {
	if p.group != nil && len(allowances) > 0 {
		c.heed(&p.gate.limiter, allowances, p.group, p.admitted)
		p.group = nil
	}
}

// returnPermit gives back a permit under which no call was made.
func (c *Core) returnPermit(r *run) {
	if p := r.permit; p != nil {
		c.debitPermit(p, demand{}.minus(permitDemand(p.rec)))
		c.endPermit(r)
	}
}

func (c *Core) endPermit(r *run) {
	p, g := r.permit, r.permit.gate
	r.permit = nil
	r.rec.ModelCall.Permit = nil
	g.running--
	g.provider.running--
	c.abandonPrefix(p)
	// A probe that has decided nothing makes way for the next.
	if p.rec.GetProbe() && g.rec.GetProbing() && g.heeds(p.rec) {
		c.setNextProbe(g, 0)
	}
}

func (c *Core) progress(progress *busv1.Progress) {
	r := c.leasedRun(progress.GetLease())
	if r == nil || r.permit == nil || r.rec.GetStep() != progress.GetStep() {
		return
	}
	p, usage := r.permit, progress.GetUsage()
	p.progress = usage
	p.startedAt = progress.GetStartedAt()
	p.request = progress.GetRequest()
	if !progress.GetBegun() {
		return
	}
	if p.group != nil && len(progress.GetAllowances()) > 0 {
		c.correctPermit(r, uncachedInput(usage), usage.GetCacheReadTokens(), int64(p.rec.GetOutputTokens()))
		c.heedOnce(p, progress.GetAllowances())
	}
	c.noteBegun(p.gate, p.rec)
	c.prefixWritten(p)
}

// chargeUnfinishedCall charges what a call in flight has probably cost, as it will never be reported.
func (c *Core) chargeUnfinishedCall(r *run) {
	p, reserved := r.permit, r.rec.GetReservation()
	if p == nil {
		c.release(r)
		return
	}
	usage := p.progress
	if usage == nil {
		input, cached := int64(p.rec.GetInputTokens()), int64(p.rec.GetCachedTokens())
		cost := (float64(input)*p.route.GetInputPrice() + float64(cached)*p.route.GetCachedPrice()) / 1e6
		usage = &broodv1.Usage{InputTokens: input, CacheReadTokens: cached, CostUsd: cost}
	}
	// The call was cut to fit its reservation, so an estimate above that is wrong.
	excess := max(record.UncachedTokens(usage)-reserved.GetTokens(), 0)
	usage.InputTokens = max(usage.GetInputTokens()-excess, 0)
	usage.CostUsd = min(usage.GetCostUsd(), reserved.GetUsd())
	usage.EstimatedCostUsd = usage.GetCostUsd()
	c.endPermit(r)
	c.logModelCall(r, ModelCall{
		Model:     p.route.GetModel(),
		Usage:     usage,
		Outcome:   storev1.ModelOutcome_MODEL_OUTCOME_UNFINISHED,
		StartedAt: p.startedAt,
		Request:   p.request,
	})
	c.settle(r, usage, p.route.GetModel())
}

func uncachedInput(u *broodv1.Usage) int64 { return u.GetInputTokens() + u.GetCacheWriteTokens() }

// clampTokens fits a count in a record's field. It leaves room for sums.
func clampTokens(tokens int64) int32 { return int32(min(max(tokens, 0), 1<<29)) }
