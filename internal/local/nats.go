package local

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// NATS is a server with JetStream that runs inside this process.
type NATS struct {
	// URL holds the password, which a client of Server needs too.
	URL    string
	Server *server.Server
}

// StartNATS starts a server on loopback, with its files in dir. On the same dir
// it has the same password, and the same port if that is free.
func StartNATS(dir string) (*NATS, error) {
	path := filepath.Join(dir, "nats.json")
	a, err := loadAccess(path)
	if err != nil {
		return nil, err
	}
	port := server.RANDOM_PORT
	if a.Port != 0 && isFree(a.Port) {
		port = a.Port
	}
	s, err := server.NewServer(&server.Options{
		ServerName: account,
		Host:       loopback,
		Port:       port,
		Username:   account,
		Password:   a.Password,
		JetStream:  true,
		StoreDir:   filepath.Join(dir, "nats"),
		NoSigs:     true,
	})
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	n := &NATS{Server: s}
	err = n.start()
	if err == nil {
		a.Port = s.Addr().(*net.TCPAddr).Port
		n.URL = a.url("nats").String()
		err = writeJSON(path, a)
	}
	if err != nil {
		n.Stop()
		return nil, fmt.Errorf("start NATS in %s: %w", dir, err)
	}
	return n, nil
}

// start returns once the server takes connections, or has said why it never will.
func (n *NATS) start() error {
	fatal := make(fatalLog, 1)
	n.Server.SetLogger(fatal, false, false)
	n.Server.Start()
	for !n.Server.ReadyForConnections(100 * time.Millisecond) {
		select {
		case reason := <-fatal:
			return errors.New(reason)
		default:
		}
	}
	return nil
}

// Stop shuts the server down and waits for it. It may be called again.
func (n *NATS) Stop() {
	n.Server.Shutdown()
	n.Server.WaitForShutdown()
}

// fatalLog drops all of a server's log but the reason that it could not start.
type fatalLog chan string

func (l fatalLog) Fatalf(format string, args ...any) {
	select {
	case l <- fmt.Sprintf(format, args...):
	default:
	}
}

func (fatalLog) Noticef(string, ...any) {}
func (fatalLog) Warnf(string, ...any)   {}
func (fatalLog) Errorf(string, ...any)  {}
func (fatalLog) Debugf(string, ...any)  {}
func (fatalLog) Tracef(string, ...any)  {}
