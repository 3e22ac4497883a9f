package remote

import (
	"errors"
	"net"
	"sync"
	"time"
)

// retryAfterSilence is longer than a request takes to time out, so that one at a time tries a silent server.
const retryAfterSilence = 45 * time.Second

var errSilent = errors.New("it has lately not answered in time")

// A silence remembers that a server lets requests time out. Each such request holds a lane slot while
// it waits, so without this the runs of one server that hangs would keep all others from their turns.
type silence struct {
	mu      sync.Mutex
	nextTry time.Time // zero while the server answers
}

// admits reports whether a request may go out now.
func (s *silence) admits(now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.nextTry.IsZero():
		return true
	case now.Before(s.nextTry):
		return false
	default:
		s.nextTry = now.Add(retryAfterSilence)
		return true
	}
}

// note takes how a request went. Any answer ends the silence, and so does a refused connection, which is quick.
func (s *silence) note(err error, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nextTry = time.Time{}
	if failure, ofNetwork := errors.AsType[net.Error](err); ofNetwork && failure.Timeout() {
		s.nextTry = now.Add(retryAfterSilence)
	}
}
