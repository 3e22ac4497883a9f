package lease

import (
	"runtime"
	"sync"
)

const (
	maxIdleGoroutines = 512
	ballastBytes      = 4 << 10
)

// goroutines runs each piece of work on a goroutine of its own, as a WaitGroup does, but uses
// goroutines again. A turn grows a new one's stack several times over. Its zero value is ready.
type goroutines struct {
	working sync.WaitGroup

	mu   sync.Mutex
	idle []chan func() // the last has the warmest stack
}

// Go never blocks.
func (g *goroutines) Go(work func()) {
	g.working.Add(1)
	g.mu.Lock()
	defer g.mu.Unlock()
	last := len(g.idle) - 1
	if last < 0 {
		go g.keepWorking(work)
		return
	}
	g.idle[last] <- work
	g.idle = g.idle[:last]
}

// Wait returns once all work is done, and ends the goroutines.
func (g *goroutines) Wait() {
	g.working.Wait()
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, next := range g.idle {
		close(next)
	}
	g.idle = nil
}

func (g *goroutines) keepWorking(work func()) {
	// The collector halves a stack of which less than a quarter is in use, as
	// when a turn waits for its model. Reading the reply would then grow it again.
	var ballast [ballastBytes]byte
	defer runtime.KeepAlive(&ballast)
	next := make(chan func(), 1)
	for work != nil {
		work()
		isKept := g.rest(next)
		g.working.Done()
		if !isKept {
			return
		}
		work = <-next
	}
}

// rest lists a goroutine as idle, unless enough are.
func (g *goroutines) rest(next chan func()) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.idle) >= maxIdleGoroutines {
		return false
	}
	g.idle = append(g.idle, next)
	return true
}
