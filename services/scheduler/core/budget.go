package core

import (
	"fmt"
	"math"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/trait"
)

// An account holds the reservations against one budget.
type account struct {
	tokens  int64
	usd     float64
	holders int
	blocked []*run // kept out by those reservations, oldest first
}

// eachAccount visits the accounts that r's model calls count against.
func (c *Core) eachAccount(r *run, visit func(*account)) {
	for p := range r.payers() {
		visit(&c.today(p.account()).account)
	}
	for ; r != nil; r = r.parent {
		visit(&r.account)
	}
}

// reserve sets aside what r's next model call may use. It returns false if r must wait.
func (c *Core) reserve(r *run) bool {
	if trait.Unforeseeable(r.rec.GetSpec()) {
		r.rec.ShortOf = c.spentBudget(r)
		return true
	}
	needed := r.rec.GetNeeded()
	if needed == nil || len(r.rec.GetOpenCalls()) > 0 {
		return true
	}
	return c.reserveAmount(r, c.fairPart(r, needed))
}

// reserveAmount makes an amount r's reservation. If only other calls' reservations stand in the way, it makes r wait
// for them and returns false. If a budget itself is too small, r gets what is left, and its worker shortens the call
// or gives it up.
func (c *Core) reserveAmount(r *run, reserved *storev1.Amount) bool {
	shortOf := ""
	// fit narrows the reservation to what a budget has left.
	fit := func(a *account, tokens int64, usd float64, name func(inTokens bool) string) bool {
		tokens = max(tokens, 0)
		usd = max(usd, 0)
		tooManyTokens := reserved.GetTokens() > tokens-a.tokens
		tooManyDollars := reserved.GetUsd() > 0 && reserved.GetUsd() > usd-a.usd
		if a.holders > 0 && (tooManyTokens || tooManyDollars) {
			c.block(r, a)
			return false
		}
		if reserved.GetTokens() > tokens {
			reserved.Tokens = tokens
			shortOf = name(true)
		}
		if reserved.GetUsd() > usd {
			reserved.Usd = usd
			shortOf = name(false)
		}
		return true
	}
	for above := r; above != nil; above = above.parent {
		if left := above.availableTo(r); !fit(&above.account, left.tokens, left.usd, above.budgetName) {
			return false
		}
	}
	for p := range r.payers() {
		name := func(bool) string { return c.dailyBudgetName(p) }
		if c.dailyLimit(p) > 0 && !fit(&c.today(p.account()).account, math.MaxInt64, c.leftToday(r, p), name) {
			return false
		}
	}
	r.rec.Reservation = reserved
	r.rec.ShortOf = shortOf
	c.hold(r)
	return true
}

// fairPart is what a call needs, or less where a budget would otherwise keep calls waiting that their lane has
// room for. Its worker then lowers the cap on output, and asks for the whole if a reply reaches that.
func (c *Core) fairPart(r *run, needed *storev1.Amount) *storev1.Amount {
	part, least := &storev1.Amount{Tokens: needed.GetTokens(), Usd: needed.GetUsd()}, needed.GetLeast()
	for above := r.parent; above != nil && least != nil; above = above.parent {
		calls := min(above.liveBelow, c.limits.Lanes[r.view.GetLane()])
		if calls < 2 {
			continue
		}
		left := above.availableTo(r)
		parts := calls + 1 // one to spare, since what is left shrinks while earlier parts are held
		part.Tokens = min(part.GetTokens(), max(left.tokens/int64(parts), least.GetTokens()))
		part.Usd = min(part.GetUsd(), max(left.usd/float64(parts), least.GetUsd()))
	}
	return part
}

// spentBudget names a budget over r that has nothing left, if there is one.
func (c *Core) spentBudget(r *run) string {
	for above := r; above != nil; above = above.parent {
		if left := above.availableTo(r); left.tokens <= 0 || left.usd <= 0 {
			return above.budgetName(left.tokens <= 0)
		}
	}
	for p := range r.payers() {
		if c.dailyLimit(p) > 0 && c.leftToday(r, p) <= 0 {
			return c.dailyBudgetName(p)
		}
	}
	return ""
}

// left is what remains of r's own budget, reservations apart.
func (r *run) left() amount {
	budget := r.view.GetBudget()
	used := r.view.GetTreeUsage()
	carried := r.rec.GetCarried()
	left := amount{math.MaxInt64 / 2, math.Inf(1)}
	if limit := budget.GetMaxTokens(); limit > 0 {
		left.tokens = limit - record.UncachedTokens(used) - carried.GetTokens()
	}
	if limit := budget.GetMaxCostUsd(); limit > 0 {
		left.usd = limit - used.GetCostUsd() - carried.GetUsd()
	}
	return left
}

func (r *run) budgetName(inTokens bool) string {
	if inTokens {
		return fmt.Sprintf("%s budget of %d tokens (maxTokens)", r.budgetOwner(), r.view.GetBudget().GetMaxTokens())
	}
	return fmt.Sprintf("%s budget of $%g (maxCostUsd)", r.budgetOwner(), r.view.GetBudget().GetMaxCostUsd())
}

func (r *run) budgetOwner() string {
	if r.parent == nil {
		return "the tree's"
	}
	return "run " + record.ShortID(r.view.GetId()) + "'s"
}

// checkRunBudget refuses new runs below a parent, unless its budget and those above it have room.
func checkRunBudget(parent *run, submits ...*busv1.Submit) error {
	runs := 0
	for _, submit := range submits {
		if trait.Counted(submit.GetSpec()) {
			runs++
		}
	}
	for above := parent; above != nil; above = above.parent {
		limit := above.view.GetBudget().GetMaxRuns()
		if limit > 0 && record.CountedRuns(above.rec)+runs > int(limit) {
			return refusal.New(refusal.Budget, "%s budget of %d runs (maxRuns) is spent", above.budgetOwner(), limit)
		}
	}
	return nil
}

func (c *Core) block(r *run, a *account) {
	if r.rec.GetKeepingAlive() {
		c.giveUpKeepAlives(r)
		return
	}
	c.endTurn(r)
	r.blockedOn = a
	a.blocked = append(a.blocked, r)
	if r.view.GetWaitReason() != forBudget {
		r.view.Activity = ""
		c.setState(r, record.Queued, forBudget, 0)
	}
}

func (c *Core) hold(r *run) {
	if reserved := r.rec.GetReservation(); reserved != nil {
		c.eachAccount(r, func(a *account) {
			a.tokens += reserved.GetTokens()
			a.usd += reserved.GetUsd()
			a.holders++
		})
	}
}

// release gives back r's reservation, and lets blocked runs try again: a few while
// others still hold, since a long line would only be blocked anew, and all after the last.
func (c *Core) release(r *run) {
	reserved := r.rec.GetReservation()
	if reserved == nil {
		return
	}
	r.rec.Reservation = nil
	r.rec.ShortOf = ""
	c.eachAccount(r, func(a *account) {
		a.tokens -= reserved.GetTokens()
		a.usd -= reserved.GetUsd()
		a.holders--
		woken := min(2, len(a.blocked))
		if a.holders == 0 {
			a.usd = 0
			woken = len(a.blocked)
		}
		for _, blocked := range a.blocked[:woken] {
			blocked.blockedOn = nil
			c.push(blocked)
			if shown := blocked.queue.labels.current; shown.provider {
				c.showLabel(blocked, shown)
			}
		}
		a.blocked = a.blocked[woken:]
	})
}

// settle replaces r's reservation by what a call used, if one was made.
func (c *Core) settle(r *run, usage *broodv1.Usage, model string) {
	c.release(r)
	if usage == nil {
		return
	}
	if r.rec.GetStartedCall() == "" { // else a tool has called it
		r.view.Model = model
	}
	r.view.Usage = record.AddUsage(r.view.GetUsage(), usage)
	for above := r; above != nil; above = above.parent {
		above.view.TreeUsage = record.AddUsage(above.view.GetTreeUsage(), usage)
		c.touch(above)
	}
	for p := range r.payers() {
		c.today(p.account()).spent += usage.GetCostUsd()
		if p.agent != r.view.GetAgentId() {
			c.batch.out.DailySpend[p.account()] += usage.GetCostUsd()
		}
	}
	spec := r.rec.GetSpec()
	key := SpendKey{
		Project: spec.GetRights().GetProject(),
		UserID:  spec.GetRights().GetUserId(),
		Agent:   r.view.GetAgentId(),
		Model:   model,
		Source:  trait.Source(r.root().rec.GetSpec()),
	}
	c.batch.out.Spend[key] = record.AddUsage(c.batch.out.Spend[key], usage)
}
