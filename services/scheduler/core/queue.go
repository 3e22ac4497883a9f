package core

import (
	"container/list"
	"encoding/binary"
	"maps"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// maxIdleQueues bounds the empty queues that are kept for reuse.
const maxIdleQueues = 256

// A queue holds ready runs that need the same things: a slot in one lane, and a
// permit from the same gates. So if its first run cannot start, none can, and
// runs that need something else are never stuck behind it.
//
// Each project has queues of its own, so projects take turns. Within a queue owners take turns,
// then an owner's trees, and within a tree the first in is the first out.
type queue struct {
	lane        broodv1.Lane
	interactive bool
	suspicion   int32  // of its runs, if they are suspects
	commandsOf  string // the owner whose room for commands they wait for, if any
	folder      string // that they wait for, if any
	models      []modelOption

	length  int
	owners  list.List                // of *ownerRuns
	byOwner map[string]*list.Element // into owners
	byTree  map[string]*list.Element // into an owner's trees, by root id

	blockedInPass uint64    // the last pass of admit in which its first run could not start
	servedTicket  uint64    // when it last started a turn
	passedOver    int       // turns that people have started ahead of it since
	nextReview    time.Time // see reviewIsDue
	labels        labels
}

type ownerRuns struct {
	trees list.List // of *list.List, each one tree's runs
}

// queueFor returns the queue in which r belongs as it is now.
func (c *Core) queueFor(r *run) *queue {
	key := r.appendQueueKey(c.queueKey[:0])
	c.queueKey = key
	if q := c.queues[string(key)]; q != nil {
		return q
	}
	if len(c.queues) > len(c.waiting)+maxIdleQueues {
		c.dropIdleQueues()
	}
	q := &queue{
		lane:        r.view.GetLane(),
		interactive: r.isInteractive(),
		suspicion:   r.suspicion(),
		commandsOf:  r.commandsOf(),
		folder:      r.awaitedFolder,
		models:      r.modelOptions(),
		byOwner:     map[string]*list.Element{},
		byTree:      map[string]*list.Element{},
	}
	c.queues[string(key)] = q
	return q
}

// dropIdleQueues also drops the gates that never had anything to store, such as those of made-up models.
func (c *Core) dropIdleQueues() {
	maps.DeleteFunc(c.queues, func(_ string, q *queue) bool { return q.length == 0 })
	maps.DeleteFunc(c.gates, func(_ string, g *gate) bool { return g.rec.GetUpdatedAt() == nil && g.running == 0 })
}

// appendQueueKey appends a run's project, and all that queueFor copies from it.
func (r *run) appendQueueKey(key []byte) []byte {
	key = append(key, byte(r.view.GetLane()), byte(r.suspicion()))
	if r.isInteractive() {
		key = append(key, 1)
	} else {
		key = append(key, 0)
	}
	key = appendText(key, r.view.GetProject())
	key = appendText(key, r.commandsOf())
	key = appendText(key, r.awaitedFolder)
	if !r.needsPermit() {
		return key
	}
	key = append(key, byte(r.firstRoute()))
	for _, route := range r.rec.GetModelRoutes().GetRoutes() {
		key = appendText(key, route.GetModel())
		key = appendText(key, route.GetAddress())
		for _, id := range route.GetKeyIds() {
			key = appendText(key, id)
		}
		key = appendText(key, "")
	}
	for _, id := range r.trouble().GetRuledOut() {
		key = appendText(key, id)
	}
	return key
}

func appendText(key []byte, text string) []byte {
	key = binary.AppendUvarint(key, uint64(len(text)))
	return append(key, text...)
}

// push puts r at the end of its queue.
func (c *Core) push(r *run) {
	q := c.queueFor(r)
	if q.length == 0 {
		c.waiting = append(c.waiting, q)
	}
	q.length++
	c.lanes[q.lane].queued++

	owner := q.byOwner[r.owner]
	if owner == nil {
		owner = q.owners.PushBack(&ownerRuns{})
		q.byOwner[r.owner] = owner
	}
	root := r.view.GetRootRunId()
	tree := q.byTree[root]
	if tree == nil {
		tree = treesOf(owner).PushBack(list.New())
		q.byTree[root] = tree
	}
	r.queue = q
	r.inQueue = runsOf(tree).PushBack(r)
}

// unqueue takes r out of the queue that it is in.
func (c *Core) unqueue(r *run) {
	q := r.queue
	root := r.view.GetRootRunId()
	owner, tree := q.byOwner[r.owner], q.byTree[root]
	runsOf(tree).Remove(r.inQueue)
	r.inQueue = nil
	if runsOf(tree).Len() == 0 {
		treesOf(owner).Remove(tree)
		delete(q.byTree, root)
	}
	if treesOf(owner).Len() == 0 {
		q.owners.Remove(owner)
		delete(q.byOwner, r.owner)
	}

	c.lanes[q.lane].queued--
	q.length--
	if q.length == 0 {
		c.waiting = without(c.waiting, q)
		q.passedOver = 0
		q.labels = labels{}
	}
}

// sendBack puts r's owner and tree behind all others. That happens when one of
// its turns starts and again when it ends, so whoever arrived meanwhile goes next.
func (q *queue) sendBack(r *run) {
	owner := q.byOwner[r.owner]
	if owner == nil {
		return
	}
	q.owners.MoveToBack(owner)
	if tree := q.byTree[r.view.GetRootRunId()]; tree != nil {
		treesOf(owner).MoveToBack(tree)
	}
}

func (q *queue) first() *run {
	tree := treesOf(q.owners.Front()).Front()
	return runsOf(tree).Front().Value.(*run)
}

func (q *queue) runs() []*run {
	all := make([]*run, 0, q.length)
	for owner := q.owners.Front(); owner != nil; owner = owner.Next() {
		for tree := treesOf(owner).Front(); tree != nil; tree = tree.Next() {
			for r := runsOf(tree).Front(); r != nil; r = r.Next() {
				all = append(all, r.Value.(*run))
			}
		}
	}
	return all
}

func treesOf(owner *list.Element) *list.List { return &owner.Value.(*ownerRuns).trees }

func runsOf(tree *list.Element) *list.List { return tree.Value.(*list.List) }
