package core

import (
	"maps"
	"time"

	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/trait"
)

const (
	// prefixWait is the longest that siblings wait for the first one's first token.
	prefixWait = 5 * time.Second
	// prefixLife is a little less than the five minutes for which providers keep an unused prefix.
	prefixLife = 4 * time.Minute
	// Past this many prefixes, those that have expired are dropped.
	manyPrefixes = 1024
)

// A prefix is the start of a prompt that sub-agents in the same role share. A
// provider can serve it from its cache only once a reply to it has begun, so
// the first run writes it and the others wait. Nothing of this is stored: after
// a takeover they simply go ahead.
type prefix struct {
	key     string
	writing bool
	expires time.Time
	waiters []*run
	timer   timer
}

// prefixKey names what r's first request shares with others, or is empty if that would not be cached.
func (r *run) prefixKey(choice gateChoice) string {
	firstCall := r.view.GetUsage().GetModelCalls() == 0 && record.Predecessor(r.view) == ""
	if r.parent == nil || r.isPeer() || !firstCall || !r.isCachedAt(choice) {
		return ""
	}
	if r.view.GetCreatedAt().AsTime().Before(r.rec.GetPrompt().GetCachedUntil().AsTime()) { // its parent wrote it
		return ""
	}
	key := choice.gate.rec.GetId() + " " + trait.Role(r.rec)
	if r.isFork() {
		key += r.view.GetParentRunId()
	}
	return key
}

// isFork reports whether r, a sub-agent, found a conversation in its session.
func (r *run) isFork() bool {
	if r.view.GetStartedAt() == nil {
		return r.session.rec.GetLength() > 0
	}
	return r.rec.GetFirstSeq() > 0
}

func (c *Core) prefixOf(r *run, choice gateChoice) *prefix {
	p := c.prefixes[r.prefixKey(choice)]
	if p == nil || !p.writing && !c.now.Before(p.expires) {
		return nil
	}
	return p
}

func (c *Core) prefixIsKnown(r *run, choice gateChoice) bool { return c.prefixOf(r, choice) != nil }

// awaitPrefix makes r wait if another run is writing its prefix, and reports whether it did.
func (c *Core) awaitPrefix(r *run, choice gateChoice) bool {
	p := c.prefixOf(r, choice)
	if p == nil || !p.writing {
		return false
	}
	c.endTurn(r)
	r.awaitedPrefix = p
	p.waiters = append(p.waiters, r)
	c.showLabel(r, label{
		provider: true,
		activity: aboutModel(choice.gate.rec.GetModel(), "a sibling is caching the prompt that they share"),
		until:    p.timer.at,
	})
	return true
}

// writePrefix notes that r's call is under way. It returns r's prefix if this call is the first to send it.
func (c *Core) writePrefix(r *run, choice gateChoice) *prefix {
	if known := c.prefixOf(r, choice); known != nil {
		known.expires = c.now.Add(prefixLife)
		return nil
	}
	key := r.prefixKey(choice)
	if key == "" {
		return nil
	}
	if len(c.prefixes) >= manyPrefixes {
		maps.DeleteFunc(c.prefixes, func(_ string, p *prefix) bool { return !c.now.Before(p.expires) })
	}
	p := &prefix{key: key, writing: true, expires: c.now.Add(prefixLife)}
	c.prefixes[key] = p
	c.timers.set(&p.timer, c.now.Add(prefixWait), func() { c.releasePrefix(p) })
	return p
}

func (c *Core) prefixWritten(p *permit) {
	if p.prefix != nil {
		c.releasePrefix(p.prefix)
		p.prefix = nil
	}
}

// abandonPrefix lets another run write the prefix of a call that ended without a first token.
func (c *Core) abandonPrefix(p *permit) {
	if p.prefix != nil && p.prefix.writing {
		delete(c.prefixes, p.prefix.key)
		c.releasePrefix(p.prefix)
	}
}

func (c *Core) releasePrefix(p *prefix) {
	c.timers.stop(&p.timer)
	p.writing = false
	for _, r := range p.waiters {
		r.awaitedPrefix = nil
		c.enterQueue(r)
	}
	p.waiters = nil
}
