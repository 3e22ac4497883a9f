// Package stall cuts off HTTP callers that have stopped reading their answers.
//
// http.Server's WriteTimeout cannot do that here: it limits the whole answer, and a wait for a run or an event stream
// may rightly last for hours. What is limited here is the time that one write stays blocked.
package stall

import (
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// chunkBytes is how much a reader must take for its answer to count as moving.
const chunkBytes = 64 << 10

// A Guard watches the answers of one server. An answer is stalled once a write of it has been blocked for Grace.
type Guard struct {
	Grace time.Duration
	// Timeout is how long an answer may stay stalled.
	Timeout time.Duration
	// MaxBytes is how much the blocked writes of all stalled answers may hold together.
	// An answer that stalls beyond that is cut off at once.
	MaxBytes int64

	stalledBytes atomic.Int64
}

// Wrap guards the answers of a handler. One that is cut off gets an error from its write, and its context ends.
func (g *Guard) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		guarded := &writer{ResponseWriter: w, guard: g}
		next.ServeHTTP(guarded, req)
		// The server writes what is still buffered after this, and then clears the deadline.
		// HTTP/2 needs none: there those few kilobytes do not tie up a connection.
		if req.ProtoMajor == 1 {
			guarded.setDeadline(time.Now().Add(g.Timeout))
		}
	})
}

// A writer sets a deadline only once a write has stalled, because in HTTP/2 that is too slow to do for each.
type writer struct {
	http.ResponseWriter
	guard *Guard

	mu        sync.Mutex
	timer     *time.Timer
	began     time.Time // of the write in progress; zero if there is none
	heldBytes int64     // what that write keeps in memory
	stalled   bool
}

func (w *writer) Write(data []byte) (written int, _ error) {
	for chunk := range slices.Chunk(data, chunkBytes) {
		w.begin(len(data))
		n, err := w.ResponseWriter.Write(chunk)
		w.end()
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// FlushError is what http.ResponseController calls.
func (w *writer) FlushError() error {
	w.begin(0)
	defer w.end()
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// Unwrap lets http.ResponseController set a deadline for reading.
func (w *writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// Flush is what gRPC calls.
func (w *writer) Flush() { _ = w.FlushError() }

func (w *writer) begin(heldBytes int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.began = time.Now()
	w.heldBytes = int64(heldBytes)
	if w.timer == nil {
		w.timer = time.AfterFunc(w.guard.Grace, w.markStalled)
	} else {
		w.timer.Reset(w.guard.Grace)
	}
}

func (w *writer) markStalled() {
	w.mu.Lock()
	defer w.mu.Unlock()
	// The timer may have fired for a write that has ended since.
	if w.stalled || w.began.IsZero() || time.Since(w.began) < w.guard.Grace {
		return
	}
	w.stalled = true
	total := w.guard.stalledBytes.Add(w.heldBytes)
	if total > w.guard.MaxBytes {
		w.setDeadline(time.Now())
	} else {
		w.setDeadline(time.Now().Add(w.guard.Timeout))
	}
}

func (w *writer) end() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer.Stop()
	w.began = time.Time{}
	if w.stalled {
		w.stalled = false
		w.guard.stalledBytes.Add(-w.heldBytes)
		w.setDeadline(time.Time{})
	}
}

func (w *writer) setDeadline(deadline time.Time) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(deadline) // it fails if the connection is gone
}
