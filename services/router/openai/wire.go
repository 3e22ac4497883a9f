package openai

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	// headersAfter is how long an unstreamed answer may keep its status open. Node gives up on headers at 300 s.
	headersAfter   = 240 * time.Second
	keepAliveEvery = 10 * time.Second
)

// A wire writes an answer that may take hours, and keeps its connection alive with text that means nothing.
// Its first write sends the status 200. It must be closed.
type wire struct {
	w http.ResponseWriter

	mu        sync.Mutex // guards the rest
	keepAlive *time.Timer
	begun     bool
	err       error // the first of any write
}

// openJSON makes the wire for one JSON value, before which white space may come.
func openJSON(w http.ResponseWriter) *wire {
	w.Header().Set("Content-Type", "application/json")
	return openWire(w, headersAfter, " ")
}

// openEvents makes the wire for server-sent events.
func openEvents(w http.ResponseWriter) *wire {
	w.Header().Set("Content-Type", "text/event-stream")
	return openWire(w, keepAliveEvery, ": working\n\n")
}

func openWire(w http.ResponseWriter, firstFiller time.Duration, filler string) *wire {
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("X-Accel-Buffering", "no")
	out := &wire{w: w}
	out.mu.Lock()
	defer out.mu.Unlock()
	out.keepAlive = time.AfterFunc(firstFiller, func() {
		out.write(filler)
		if out.flush() == nil {
			out.keepAlive.Reset(keepAliveEvery)
		}
	})
	return out
}

// use gives the connection to do, unless a write has failed.
func (out *wire) use(do func() error) error {
	out.mu.Lock()
	defer out.mu.Unlock()
	if out.err == nil {
		out.begun = true
		out.err = do()
	}
	return out.err
}

func (out *wire) write(text string) {
	_ = out.use(func() error { // flush tells of an error
		_, err := io.WriteString(out.w, text)
		return err
	})
}

// writeEvent writes a server-sent event, which may have no name.
func (out *wire) writeEvent(name string, data any) {
	head := "data: "
	if name != "" {
		head = "event: " + name + "\ndata: "
	}
	_ = out.use(func() error {
		_, headErr := io.WriteString(out.w, head)
		dataErr := json.NewEncoder(out.w).Encode(data) // it ends the line
		_, endErr := io.WriteString(out.w, "\n")
		return errors.Join(headErr, dataErr, endErr)
	})
}

// flush sends what has been written, and reports whether anything has failed so far.
func (out *wire) flush() error { return out.use(http.NewResponseController(out.w).Flush) }

// close leaves the ResponseWriter to its owner again, and reports whether the status has been sent.
func (out *wire) close() (begun bool) {
	out.mu.Lock()
	defer out.mu.Unlock()
	out.keepAlive.Stop()
	out.err = io.ErrClosedPipe
	return out.begun
}
