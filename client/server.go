package client

import (
	"crypto/tls"
	"errors"
	"math"
	"net"
	"net/url"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
)

// A Server says where brood's API is, and how to get in.
type Server struct {
	// URL is http://HOST:PORT or https://HOST:PORT.
	URL string
	// Token is the API token.
	Token string
	// TLS applies to an https URL. With nil, the system's authorities are trusted.
	TLS *tls.Config
	// Expected says that the server is known to be running or starting, so that it gets the client's whole patience
	// from the first call on. Otherwise one that has never been reached gets three seconds, as its URL may be wrong.
	Expected bool
}

// ParseURL checks the URL of a server. Its error does not quote the URL, which might hold a password.
func ParseURL(address string) (*url.URL, error) {
	invalid := errors.New("the server's URL must be http://HOST:PORT or https://HOST:PORT")
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, invalid
	}
	if parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, invalid
	}
	if parsed.Hostname() == "" || parsed.User != nil || strings.Trim(parsed.Path, "/") != "" {
		return nil, invalid
	}
	return parsed, nil
}

// dial prepares a connection, which is made when it is first used.
func (s Server) dial() (*grpc.ClientConn, error) {
	address, err := ParseURL(s.URL)
	if err != nil {
		return nil, err
	}
	security, port := insecure.NewCredentials(), "80"
	if address.Scheme == "https" {
		security, port = credentials.NewTLS(s.TLS), "443"
	} else if s.TLS != nil {
		return nil, errors.New("TLS is set, so the server's URL must begin with https://")
	}
	if address.Port() != "" {
		port = address.Port()
	}
	return grpc.NewClient(
		"passthrough:///"+net.JoinHostPort(address.Hostname(), port),
		grpc.WithTransportCredentials(security),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: time.Minute}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
	)
}
