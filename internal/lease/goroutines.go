package lease

import (
	"runtime"
	"sync"
	"time"
)

const (
	// goroutineLife is how long a goroutine that has finished its work waits for more.
	goroutineLife = time.Second
	ballastBytes  = 4 << 10
)

// goroutines runs each piece of work on a goroutine of its own, as a WaitGroup does,
// but uses goroutines again. A turn grows a new one's stack several times over.
type goroutines struct {
	working sync.WaitGroup
	toIdle  chan func() // unbuffered
}

func newGoroutines() *goroutines { return &goroutines{toIdle: make(chan func())} }

// Go never blocks.
func (g *goroutines) Go(work func()) {
	g.working.Add(1)
	select {
	case g.toIdle <- work:
	default:
		go g.keepWorking(work)
	}
}

// Wait returns once all work is done.
func (g *goroutines) Wait() { g.working.Wait() }

func (g *goroutines) keepWorking(work func()) {
	// The collector halves a stack of which less than a quarter is in use, as
	// when a turn waits for its model. Reading the reply would then grow it again.
	var ballast [ballastBytes]byte
	defer runtime.KeepAlive(&ballast)
	idle := time.NewTimer(goroutineLife)
	for {
		work()
		g.working.Done()
		idle.Reset(goroutineLife)
		select {
		case work = <-g.toIdle:
		case <-idle.C:
			return
		}
	}
}
