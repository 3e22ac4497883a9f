package trees

import (
	"sync"
	"time"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// readUnpromptedEvery is how often a follower reads the store without a notice, since one can be lost.
const readUnpromptedEvery = 5 * time.Second

// A follower is told of changes to one tree. Telling it never blocks.
type follower struct {
	rootID  string
	alone   bool // nobody else followed the tree when it began to
	changed chan struct{}
	calling chan struct{}     // the root has calls for its caller
	ended   chan *broodv1.Run // the root; only its id if the store must be read
}

// followers are all who wait for or watch a tree at this router.
type followers struct {
	mu     sync.Mutex
	byRoot map[string]map[*follower]bool
}

func (all *followers) add(rootID string) *follower {
	f := &follower{
		rootID:  rootID,
		changed: make(chan struct{}, 1), calling: make(chan struct{}, 1), ended: make(chan *broodv1.Run, 1),
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byRoot == nil {
		all.byRoot = map[string]map[*follower]bool{}
	}
	if all.byRoot[rootID] == nil {
		all.byRoot[rootID] = map[*follower]bool{}
		f.alone = true
	}
	all.byRoot[rootID][f] = true
	return f
}

func (all *followers) remove(f *follower) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.byRoot[f.rootID], f)
	if len(all.byRoot[f.rootID]) == 0 {
		delete(all.byRoot, f.rootID)
	}
}

func (all *followers) notify(changes *busv1.Changes) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, root := range changes.GetEnded() {
		for f := range all.byRoot[root.GetId()] {
			sendIfRoom(f.ended, root)
		}
	}
	for _, id := range changes.GetCallingRootIds() {
		for f := range all.byRoot[id] {
			sendIfRoom(f.calling, struct{}{})
		}
	}
	for _, id := range changes.GetRootRunIds() {
		for f := range all.byRoot[id] {
			sendIfRoom(f.changed, struct{}{})
		}
	}
}

func sendIfRoom[T any](to chan T, value T) (sent bool) {
	select {
	case to <- value:
		return true
	default:
		return false
	}
}
