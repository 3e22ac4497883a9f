package local

import (
	"context"
	"fmt"
	"log/slog"
	"time"
)

// Postgres is a server that brood started. It is started again if it dies, and
// it shuts down if this process does.
type Postgres struct {
	// URL holds the password.
	URL string

	cancel  context.CancelFunc
	stopped chan struct{}
}

// StartPostgres starts a server on loopback with its files in dir, which it
// sets up the first time. On the same dir it has the same password, and the same
// port if that is free. ctx bounds only the start.
func StartPostgres(ctx context.Context, dir string) (*Postgres, error) {
	var server *child
	c, err := openCluster(ctx, dir)
	if err == nil {
		server, err = c.startOnFreePort(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("start Postgres in %s: %w", dir, err)
	}
	address := c.access.url("postgres")
	address.Path = "/postgres"
	address.RawQuery = "sslmode=disable"
	untilStop, cancel := context.WithCancel(context.WithoutCancel(ctx))
	p := &Postgres{URL: address.String(), cancel: cancel, stopped: make(chan struct{})}
	go p.supervise(untilStop, c, server)
	return p, nil
}

// Stop shuts the server down and waits for it. It may be called again.
func (p *Postgres) Stop() {
	p.cancel()
	<-p.stopped
}

func (p *Postgres) supervise(ctx context.Context, c *cluster, server *child) {
	defer close(p.stopped)
	for {
		select {
		case <-ctx.Done():
			server.stop()
			return
		case <-server.exited:
		}
		slog.Error("Postgres ended; starting it again", "cause", server.err, "log", c.logPath())
		server = c.restart(ctx)
		if server == nil {
			return
		}
	}
}

// restart tries until the server is up, with growing pauses. It returns nil if ctx ends first.
func (c *cluster) restart(ctx context.Context) *child {
	pause := 100 * time.Millisecond
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		server, err := c.start(ctx)
		if err == nil {
			return server
		}
		slog.Error("Postgres did not start", "error", err)
		pause = min(2*pause, 10*time.Second)
	}
}
