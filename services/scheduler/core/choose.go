package core

import (
	"slices"
	"strings"
	"time"
)

// fallbackAfter is how long a run waits for a model in trouble before it tries the next.
const fallbackAfter = 30 * time.Second

// A modelOption is one route of a run's plan, with the keys that the run may still try.
type modelOption struct {
	route    int
	provider string
	keys     []keyOption
}

type keyOption struct {
	key    int
	gateID string
}

// A gateChoice is the gate that admits a run now, or what holds the run back.
// With neither, the run makes no model call.
type gateChoice struct {
	gate       *gate
	route, key int
	hold       *hold
}

// A hold is why a gate does not admit a call.
type hold struct {
	gate      *gate
	trouble   bool      // the gate is closed; otherwise the call is only paced
	limiter   *limiter  // that paces it
	recheckAt time.Time // zero if only another call's end can change it
}

func providerOf(model string) string {
	provider, _, _ := strings.Cut(model, "/")
	return provider
}

// needsPermit reports whether r's next act is a model call, at gates that are known.
func (r *run) needsPermit() bool {
	return len(r.rec.GetOpenCalls()) == 0 && len(r.rec.GetModelRoutes().GetRoutes()) > 0
}

// firstRoute is the place in r's plan of the model in use.
func (r *run) firstRoute() int {
	for i, route := range r.rec.GetModelRoutes().GetRoutes() {
		if route.GetModel() == r.rec.GetModelCall().GetModel() {
			return i
		}
	}
	return 0
}

// modelOptions lists what r may try, from the model in use on and then round to those before it.
func (r *run) modelOptions() []modelOption {
	if !r.needsPermit() {
		return nil
	}
	routes := r.rec.GetModelRoutes().GetRoutes()
	ruledOut := r.trouble().GetRuledOut()
	var options []modelOption
	for step := range routes {
		i := (r.firstRoute() + step) % len(routes)
		option := modelOption{route: i, provider: providerOf(routes[i].GetModel())}
		for key := range routes[i].GetKeyIds() {
			if id := gateID(routes[i], key); !slices.Contains(ruledOut, id) {
				option.keys = append(option.keys, keyOption{key, id})
			}
		}
		if len(option.keys) > 0 {
			options = append(options, option)
		}
	}
	return options
}

// chooseGate finds the gate for the next model call of r, which belongs in q.
func (c *Core) chooseGate(r *run, q *queue) gateChoice {
	choice := c.chooseAmong(r, q, func(g *gate) bool { return !g.isRefused(c.now) })
	if choice.gate == nil && choice.hold == nil {
		// Every key has been refused, but that may have been mended. One call finds out.
		choice = c.chooseAmong(r, q, func(*gate) bool { return true })
	}
	return choice
}

func (c *Core) chooseAmong(r *run, q *queue, usable func(*gate) bool) gateChoice {
	var first *hold
	for _, option := range q.models {
		choice, worthWaiting := c.chooseKey(r, q, option, usable)
		if choice.gate != nil {
			return choice
		}
		first = mergeHolds(first, choice.hold)
		if worthWaiting {
			break
		}
	}
	return gateChoice{hold: first}
}

// chooseKey picks the first of a model's keys that admits r. Staying with the
// first keeps the provider's cache warm. Failing that, it reports whether to
// wait for this model rather than move on to a fallback.
func (c *Core) chooseKey(r *run, q *queue, option modelOption, usable func(*gate) bool) (_ gateChoice, wait bool) {
	route := r.rec.GetModelRoutes().GetRoutes()[option.route]
	var first *hold
	var earlyProbe gateChoice
	for _, key := range option.keys {
		g := c.gateAt(route, key.key, key.gateID)
		if !usable(g) {
			continue
		}
		choice := gateChoice{gate: g, route: option.route, key: key.key}
		h := c.holdAt(r, q, choice)
		switch {
		case h != nil:
			first = mergeHolds(first, h)
			wait = wait || !h.trouble || c.fallbackTime(g).After(c.now)
		case !g.rec.GetProbing() || c.now.Sub(g.rec.GetUpdatedAt().AsTime()) >= fallbackAfter:
			return choice, false
		case earlyProbe.gate == nil: // a key that has only just failed is tried if no other admits
			earlyProbe = choice
		}
	}
	if earlyProbe.gate != nil {
		return earlyProbe, false
	}
	return gateChoice{hold: first}, wait
}

// fallbackTime is when runs give up on a closed gate for another model. It is
// zero, which is at once, if the provider has said that it stays closed past that.
func (c *Core) fallbackTime(g *gate) time.Time {
	at := g.rec.GetTroubleSince().AsTime().Add(fallbackAfter)
	if g.rec.GetAsked() && g.closedUntil().After(at) {
		return time.Time{}
	}
	return at
}

// holdAt returns what keeps a gate from admitting r now, or nil.
func (c *Core) holdAt(r *run, q *queue, choice gateChoice) *hold {
	g := choice.gate
	if c.now.Before(g.closedUntil()) {
		h := &hold{gate: g, trouble: true, recheckAt: g.closedUntil()}
		if at := c.fallbackTime(g); at.After(c.now) {
			h.recheckAt = earliest(h.recheckAt, at)
		}
		return h
	}
	for _, l := range [...]*limiter{g.provider, &g.limiter} {
		if l.claimed || l.concurrent > 0 && l.running >= l.concurrent {
			return &hold{gate: g, limiter: l}
		}
		if len(l.rec.GetBuckets()) == 0 {
			continue
		}
		need := demandOf(c.expectedTokens(r, choice))
		if delay := l.delay(need, q.interactive, c.now); delay > 0 {
			return &hold{gate: g, limiter: l, recheckAt: c.now.Add(delay)}
		}
	}
	if delay := g.paceDelay(c.now); delay > 0 {
		return &hold{gate: g, limiter: &g.limiter, recheckAt: c.now.Add(delay)}
	}
	return nil
}

// mergeHolds returns the hold to show of two, either of which may be nil: the one that may end sooner, else the first.
func mergeHolds(first, second *hold) *hold {
	if first == nil {
		return second
	}
	if second == nil {
		return first
	}
	shown := first
	if second.mayEndBefore(first) {
		shown = second
	}
	shown.recheckAt = earliest(first.recheckAt, second.recheckAt)
	return shown
}

func (h *hold) mayEndBefore(other *hold) bool {
	switch {
	case !h.trouble || !other.trouble:
		return other.trouble
	case !h.gate.rec.GetAsked() || !other.gate.rec.GetAsked():
		return other.gate.rec.GetAsked()
	default:
		return h.gate.closedUntil().Before(other.gate.closedUntil())
	}
}

// claim keeps a limiter for the run that it holds back. Else small calls could keep a large one out for ever.
func (c *Core) claim(h *hold) {
	if h.limiter != nil && !h.limiter.claimed {
		h.limiter.claimed = true
		c.claims = append(c.claims, h.limiter)
	}
}

func (c *Core) releaseClaims() {
	for _, l := range c.claims {
		l.claimed = false
	}
	c.claims = c.claims[:0]
}

func (h *hold) label() label {
	rec := h.gate.rec
	l := label{provider: true, trouble: h.trouble, gate: h.gate}
	switch {
	case h.trouble:
		l.activity = aboutModel(rec.GetModel(), rec.GetError())
	case h.limiter == h.gate.provider:
		l.activity = aboutModel(rec.GetModel(), "paced by models.providers."+h.limiter.rec.GetId()+".limits")
	default:
		l.activity = aboutModel(rec.GetModel(), "paced to stay within its rate limit")
	}
	if h.trouble && rec.GetAsked() {
		l.until = h.gate.closedUntil()
	}
	return l
}

func aboutModel(model, why string) string { return model + ": " + why }
