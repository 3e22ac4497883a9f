package core

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
)

const (
	// The wait before a probe doubles from firstBackoff to usualBackoff. In a
	// long outage it then grows to a sixtieth of the outage, up to longestBackoff.
	firstBackoff   = 250 * time.Millisecond
	usualBackoff   = 5 * time.Second
	longestBackoff = time.Minute
	// shortestRest follows a rate limit that names no wait.
	shortestRest = time.Second
	longestRest  = time.Hour
	// probeTime is how long a probe has the gate to itself.
	probeTime = 30 * time.Second

	refusedKeyRest  = time.Minute
	spentCreditRest = 10 * time.Minute
	windowLife      = 24 * time.Hour

	// usualOutput stands in for the length of a reply, in tokens, until a gate has seen some.
	usualOutput = 500
)

// A gate admits the calls to one model with one key at one address.
//
// It is open, and then held to its limiter and its learned pace, or closed
// until a time. After that time a closed gate lets single probes through until
// one is answered. It heeds only the calls that were admitted since its last
// change, so that a crowd of late refusals counts as one.
type gate struct {
	limiter
	pacer
	provider *limiter

	servedTicket uint64  // of the latest call that was answered
	failedRunID  string  // a run that has failed here since then
	lastError    string  // that run's
	backingOff   int     // runs that wait by themselves after failing here
	meanOutput   float64 // tokens
}

func gateID(route *storev1.ModelRoute, key int) string {
	return route.GetModel() + " " + route.GetAddress() + " " + route.GetKeyIds()[key]
}

func (c *Core) addGate(rec *storev1.GateRecord) *gate {
	g := &gate{
		limiter: limiter{rec: rec}, provider: c.providerLimiter(providerOf(rec.GetModel())), meanOutput: usualOutput,
	}
	c.gates[rec.GetId()] = g
	return g
}

func (c *Core) gateAt(route *storev1.ModelRoute, key int, id string) *gate {
	if g := c.gates[id]; g != nil {
		return g
	}
	return c.addGate(&storev1.GateRecord{
		Id: id, Model: route.GetModel(), Address: route.GetAddress(), KeyId: route.GetKeyIds()[key],
	})
}

func (g *gate) isClosed(now time.Time) bool { return g.rec.GetProbing() || now.Before(g.closedUntil()) }

func (g *gate) closedUntil() time.Time { return g.rec.GetClosedUntil().AsTime() }

func (g *gate) isRefused(now time.Time) bool { return now.Before(g.rec.GetRefusedUntil().AsTime()) }

func (g *gate) heeds(p *storev1.Permit) bool { return p.GetTicket() > g.rec.GetChangedTicket() }

func (c *Core) hasAnswered(address string) bool {
	for _, g := range c.gates {
		if g.rec.GetAddress() == address && g.rec.GetAnswered() {
			return true
		}
	}
	return false
}

// backoff is the wait after this many failures in a row, of which the first was at since.
func (c *Core) backoff(failures int32, since *timestamppb.Timestamp) time.Duration {
	longest := min(max(usualBackoff, c.now.Sub(since.AsTime())/60), longestBackoff)
	return min(firstBackoff<<min(failures-1, 10), longest)
}

// closeGate closes g for the wait that the provider asked for, or else for a backoff of at least atLeast.
func (c *Core) closeGate(g *gate, report *busv1.ModelReport, atLeast time.Duration) {
	rec := g.rec
	if rec.GetTroubleSince() == nil {
		rec.TroubleSince = c.stamp
	}
	rec.Closings++
	wait := min(report.GetRetryAfter().AsDuration(), longestRest)
	rec.Asked = wait > 0
	if !rec.GetAsked() {
		wait = max(c.backoff(rec.GetClosings(), rec.GetTroubleSince()), atLeast)
	}
	rec.ClosedUntil = timestamppb.New(c.now.Add(wait))
	rec.Probing = true
	rec.Error = report.GetError()
	rec.ChangedTicket = c.ticket()
	c.touchLimiter(&g.limiter)
}

// setNextProbe moves the time at which a closed gate lets its next call through.
func (c *Core) setNextProbe(g *gate, after time.Duration) {
	g.rec.ClosedUntil = timestamppb.New(c.now.Add(after))
	g.rec.Asked = false
	c.touchLimiter(&g.limiter)
}

// noteBegun takes in that the provider has begun to answer a call.
func (c *Core) noteBegun(g *gate, p *storev1.Permit) {
	rec := g.rec
	c.noteAnswered(g)
	if !g.heeds(p) || rec.GetClosedUntil() == nil && rec.GetRefusedUntil() == nil {
		return
	}
	rec.ClosedUntil = nil
	rec.RefusedUntil = nil
	rec.Probing = false
	rec.Asked = false
	c.touchLimiter(&g.limiter)
}

func (c *Core) noteAnswered(g *gate) {
	if !g.rec.GetAnswered() {
		g.rec.Answered = true
		c.touchLimiter(&g.limiter)
	}
}

// noteReply takes in a whole reply. Only that ends the gate's trouble: a stream can begin and then fail.
func (c *Core) noteReply(g *gate, p *storev1.Permit, outputTokens int64) {
	c.noteBegun(g, p)
	g.servedTicket = max(g.servedTicket, p.GetTicket())
	g.failedRunID = ""
	g.lastError = ""
	g.meanOutput += (float64(outputTokens) - g.meanOutput) / 8
	if g.rec.GetTroubleSince() != nil && (g.heeds(p) || p.GetProbe()) {
		g.rec.TroubleSince = nil
		g.rec.Closings = 0
		c.touchLimiter(&g.limiter)
	}
	if g.heeds(p) {
		c.speedUp(g)
	}
}

func (c *Core) noteCaching(g *gate, cachedTokens int64) {
	if cachedTokens > 0 && !g.rec.GetCaches() {
		g.rec.Caches = true
		c.touchLimiter(&g.limiter)
	}
}

func (c *Core) noteWindow(g *gate, tokens int32) {
	if tokens > 0 {
		g.rec.Window = tokens
		g.rec.WindowUntil = timestamppb.New(c.now.Add(windowLife))
		c.touchLimiter(&g.limiter)
	}
}

func (g *gate) window(now time.Time) int32 {
	if now.Before(g.rec.GetWindowUntil().AsTime()) {
		return g.rec.GetWindow()
	}
	return 0
}

func (c *Core) noteRateLimit(g *gate, p *storev1.Permit, report *busv1.ModelReport) {
	if !g.heeds(p) {
		return
	}
	need := permitDemand(p)
	explained := slices.ContainsFunc(report.GetAllowances(), func(stated *busv1.Allowance) bool {
		return stated.GetMeter() <= meterTokens && stated.GetRemaining() < need[stated.GetMeter()]
	})
	paced := explained || g.rec.GetPace() != nil
	// A refused probe shows only that the rest was too short.
	if !explained && !p.GetProbe() {
		c.slowDown(g)
	}
	c.closeGate(g, report, shortestRest)
	// A pace keeps a crowd from following the rest, so nobody need wait for a probe unless that has failed too.
	g.rec.Probing = !paced || g.rec.GetClosings() > 1
}

// noteFailure closes g once two runs have failed at it, since one run's failure may be its own.
// One that has gone on failing while others were served is alone, and does not count.
func (c *Core) noteFailure(g *gate, r *run, p *storev1.Permit, report *busv1.ModelReport, alone bool) {
	switch {
	case !g.heeds(p):
	case g.rec.GetProbing():
		c.closeGate(g, report, 0)
	case alone:
	case g.failedRunID != "" && g.failedRunID != r.view.GetId():
		c.closeGate(g, report, 0)
	default:
		g.failedRunID = r.view.GetId()
		g.lastError = report.GetError()
	}
}

func (c *Core) refuseKey(g *gate, rest time.Duration, why string) {
	g.rec.RefusedUntil = timestamppb.New(c.now.Add(rest))
	g.rec.Error = why
	g.rec.ChangedTicket = c.ticket()
	c.touchLimiter(&g.limiter)
}
