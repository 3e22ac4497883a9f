package core

import (
	"fmt"
	"runtime/debug"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

// A Panic is what the core panics with. It names the tree that was being handled, if any.
type Panic struct {
	RootRunID string
	cause     any
	stack     []byte
}

func (p *Panic) Error() string { return fmt.Sprintf("the core panicked: %v\n%s", p.cause, p.stack) }

// namePanic is deferred by each way into the core.
func (c *Core) namePanic() {
	if cause := recover(); cause != nil {
		panic(&Panic{RootRunID: c.focus, cause: cause, stack: debug.Stack()})
	}
	c.focus = ""
}

// focusOn returns a live run or nil, and blames its tree for any panic from here on.
func (c *Core) focusOn(id string) *run {
	r := c.liveRun(id)
	if r != nil {
		c.focus = r.view.GetRootRunId()
	}
	return r
}

// SetAside ends a tree that could not be stored or handled, as part of the next batch.
func (c *Core) SetAside(rootRunID string, now time.Time) {
	defer c.namePanic()
	c.setClock(now)
	if root := c.focusOn(rootRunID); root != nil {
		c.end(root, broodv1.EndReason_END_REASON_SET_ASIDE, record.SetAsideError)
	}
}
