package confine

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/proxy"

	"github.com/brood-agents/brood/internal/egress"
)

// A relay is the HTTP proxy that a command is given in place of the configured one. It holds each request to the
// command's rules, which the real proxy does not know, and keeps that proxy's password from the command.
type relay struct {
	*destinations
	proxyFor func(*url.URL) (*url.URL, error)
}

var errRefused = errors.New("tools.exec.network does not allow this host")

func startRelay(d *destinations) (netip.AddrPort, error) {
	listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(loopback, 0)))
	if err != nil {
		return netip.AddrPort{}, err
	}
	server := &http.Server{Handler: &relay{d, d.Proxy.ProxyFunc()}, ErrorLog: silentLog()}
	go func() { _ = server.Serve(listener) }() // it ends with the supervisor
	return netip.AddrPortFrom(loopback, uint16(listener.Addr().(*net.TCPAddr).Port)), nil
}

// silentLog keeps the standard library's complaints out of the command's output.
func silentLog() *log.Logger { return log.New(io.Discard, "", 0) }

// relayVariables lead programs to the relay for all but this machine.
func relayVariables(address string) []string {
	variables := []string{"NODE_USE_ENV_PROXY=1"}
	pairs := []string{"http_proxy=" + address, "https_proxy=" + address, "no_proxy=localhost,127.0.0.1,::1"}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		variables = append(variables, pair, strings.ToUpper(name)+"="+value)
	}
	return variables
}

// isProxyVariable reports whether a NAME=value pair would compete with those.
func isProxyVariable(pair string) bool {
	name, _, _ := strings.Cut(strings.ToLower(pair), "=")
	return slices.Contains([]string{"http_proxy", "https_proxy", "all_proxy", "no_proxy"}, name)
}

func (r *relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	target := *request.URL
	if request.Method == http.MethodConnect {
		target.Scheme = "https"
	}
	upstream, dial, err := r.route(&target)
	if err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	if request.Method == http.MethodConnect {
		tunnel(w, request, upstream, dial)
		return
	}
	forwarder := &httputil.ReverseProxy{
		Rewrite:   func(*httputil.ProxyRequest) {},
		Transport: &http.Transport{Proxy: http.ProxyURL(upstream), DialContext: dial, DisableKeepAlives: true},
		ErrorLog:  silentLog(),
	}
	forwarder.ServeHTTP(w, request)
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// route returns the proxy for a target, and how to dial that. With no proxy, dial leads to the address that was
// checked. A name that only the proxy can resolve is taken for public, unless it has no domain.
func (r *relay) route(target *url.URL) (upstream *url.URL, dial dialFunc, err error) {
	usualPorts := map[string]string{"http": "80", "https": "443"}
	number, err := strconv.ParseUint(cmp.Or(target.Port(), usualPorts[target.Scheme]), 10, 16)
	port := uint16(number)
	if err != nil || slices.Contains(r.ClosedPorts, port) {
		return nil, nil, errRefused
	}
	name := egress.FoldName(target.Hostname())
	addresses := lookUp(name)
	isRefused := func(addr netip.Addr) bool { return !r.allows(netip.AddrPortFrom(addr, port)) }
	passes := !slices.ContainsFunc(addresses, isRefused)
	if len(addresses) == 0 {
		passes = r.All || r.Public && hasDomain(name)
	}
	if !passes && !slices.Contains(r.NamesFor(port), name) {
		return nil, nil, errRefused
	}
	upstream, err = r.proxyFor(target)
	if err != nil {
		return nil, nil, errors.New("the configured proxy is not a valid URL")
	}
	var dialer net.Dialer
	if upstream != nil {
		return upstream, dialer.DialContext, nil
	}
	return nil, func(ctx context.Context, network, _ string) (connection net.Conn, err error) {
		err = errRefused
		for i := 0; i < len(addresses) && err != nil; i++ {
			connection, err = dialer.DialContext(ctx, network, netip.AddrPortFrom(addresses[i], port).String())
		}
		return connection, err
	}, nil
}

// hasDomain is false for an address in an odd notation, such as 0x7f.1, which a proxy might understand.
func hasDomain(name string) bool {
	dot := strings.LastIndexByte(name, '.')
	ending := name[dot+1:]
	return dot > 0 && ending >= "a" && !slices.Contains([]string{"internal", "local", "localhost"}, ending)
}

func tunnel(w http.ResponseWriter, request *http.Request, upstream *url.URL, dial dialFunc) {
	server, err := dialThrough(request.Context(), upstream, dial, request.URL.Host)
	if err != nil {
		http.Error(w, "the host or the proxy did not take the connection", http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n") // a fault here or below shows as the tunnel's end
	go func() {
		_, _ = io.Copy(server, buffered)
		server.Close()
	}()
	_, _ = io.Copy(client, server)
}

func dialThrough(ctx context.Context, upstream *url.URL, dial dialFunc, address string) (net.Conn, error) {
	if upstream == nil {
		return dial(ctx, "tcp", address)
	}
	if strings.HasPrefix(upstream.Scheme, "socks") {
		socks, err := proxy.FromURL(upstream, proxy.Direct)
		if err != nil {
			return nil, err
		}
		return socks.Dial("tcp", address)
	}
	connection, err := dial(ctx, "tcp", net.JoinHostPort(upstream.Hostname(), cmp.Or(upstream.Port(), upstream.Scheme)))
	if err != nil {
		return nil, err
	}
	if upstream.Scheme == "https" {
		connection = tls.Client(connection, &tls.Config{ServerName: upstream.Hostname()})
	}
	tunnelled := &bufferedConn{connection, bufio.NewReader(connection)}
	if err := tunnelled.askForTunnel(address, upstream.User); err != nil {
		connection.Close()
		return nil, err
	}
	return tunnelled, nil
}

// A bufferedConn loses nothing that a server sends right after the proxy's answer.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c *bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

func (c *bufferedConn) askForTunnel(address string, user *url.Userinfo) error {
	request := &http.Request{
		Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{},
	}
	if user != nil {
		password, _ := user.Password()
		credentials := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		request.Header.Set("Proxy-Authorization", "Basic "+credentials)
	}
	if err := request.Write(c); err != nil {
		return err
	}
	response, err := http.ReadResponse(c.reader, request) //nolint:bodyclose // its body is the tunnel
	if err == nil && response.StatusCode != http.StatusOK {
		return fmt.Errorf("the proxy answered %s", response.Status)
	}
	return err
}
