package core

import (
	"time"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
)

// A provider that refuses calls without saying how many it takes is paced by
// trial. A refusal halves the rate, and each reply raises it: slowly near the
// rate that was last refused, and quickly once well past it.
const (
	slowestPace = 1.0 / 60 // calls a second

	// Growth is bounded for each reply and for each second, so that it suits both low and high rates.
	slowGrowthPerReply  = 0.02
	slowGrowthPerSecond = 0.05
	fastGrowthPerReply  = 0.1
	fastGrowthPerSecond = 1.0
	wellPastRefusal     = 1.25

	// A pace that has drawn no refusal for this long is dropped.
	paceLife = 10 * time.Minute
	// paceSlack lets calls catch up after a timer has fired late.
	paceSlack = 100 * time.Millisecond
	// recentSpan is the longest time over which the rate of calls is measured.
	recentSpan = 10 * time.Second
)

// pacer is the part of a gate's pace that need not outlive a leader.
type pacer struct {
	nextCallAt  time.Time
	recentSince time.Time
	recentCalls int
}

// paceDelay is how long until the learned pace allows another call.
func (g *gate) paceDelay(now time.Time) time.Duration {
	if g.rec.GetPace() == nil {
		return 0
	}
	return max(g.nextCallAt.Sub(now), 0)
}

func gapOf(pace *storev1.LearnedPace) time.Duration {
	return time.Duration(float64(time.Second) / pace.GetPerSecond())
}

func (g *gate) countCall(now time.Time) {
	if now.Sub(g.recentSince) > recentSpan {
		g.recentSince = now
		g.recentCalls = 0
	}
	g.recentCalls++
	if pace := g.rec.GetPace(); pace != nil {
		g.nextCallAt = latest(g.nextCallAt, now.Add(-paceSlack)).Add(gapOf(pace))
	}
}

func (c *Core) slowDown(g *gate) {
	pace := g.rec.GetPace()
	if pace == nil {
		recent := float64(g.recentCalls) / max(c.now.Sub(g.recentSince).Seconds(), 1)
		g.rec.Pace = &storev1.LearnedPace{PerSecond: max(recent/2, 1), RefusedAt: c.stamp}
		return
	}
	pace.RefusedPerSecond = pace.GetPerSecond()
	pace.PerSecond = max(pace.GetPerSecond()/2, slowestPace)
	pace.RefusedAt = c.stamp
}

func (c *Core) speedUp(g *gate) {
	pace := g.rec.GetPace()
	if pace == nil {
		return
	}
	c.touchLimiter(&g.limiter)
	holdsNobodyBack := !g.claimed
	if holdsNobodyBack && c.now.Sub(pace.GetRefusedAt().AsTime()) > paceLife {
		g.rec.Pace = nil
		return
	}
	rate := pace.GetPerSecond()
	if rate > pace.GetRefusedPerSecond()*wellPastRefusal {
		pace.PerSecond += min(rate*fastGrowthPerReply, fastGrowthPerSecond)
	} else {
		pace.PerSecond += min(rate*slowGrowthPerReply, slowGrowthPerSecond)
	}
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// earliest returns the earlier of two times, of which a zero one is never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
