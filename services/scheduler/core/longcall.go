package core

import (
	"time"

	"google.golang.org/protobuf/proto"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// A lane bounds model calls, and a run in a long tool call makes none. So after
// longCallAfter it gives up its slot, and counts against its owner's and its
// worker's room for long calls instead. It queues again for what follows.
const (
	longCallAfter      = time.Second
	minLongCallsAtOnce = 32 // for one owner
	longCallsPerWorker = 256
)

func (c *Core) longCallsPerOwner(lane broodv1.Lane) int {
	return max(minLongCallsAtOnce, c.limits.Lanes[lane])
}

func (c *Core) ownerHasRoom(owner string, lane broodv1.Lane) bool {
	return c.longCalls[owner] < c.longCallsPerOwner(lane)
}

func (c *Core) hasRoomForLongCall(r *run) bool {
	return c.ownerHasRoom(r.owner, r.view.GetLane()) && r.lease.holder.longCalls < longCallsPerWorker
}

// commandsOf names r's owner if r waits for room to run a command.
func (r *run) commandsOf() string {
	if r.rec.GetAwaitsCommand() {
		return r.owner
	}
	return ""
}

func (c *Core) hasRoomForCommand(q *queue) bool {
	return q.commandsOf == "" || c.ownerHasRoom(q.commandsOf, q.lane)
}

// startCall commits the intent to make a call with side effects, unless r must queue for it first.
func (c *Core) startCall(r *run, step *busv1.Step) {
	command := step.GetCommand()
	if !c.regainSlot(r) || command && !c.hasRoomForLongCall(r) {
		r.rec.AwaitsCommand = command
		c.requeue(r)
		return
	}
	if limit := step.GetCallLimit(); limit != nil && !c.reserveAmount(r, proto.CloneOf(limit)) {
		return
	}
	r.rec.StartedCall = step.GetStartCall()
	c.watchForLongCall(r, command)
}

// watchForLongCall frees r's slot if its call goes on. A command was admitted with room
// to do so, and any other call keeps its slot for as long as there is none.
func (c *Core) watchForLongCall(r *run, admitted bool) {
	l := r.lease
	if !l.hasSlot || l.longCallTimer.isSet() {
		return
	}
	c.timers.set(&l.longCallTimer, c.now.Add(longCallAfter), func() {
		switch {
		case r.lease != l: // it was called off
		case admitted || c.hasRoomForLongCall(r):
			r.rec.Slotless = true
			c.touch(r)
			c.beginLongCall(r)
		default:
			c.watchForLongCall(r, false)
		}
	})
}

func (c *Core) beginLongCall(r *run) {
	c.giveUpSlot(r, r.lease)
	r.lease.inLongCall = true
	r.lease.holder.longCalls++
	c.longCalls[r.owner]++
}

func (c *Core) endLongCall(r *run, l *lease) {
	c.timers.stop(&l.longCallTimer)
	if !l.inLongCall {
		return
	}
	l.inLongCall = false
	l.holder.longCalls--
	c.longCalls[r.owner]--
	if c.longCalls[r.owner] == 0 {
		delete(c.longCalls, r.owner)
	}
}

// regainSlot ends r's tool call, and reports whether r has a slot to go on with.
func (c *Core) regainSlot(r *run) bool {
	c.endLongCall(r, r.lease)
	r.rec.Slotless = false
	if !r.lease.hasSlot && c.laneHasRoom(r) && c.laneOf(r).queued == 0 {
		c.takeSlot(r)
	}
	return r.lease.hasSlot
}
