package core

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/brood-agents/brood/internal/record"
)

// A provider drops a prompt from its cache after some minutes, and writing it again costs about twelve
// reads. So a parent that waits for longer gets a short turn to read it, for as long as its worker has
// said that this pays. Such a turn is admitted as any other, but is given up rather than wait.

// keepAliveLead leaves a keep-alive time to get a slot.
const keepAliveLead = 20 * time.Second

// keepAliveTime reports whether r has a keep-alive coming, and when.
func (r *run) keepAliveTime() (at time.Time, isComing bool) {
	prompt := r.rec.GetPrompt()
	if prompt.GetKeepAlives() == 0 || r.view.GetState() != record.Waiting || r.view.GetWaitReason() != forChildren {
		return at, false
	}
	return prompt.GetCachedUntil().AsTime().Add(-keepAliveLead), true
}

func (c *Core) startKeepAlive(r *run) {
	if r.session.writer != nil || c.isUncached(r) { // a writer's own calls keep the conversation cached
		c.giveUpKeepAlives(r)
		return
	}
	r.rec.KeepingAlive = true
	c.ready(r)
}

func (c *Core) isUncached(r *run) bool {
	return !c.now.Before(r.rec.GetPrompt().GetCachedUntil().AsTime())
}

// isOnlyKeepingAlive reports whether r's coming turn is a keep-alive. It becomes a usual one if results have come.
func (c *Core) isOnlyKeepingAlive(r *run) bool {
	if r.rec.GetKeepingAlive() && !r.yields() {
		r.rec.KeepingAlive = false
		c.touch(r)
	}
	return r.rec.GetKeepingAlive()
}

// giveUpKeepAlives has r, which is in no queue, wait for its children with no more of them.
func (c *Core) giveUpKeepAlives(r *run) {
	r.rec.KeepingAlive = false
	r.rec.Prompt = proto.CloneOf(r.rec.GetPrompt())
	r.rec.Prompt.KeepAlives = 0
	c.park(r, forChildren, 0)
}
