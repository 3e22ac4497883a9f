package web

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/egress"
)

// ErrPrivate is wrapped by the error for an address that is not on the public internet.
var ErrPrivate = errors.New("the address is private, and the host is not in tools.web.fetch.privateHosts")

// guardedDial checks the very address that is about to be connected to, so
// that neither DNS nor a redirect can lead anywhere else.
func guardedDial(privateHosts []string) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		host, _, err := net.SplitHostPort(address)
		if err != nil {
			return nil, err
		}
		namesIt := func(listed string) bool {
			return strings.EqualFold(listed, address) || strings.EqualFold(strings.Trim(listed, "[]"), host)
		}
		dialer := net.Dialer{Control: egress.OnlyPublic(ErrPrivate)}
		if slices.ContainsFunc(privateHosts, namesIt) {
			dialer.Control = nil
		}
		return dialer.DialContext(ctx, network, address)
	}
}
