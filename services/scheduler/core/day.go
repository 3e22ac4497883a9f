package core

import (
	"fmt"
	"iter"
	"maps"
	"time"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/trait"
)

// A day is what one payer has spent and reserved today, in UTC.
type day struct {
	account
	spent float64
}

// A payer is whoever has a daily budget: an agent, or an account that a run's rights name.
type payer struct {
	agent  string
	budget *storev1.DailyBudget // if it is no agent
}

func (p payer) account() string {
	if p.budget != nil {
		return p.budget.GetAccount()
	}
	return p.agent
}

// dailyLimit is 0 for a payer that has none.
func (c *Core) dailyLimit(p payer) float64 {
	if p.budget != nil {
		return p.budget.GetUsd()
	}
	return c.limits.Agents[p.agent].DailyCostUSD
}

func (c *Core) dailyBudgetName(p payer) string {
	if p.budget != nil {
		return fmt.Sprintf("%s daily budget of $%g", p.budget.GetOwner(), p.budget.GetUsd())
	}
	return fmt.Sprintf("agent %s's daily budget of $%g (dailyCostUsd)", p.agent, c.dailyLimit(p))
}

func (c *Core) today(account string) *day {
	if date := c.now.Truncate(24 * time.Hour); date.After(c.date) {
		c.date = date
		maps.DeleteFunc(c.days, func(_ string, d *day) bool {
			d.spent = 0
			return d.holders == 0 && len(d.blocked) == 0
		})
	}
	d := c.days[account]
	if d == nil {
		d = &day{}
		c.days[account] = d
	}
	return d
}

// payers lists those against whose days r's spending counts: its own agent, those
// of the runs above it, the sponsors of its tree, and the accounts of its rights.
func (r *run) payers() iter.Seq[payer] {
	return func(yield func(payer) bool) {
		root := r
		for above := r; above != nil; above = above.parent {
			root = above
			agent := above.view.GetAgentId()
			if !above.parent.hasAgent(agent) && !yield(payer{agent: agent}) {
				return
			}
		}
		for _, agent := range trait.Sponsors(root.rec.GetSpec()) {
			if !r.hasAgent(agent) && !yield(payer{agent: agent}) {
				return
			}
		}
		for _, budget := range r.rec.GetSpec().GetRights().GetDailyBudgets() {
			if !yield(payer{budget: budget}) {
				return
			}
		}
	}
}

// hasAgent reports whether r, which may be nil, or a run above it is an agent's.
func (r *run) hasAgent(agent string) bool {
	return r != nil && (r.view.GetAgentId() == agent || r.parent.hasAgent(agent))
}

// leftToday is what r may use of a payer's daily budget, reservations apart.
func (c *Core) leftToday(r *run, p payer) float64 {
	left := c.dailyLimit(p) - c.today(p.account()).spent
	for above := r.parent; above != nil; above = above.parent {
		if p.budget != nil || above.hasAgent(p.agent) {
			left -= above.share.usd
		}
	}
	return left
}
