package client

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

const (
	// unknownServerPatience is for a server that has never been reached and is not expected.
	unknownServerPatience = 3 * time.Second
	// reportAfter keeps a quick restart from the outage handler.
	reportAfter = time.Second
	// A try that stays open this long was waiting for a run, so the outage before it was over.
	// It is above the 30 s after which a server that has no scheduler says so.
	servedAfter = time.Minute

	shortestPause = 200 * time.Millisecond
	longestPause  = 2 * time.Second
)

// An outage is one call's wait for the server.
type outage struct {
	caller
	began    time.Time // zero while the server is there
	reported bool
}

// wait takes the error of a try. It returns nil when it is time for the next, or else the error to give up with.
func (o *outage) wait(ctx context.Context, cause error) error {
	if !errors.Is(cause, ErrUnavailable) {
		return cause
	}
	if o.began.IsZero() {
		o.began = time.Now()
	}
	lasted := time.Since(o.began)
	serverExists := o.dialer.serverExists.Load()
	if lasted >= o.patience || !serverExists && lasted >= unknownServerPatience {
		return cause
	}
	if serverExists && lasted > reportAfter {
		o.reported = true
		o.onOutage(cause)
	}
	pause := min(max(shortestPause, lasted/10), longestPause)
	pause -= rand.N(pause / 4) // so that many clients do not all come back at once
	select {
	case <-ctx.Done():
		return interruption(ctx)
	case <-time.After(pause):
		return nil
	}
}

// end notes that the server is back, so that a later outage gets the whole patience.
func (o *outage) end() {
	o.reportEnd()
	o.began = time.Time{}
}

func (o *outage) reportEnd() {
	if o.reported {
		o.reported = false
		o.onOutage(nil)
	}
}
