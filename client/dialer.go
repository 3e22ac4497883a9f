package client

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// ErrClosed is the error of a call on a client that has been closed.
var ErrClosed = errors.New("the client is closed")

// A dialer hands every call the current connection, and makes a new one after that is lost. A lost connection is
// closed only when its last call has ended, because a server that shuts down still answers the calls that it has.
type dialer struct {
	lookup func() (Server, error)
	// serverExists is set once a server has been reached, or is expected.
	serverExists atomic.Bool

	mu      sync.Mutex
	current *connection         // nil if the next call must look the server up
	users   map[*connection]int // the calls on each open connection
	closed  bool
}

type connection struct {
	*grpc.ClientConn
	server Server
}

func (c *connection) authorize(ctx context.Context) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+c.server.Token)
}

// acquire returns a connection, which must be released.
func (d *dialer) acquire() (*connection, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return nil, ErrClosed
	}
	if d.current == nil {
		server, err := d.lookup()
		if server.Expected {
			d.serverExists.Store(true)
		}
		if err != nil {
			return nil, err
		}
		conn, err := server.dial()
		if err != nil {
			return nil, err
		}
		d.current = &connection{conn, server}
	}
	d.users[d.current]++
	return d.current, nil
}

// release ends a call's use of a connection. If the call's error shows it to be lost, no later call gets it.
func (d *dialer) release(conn *connection, callErr error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return
	}
	failure, ok := errors.AsType[*Error](callErr)
	if ok && failure.lookUpAgain && conn == d.current {
		d.current = nil
	}
	d.users[conn]--
	if d.users[conn] == 0 && conn != d.current {
		delete(d.users, conn)
		conn.Close()
	}
}

func (d *dialer) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	for conn := range d.users {
		conn.Close()
	}
	clear(d.users)
}
