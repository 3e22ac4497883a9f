package core

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

// Every run in a queue shows what that queue waits for, so a change rewrites them
// all. A long queue is rewritten a part at a time, to keep commits short.
const (
	labelsPerBatch = 1000
	labelPause     = 500 * time.Millisecond
	// A queue of up to this many runs is rewritten without a pause, however often its label changes.
	shortQueue = 64
)

// A label is what a queued run shows of its wait. The zero label is a wait for the lane.
type label struct {
	provider bool  // the wait is for a provider
	trouble  bool  // and that provider is down or refusing, so the run's patience runs
	gate     *gate // that holds the queue back, if one does
	activity string
	until    time.Time
}

// labels is how far a queue has come in showing its label.
type labels struct {
	current     label
	unknown     bool // the runs were loaded, and may show any label
	pending     []*run
	pausedUntil time.Time
}

func (c *Core) labelForRoom(q *queue) label {
	if q.folder != "" && c.laneHasRoom(q.first()) {
		return label{activity: waitsForFolder}
	}
	if c.hasRoomForCommand(q) {
		return label{}
	}
	limit := c.longCallsPerOwner(q.lane)
	return label{activity: fmt.Sprintf("its command waits until fewer than %d long ones run", limit)}
}

// label has q's runs show a label, at once or over the next batches.
func (c *Core) label(q *queue, wanted label) {
	state := &q.labels
	outdated := state.unknown || state.current != wanted
	if !outdated && len(state.pending) == 0 {
		return
	}
	if q.length > shortQueue && c.now.Before(state.pausedUntil) {
		c.admitAgainAt(state.pausedUntil)
		return
	}
	if outdated {
		*state = labels{current: wanted, pending: q.runs()}
	}
	for rewritten := 0; len(state.pending) > 0 && rewritten < labelsPerBatch; {
		r := state.pending[0]
		state.pending = state.pending[1:]
		if r.inQueue != nil && r.queue == q && !r.shows(wanted) {
			c.showLabel(r, wanted)
			rewritten++
		}
	}
	state.pausedUntil = c.now.Add(labelPause)
	if len(state.pending) == 0 {
		state.pending = nil
		return
	}
	c.admitAgainAt(state.pausedUntil)
}

func (l label) state() (broodv1.RunState, broodv1.WaitReason) {
	if l.provider {
		return record.Waiting, forProvider
	}
	return record.Queued, forLane
}

func (r *run) shows(l label) bool {
	_, reason := l.state()
	shownUntil := r.view.GetWaitUntil()
	sameUntil := shownUntil == nil && l.until.IsZero() || shownUntil.AsTime().Equal(l.until)
	return r.view.GetWaitReason() == reason && r.view.GetActivity() == l.activity && sameUntil
}

func (c *Core) showLabel(r *run, l label) {
	switch {
	case l.trouble:
		c.enterTrouble(r)
	case r.trouble() != nil && r.trouble().GetFailures() == 0:
		r.rec.ModelCall.Trouble = nil
	}
	r.view.State, r.view.WaitReason = l.state()
	r.view.Activity = l.activity
	r.view.WaitUntil = nil
	if !l.until.IsZero() {
		r.view.WaitUntil = timestamppb.New(l.until)
	}
	c.armTimer(r)
	c.touch(r)
}
