package mcp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/brood-agents/brood/internal/rights"
)

// These bound the sessions that one worker has with one server for users other than the
// operator, whose own stay open. A session with a program is a process of its own.
const (
	maxProgramSessions = 32
	maxURLSessions     = 1024
	idleLife           = 10 * time.Minute
)

// errClosed is why a connection ends that brood has no more use for.
var errClosed = errors.New("brood closed the session")

// A Caller is an agent at work for one user. Each has a session of its own with each server.
type Caller struct{ AgentID, UserID string }

func (c Caller) isOperator() bool { return c.UserID == rights.OperatorID }

// acquire returns a caller's connection, which stays open until release.
func (s *server) acquire(caller Caller) (*connection, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.connections[caller]
	if c == nil {
		if err := s.makeRoomFor(caller); err != nil {
			return nil, err
		}
		c = &connection{}
		c.life, c.end = context.WithCancelCause(s.life)
		s.connections[caller] = c
	}
	c.requests++
	return c, nil
}

// release notes the end of a request, from which the connection's idle time counts.
func (s *server) release(caller Caller, c *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.requests--
	c.lastUsed = time.Now()
	switch {
	case caller.isOperator():
	case c.idle == nil:
		c.idle = time.AfterFunc(idleLife, func() { s.closeIfIdle(caller, c) })
	default:
		c.idle.Reset(idleLife)
	}
}

func (s *server) closeIfIdle(caller Caller, c *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.connections[caller] == c && c.requests == 0 && time.Since(c.lastUsed) >= idleLife {
		s.close(caller)
	}
}

// makeRoomFor closes the session that has been idle for longest, if there are as many as there may be. It needs s.mu.
func (s *server) makeRoomFor(caller Caller) error {
	if caller.isOperator() {
		return nil
	}
	limit := maxURLSessions
	if s.Command != "" {
		limit = maxProgramSessions
	}
	var open int
	var oldest *connection
	var oldestCaller Caller
	for other, c := range s.connections {
		if other.isOperator() {
			continue
		}
		open++
		if c.requests == 0 && (oldest == nil || c.lastUsed.Before(oldest.lastUsed)) {
			oldest, oldestCaller = c, other
		}
	}
	if open < limit {
		return nil
	}
	if oldest == nil {
		return fmt.Errorf("it is busy with %d other users; try again shortly", limit)
	}
	s.close(oldestCaller)
	return nil
}

func (s *server) closeAllOf(userID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for caller := range s.connections {
		if caller.UserID == userID {
			s.close(caller)
		}
	}
}

// close ends a caller's connection. It needs s.mu.
func (s *server) close(caller Caller) {
	c := s.connections[caller]
	if c.idle != nil {
		c.idle.Stop()
	}
	c.end(errClosed)
	delete(s.connections, caller)
}
