package core

import (
	"cmp"
	"slices"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	"github.com/brood-agents/brood/internal/record"
)

// A tree that only waits for its caller may do so for days, and there may be very many. All but the
// latest are kept encoded, at a quarter of their size. Whatever names one of its runs or sessions
// builds it anew, as a takeover would, so the rest of the core never meets a dormant tree.
const (
	usualAwakeTrees = 1000
	// maxDormantRuns bounds what one answer can cost.
	maxDormantRuns = 32
)

type dormantTree struct {
	packed []byte // a busv1.DormantTree
	timer  timer  // the earliest of its runs'
}

type dormancy struct {
	maxAwake  int
	idle      []*run // roots that have had pending calls, the earliest first
	byRun     map[string]*dormantTree
	bySession map[record.SessionName]*dormantTree
}

func newDormancy() dormancy {
	return dormancy{
		maxAwake:  usualAwakeTrees,
		byRun:     map[string]*dormantTree{},
		bySession: map[record.SessionName]*dormantTree{},
	}
}

// liveRun returns nil for a run that has ended, or never was.
func (c *Core) liveRun(id string) *run {
	if r := c.runs[id]; r != nil {
		return r
	}
	c.rouse(c.dormant.byRun[id])
	return c.runs[id]
}

// sessionInMemory returns nil unless the session has live runs, or has been recalled for this batch.
func (c *Core) sessionInMemory(name record.SessionName) *session {
	if s := c.sessions[name]; s != nil {
		return s
	}
	c.rouse(c.dormant.bySession[name])
	return c.sessions[name]
}

func (c *Core) countLiveRuns() int { return len(c.runs) + len(c.dormant.byRun) }

// noteIdle has r's tree looked at once enough others have come after it.
func (c *Core) noteIdle(r *run) {
	if root := r.root(); len(root.view.GetPendingCalls()) > 0 && !root.notedIdle {
		root.notedIdle = true
		c.dormant.idle = append(c.dormant.idle, root)
	}
}

// packIdleTrees runs between batches.
func (c *Core) packIdleTrees() {
	for d := &c.dormant; len(d.idle) > d.maxAwake; {
		root := d.idle[0]
		d.idle[0] = nil
		d.idle = d.idle[1:]
		root.notedIdle = false
		if runs, canLie := root.appendIfStill(nil); canLie {
			c.pack(runs)
		}
	}
}

// appendIfStill adds r and all below it to runs, unless one of them has anything but its record.
func (r *run) appendIfStill(runs []*run) (_ []*run, isStill bool) {
	waitsForOthers := r.view.GetWaitReason() == forChildren || r.showsWait()
	isAlone := len(r.inbox) == 0 && len(r.session.runs) == 1
	if r.view.GetState() != record.Waiting || !waitsForOthers || !isAlone || len(runs) == maxDormantRuns {
		return nil, false
	}
	runs = append(runs, r)
	for _, child := range r.children {
		if runs, isStill = child.appendIfStill(runs); !isStill {
			return nil, false
		}
	}
	return runs, true
}

func (c *Core) pack(runs []*run) {
	tree, records := &dormantTree{}, &busv1.DormantTree{}
	for _, r := range runs {
		records.Runs = append(records.Runs, r.rec)
		records.Sessions = append(records.Sessions, r.session.rec)
		if r.timer.isSet() && (!tree.timer.isSet() || r.timer.at.Before(tree.timer.at)) {
			c.timers.set(&tree.timer, r.timer.at, func() { c.rouse(tree) })
		}
		c.timers.stop(&r.timer)
		id, name := r.view.GetId(), record.NameOf(r.session.rec)
		delete(c.runs, id)
		delete(c.sessions, name)
		c.dormant.byRun[id] = tree
		c.dormant.bySession[name] = tree
	}
	tree.packed, _ = records.MarshalVT() // as their commit has
}

// rouse does nothing for nil.
func (c *Core) rouse(tree *dormantTree) {
	if tree == nil {
		return
	}
	records := &busv1.DormantTree{}
	if err := records.UnmarshalVT(tree.packed); err != nil {
		panic(err) // pack wrote it
	}
	c.timers.stop(&tree.timer)
	for _, rec := range records.GetSessions() {
		delete(c.dormant.bySession, record.NameOf(rec))
		c.addSession(rec)
	}
	focus := c.focus
	runs := c.restoreRuns(records.GetRuns())
	c.focus = focus
	for _, r := range runs {
		delete(c.dormant.byRun, r.view.GetId())
		r.updateShare()
	}
	c.addLoad(runs[0], load{trees: -1}) // it has counted all along
	c.noteIdle(runs[0])
}

// rouseTreesOf rouses all of one user's.
func (c *Core) rouseTreesOf(userID string) {
	var names []record.SessionName
	for name := range c.dormant.bySession {
		if name.UserID == userID {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(a, b record.SessionName) int { return cmp.Compare(a.Key, b.Key) })
	for _, name := range names {
		c.rouse(c.dormant.bySession[name])
	}
}
