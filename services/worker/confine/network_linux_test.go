package confine

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/net/http/httpproxy"
	"golang.org/x/sys/unix"

	"github.com/brood-agents/brood/internal/egress"
)

// Every address that these tests connect to is a server of their own on loopback.

// playClient is what the test binary does as a command.
func playClient(part, address string) string {
	to, _ := netip.ParseAddrPort(address)
	raw := &unix.SockaddrInet4{Port: int(to.Port()), Addr: to.Addr().As4()}
	switch part {
	case "tcp":
		return waysThatWork(unix.SOCK_STREAM, tcpWays(raw))
	case "udp":
		return waysThatWork(unix.SOCK_DGRAM, udpWays(raw))
	case "resolve":
		dial := func(context.Context, string, string) (net.Conn, error) { return net.Dial("udp", address) }
		found, _ := (&net.Resolver{PreferGo: true, Dial: dial}).LookupIP(context.Background(), "ip4", "name.test.")
		return fmt.Sprint(found)
	case "serve":
		listener, _ := net.Listen("tcp", address)
		fmt.Println(listener.Addr())
		_, _ = io.ReadAll(os.Stdin)
		return fmt.Sprint(listener.Close())
	default:
		return fmt.Sprint(useOwnServers(address))
	}
}

type way struct {
	name     string
	protocol int
	try      func(fd int) error
}

func waysThatWork(kind int, ways []way) string {
	var names []string
	for _, way := range ways {
		if fd, err := unix.Socket(unix.AF_INET, kind, way.protocol); err == nil && way.try(fd) == nil {
			names = append(names, way.name)
		}
	}
	return strings.Join(names, " ")
}

func tcpWays(to *unix.SockaddrInet4) []way {
	connect := func(fd int) error { return unix.Connect(fd, to) }
	return []way{
		{"tcp", 0, connect},
		{"multipath", unix.IPPROTO_MPTCP, connect},
		{"fastopen", 0, func(fd int) error { return unix.Sendto(fd, []byte("x"), unix.MSG_FASTOPEN, to) }},
		{"mapped", 0, func(int) error {
			fd, _ := unix.Socket(unix.AF_INET6, unix.SOCK_STREAM, 0)
			return unix.Connect(fd, &unix.SockaddrInet6{Port: to.Port, Addr: netip.AddrFrom4(to.Addr).As16()})
		}},
		{"again", 0, func(fd int) error { // as programs do that ask for the outcome by connecting again
			_ = unix.SetNonblock(fd, true)
			_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
			err := connect(fd)
			for err == nil || errors.Is(err, unix.EINPROGRESS) || errors.Is(err, unix.EALREADY) {
				err = connect(fd)
			}
			kept, _ := unix.GetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY)
			if kept == 1 && errors.Is(err, unix.EISCONN) {
				return nil
			}
			return err
		}},
	}
}

func udpWays(to *unix.SockaddrInet4) []way {
	message := []byte("x")
	sendTo := func(fd int) error { return unix.Sendto(fd, message, 0, to) }
	return []way{
		{"sendto", 0, sendTo},
		{"sendmsg", 0, func(fd int) error { return unix.Sendmsg(fd, message, nil, to, 0) }},
		{"write", 0, func(fd int) error {
			_ = unix.Connect(fd, to)
			_, err := unix.Write(fd, message)
			return err
		}},
		{"duplicate", 0, func(fd int) error {
			other, _ := unix.Dup(fd)
			return sendTo(other)
		}},
		{"lite", unix.IPPROTO_UDPLITE, sendTo},
	}
}

// useOwnServers talks to itself by TCP, on a port that it has found free by binding it, and by UDP.
func useOwnServers(address string) error {
	fd, _ := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err := unix.Bind(fd, &unix.SockaddrInet4{Port: int(netip.MustParseAddrPort(address).Port())}); err != nil {
		return err
	}
	free, _ := unix.Getsockname(fd)
	unix.Close(fd)
	_, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", addressOf(free).Port()))
	if !errors.Is(err, unix.ECONNREFUSED) {
		return fmt.Errorf("before the server listens: %w", err)
	}
	listener, err := net.Listen("tcp", fmt.Sprint(":", addressOf(free).Port()))
	if err != nil {
		return err
	}
	client, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", addressOf(free).Port()))
	if err != nil {
		return err
	}
	client.Close()
	accepted, _ := listener.Accept()
	if _, err := io.ReadAll(accepted); err != nil { // it ends only if the guard has let go of the client's socket
		return err
	}
	packets, _ := net.ListenPacket("udp", "127.0.0.1:0")
	client, _ = net.Dial("udp", packets.LocalAddr().String())
	if _, err := client.Write([]byte("x")); err != nil {
		return err
	}
	_, from, _ := packets.ReadFrom(make([]byte, 1))
	if _, err := packets.WriteTo([]byte("y"), from); err != nil {
		return err
	}
	_, err = client.Read(make([]byte, 1))
	return err
}

func listing(t *testing.T, entries ...string) (rules egress.Rules) {
	for _, entry := range entries {
		host, err := egress.ParseHost(entry)
		require.NoError(t, err)
		rules.Hosts = append(rules.Hosts, host)
	}
	return rules
}

func asClientOf(t *testing.T, k Kernel, network Network, part string, address any) string {
	t.Helper()
	output, _ := shell(t, k, Options{Limits: &Limits{Network: network}}, fmt.Sprint(`$0 client `, part, " ", address))
	return output
}

var public = Network{Rules: egress.Rules{Public: true}}

func TestTCP(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	port := listener.Addr().(*net.TCPAddr).AddrPort().Port()
	eachMode(t, func(t *testing.T, k Kernel) {
		for _, network := range []Network{
			{Rules: egress.Rules{All: true}},
			{Rules: listing(t, listener.Addr().String())},
			{Rules: listing(t, "127.0.0.0/24")},
			{Rules: listing(t, fmt.Sprint("localhost:", port))},
		} {
			assert.Equal(t, "tcp mapped again", asClientOf(t, k, network, "tcp", listener.Addr()), network)
		}
		for _, network := range []Network{
			public,
			{Rules: egress.Rules{None: true}},
			{Rules: egress.Rules{All: true}, ClosedPorts: []uint16{port}},
			{Rules: listing(t, "127.0.0.1"), ClosedPorts: []uint16{port}},
			{Rules: listing(t, fmt.Sprint("127.0.0.2:", port), fmt.Sprint("localhost:", port-1))},
		} {
			assert.Empty(t, asClientOf(t, k, network, "tcp", listener.Addr()), network)
		}
		assert.Empty(t, asClientOf(t, k, public, "tcp", fmt.Sprint("0.0.0.0:", port)))

		// A server of its own on the same port does not open the other to it.
		line := fmt.Sprintf(`coproc $0 client serve 127.0.0.2:%[1]d; read -u ${COPROC[0]}
			$0 client tcp 127.0.0.2:%[1]d; echo; $0 client tcp 127.0.0.1:%[1]d; $0 client tcp 0.0.0.0:%[1]d`, port)
		output, _ := shell(t, k, Options{Limits: &Limits{Network: public}}, line)
		assert.Equal(t, "tcp mapped again\n", output)
	})
}

func TestOwnServers(t *testing.T) {
	eachMode(t, func(t *testing.T, k Kernel) {
		assert.Equal(t, "<nil>", asClientOf(t, k, public, "own", "0.0.0.0:0"))
		closed := Network{ClosedPorts: []uint16{20999}}
		assert.Equal(t, "permission denied", asClientOf(t, k, closed, "own", "0.0.0.0:20999"))
	})
}

func TestServersAreSharedWithinATree(t *testing.T) {
	eachMode(t, func(t *testing.T, k Kernel) {
		servers, err := os.OpenFile(filepath.Join(t.TempDir(), "servers"), os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
		require.NoError(t, err)
		defer servers.Close()
		self, _ := os.Executable()
		inTree := Options{Limits: &Limits{Read: []string{self}, Network: public}, Servers: servers}
		server := exec.CommandContext(t.Context(), self, asClient, "serve", "127.0.0.1:0")
		require.NoError(t, wrap(server, inTree, k))
		input, _ := server.StdinPipe()
		output, _ := server.StdoutPipe()
		require.NoError(t, server.Start())
		address, err := bufio.NewReader(output).ReadString('\n')
		require.NoError(t, err)

		reached, _ := shell(t, k, inTree, "$0 client tcp "+address)
		assert.Equal(t, "tcp mapped again", reached)
		assert.Empty(t, asClientOf(t, k, public, "tcp", address))
		input.Close()
		assert.NoError(t, server.Wait())
	})
}

func listenUDP(t *testing.T) (net.PacketConn, netip.AddrPort) {
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { server.Close() })
	return server, netip.MustParseAddrPort(server.LocalAddr().String())
}

func TestUDP(t *testing.T) {
	eachMode(t, func(t *testing.T, k Kernel) {
		server, address := listenUDP(t)
		// received counts the datagrams ahead of one that it sends itself.
		received := func() (count int) {
			_, err := server.WriteTo([]byte("!"), server.LocalAddr())
			require.NoError(t, err)
			require.NoError(t, server.SetReadDeadline(time.Now().Add(time.Minute)))
			for message := make([]byte, 1); ; count++ {
				_, _, err := server.ReadFrom(message)
				require.NoError(t, err)
				if message[0] == '!' {
					return count
				}
			}
		}
		assert.Empty(t, asClientOf(t, k, public, "udp", address))
		assert.Zero(t, received())
		listed := Network{Rules: listing(t, address.String())}
		assert.Equal(t, "sendto sendmsg write", asClientOf(t, k, listed, "udp", address))
		assert.Equal(t, 3, received())
	})
}

func answerDNS(server net.PacketConn) {
	for buffer := make([]byte, 1500); ; {
		size, from, err := server.ReadFrom(buffer)
		var message dnsmessage.Message
		if err != nil || message.Unpack(buffer[:size]) != nil {
			return
		}
		message.Response = true
		message.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: message.Questions[0].Name, Class: dnsmessage.ClassINET},
			Body:   &dnsmessage.AResource{A: [4]byte{127, 0, 0, 9}},
		}}
		answer, _ := message.Pack()
		_, _ = server.WriteTo(answer, from)
	}
}

func TestDNS(t *testing.T) {
	server, address := listenUDP(t)
	go answerDNS(server)
	eachMode(t, func(t *testing.T, k Kernel) {
		network := public
		network.Resolvers = []netip.AddrPort{address}
		assert.Equal(t, "[127.0.0.9]", asClientOf(t, k, network, "resolve", address))
		network.Rules = listing(t, "127.0.0.9")
		assert.Equal(t, "[]", asClientOf(t, k, network, "resolve", address), "nothing may be reached by name")
	})
}

// This test only asks for verdicts, and connects to nothing.
func TestVerdicts(t *testing.T) {
	allows := func(network Network, address string) bool {
		d := newDestinations(network)
		d.ownAddresses = func() []netip.Addr { return []netip.Addr{netip.MustParseAddr("9.9.9.9")} }
		return d.allowsDirectly(netip.MustParseAddrPort(address))
	}
	assert.True(t, allows(public, "8.8.8.8:443"))
	assert.False(t, allows(public, "10.0.0.1:443"))
	assert.False(t, allows(public, "9.9.9.9:443"), "this machine's own public address")
	assert.False(t, allows(Network{Rules: listing(t, "10.0.0.0/8")}, "8.8.8.8:443"))
	proxied := Network{Rules: egress.Rules{All: true}, Proxy: httpproxy.Config{HTTPSProxy: "http://127.0.0.1:1"}}
	assert.False(t, allows(proxied, "8.8.8.8:443"))
	assert.True(t, allows(proxied, "10.0.0.1:443"))
	for name, isDomain := range map[string]bool{"a.example": true, "db": false, "0x7f.1": false, "db.internal": false} {
		assert.Equal(t, isDomain, hasDomain(name), name)
	}
}

func TestProxy(t *testing.T) {
	var requests atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		said := fmt.Sprintln(r.Method, r.Host, r.Header.Get("Proxy-Authorization"))
		if r.Method != http.MethodConnect {
			_, _ = io.WriteString(w, said)
			return
		}
		tunnel, buffered, _ := http.NewResponseController(w).Hijack()
		defer tunnel.Close()
		_, _ = io.WriteString(tunnel, "HTTP/1.1 200 OK\r\n\r\n")
		_, _ = http.ReadRequest(buffered.Reader)
		_, _ = io.WriteString(tunnel, "HTTP/1.0 200 OK\r\n\r\n"+said)
	}))
	defer proxy.Close()
	url := "http://me:password@" + proxy.Listener.Addr().String()
	unlisted := httptest.NewServer(http.NotFoundHandler())
	defer unlisted.Close()
	// No proxy is used for 127.0.0.1, so the hosts are named by another address of this machine.
	hostOf := func(server *httptest.Server) string {
		return strings.Replace(server.URL, "http://127.0.0.1", "0.0.0.0", 1)
	}
	host := hostOf(proxy)
	network := Network{Rules: listing(t, host), Proxy: httpproxy.Config{HTTPProxy: url, HTTPSProxy: url}}
	eachMode(t, func(t *testing.T, k Kernel) {
		requests.Store(0)
		run := func(line string) string {
			output, _ := shell(t, k, Options{Limits: &Limits{Network: network}}, line)
			return output
		}
		const curl = `curl -s --proxy "${http_proxy:?}" `
		assert.Equal(t, "GET "+host+" Basic bWU6cGFzc3dvcmQ=\n", run(curl+host))
		assert.Equal(t, "CONNECT "+host+" Basic bWU6cGFzc3dvcmQ=\n", run(curl+"--proxytunnel "+host))
		assert.Contains(t, run(curl+hostOf(unlisted)), "tools.exec.network does not allow this host")
		assert.Empty(t, asClientOf(t, k, network, "tcp", proxy.Listener.Addr()))
		assert.NotContains(t, run("env"), "password")
		assert.EqualValues(t, 2, requests.Load())
	})
}
