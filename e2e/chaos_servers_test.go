package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/url"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	"github.com/brood-agents/brood/internal/local"
	"github.com/brood-agents/brood/internal/store"
)

// A flakyPostgres is a server with default durability, behind a proxy that can cut a connection at the worst moment.
type flakyPostgres struct {
	t   *testing.T
	db  *store.Store // not through the proxy
	url string
	cut chan struct{} // whoever receives from it cuts its connection
}

func startFlakyPostgres(t *testing.T) *flakyPostgres {
	postgres, err := local.StartPostgres(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(postgres.Stop)
	p := &flakyPostgres{t: t, cut: make(chan struct{})}
	p.db, err = store.Open(t.Context(), postgres.URL)
	require.NoError(t, err)
	t.Cleanup(p.db.Close)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	direct, err := url.Parse(postgres.URL)
	require.NoError(t, err)
	p.url = strings.Replace(postgres.URL, direct.Host, listener.Addr().String(), 1)
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.relay(client, direct.Host)
		}
	}()
	return p
}

func (p *flakyPostgres) relay(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(client, server)
		_ = client.Close()
	}()
	for buffer := make([]byte, 256<<10); ; {
		n, err := client.Read(buffer)
		// Only a commit holds a child's result. The server gets it, and its sender never hears what came of it.
		if bytes.Contains(buffer[:n], []byte("announce:v1:")) {
			select {
			case <-p.cut:
				_ = client.Close()
				_, _ = server.Write(buffer[:n])
				_ = server.(*net.TCPConn).CloseWrite()
				_, _ = io.Copy(io.Discard, server)
				return
			default:
			}
		}
		if _, writeErr := server.Write(buffer[:n]); err != nil || writeErr != nil {
			return
		}
	}
}

func (p *flakyPostgres) cutNextCommit(ctx context.Context) {
	select {
	case p.cut <- struct{}{}:
	case <-ctx.Done():
	}
}

// crash stops the server with no checkpoint. It is started again, and recovers from its log.
func (p *flakyPostgres) crash() {
	var pid int
	for p.db.QueryRow(p.t.Context(),
		`SELECT split_part(pg_read_file('postmaster.pid'), E'\n', 1)::int`).Scan(&pid) != nil {
		require.NoError(p.t, p.t.Context().Err())
	}
	require.NoError(p.t, syscall.Kill(pid, syscall.SIGQUIT))
}

// natsNodes is a cluster of three whose nodes come back at the same addresses.
type natsNodes struct {
	t                     *testing.T
	servers               [3]*server.Server
	clients, routes, dirs [3]string
	configure             func(*server.Options)
}

func startNATSNodes(t *testing.T, configure ...func(*server.Options)) *natsNodes {
	n := &natsNodes{t: t, configure: append(configure, func(*server.Options) {})[0]}
	for i := range n.servers {
		n.clients[i] = rig.FreeAddress(t)
		n.routes[i] = rig.FreeAddress(t)
		n.dirs[i] = t.TempDir()
	}
	for i := range n.servers {
		n.start(i)
	}
	return n
}

func (n *natsNodes) url() string {
	return "nats://brood:password-of-nats@" + strings.Join(n.clients[:], ",nats://brood:password-of-nats@")
}

func (n *natsNodes) start(i int) {
	port := func(address string) int { return int(netip.MustParseAddrPort(address).Port()) }
	options := &server.Options{
		ServerName: fmt.Sprint("n", i),
		Port:       port(n.clients[i]),
		StoreDir:   n.dirs[i],
		Username:   "brood",
		Password:   "password-of-nats",
		Cluster:    server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: port(n.routes[i])},
		Routes:     server.RoutesFromStr("nats://" + strings.Join(n.routes[:], ",nats://")),
	}
	n.configure(options)
	n.servers[i] = startNATS(n.t, options)
}

func (n *natsNodes) restart(which []int, wipe bool, meanwhile func()) {
	for _, i := range which {
		n.servers[i].Shutdown()
		n.servers[i].WaitForShutdown()
		if wipe {
			n.dirs[i] = n.t.TempDir()
		}
	}
	meanwhile()
	for _, i := range which {
		n.start(i)
	}
}
