// Package egress says which network addresses may be reached on behalf of a model or a caller.
package egress

import (
	"net/netip"
	"slices"
	"sync"
	"syscall"
)

// reserved holds the ranges of IANA's special-purpose registries that netip has no method for.
var reserved = sync.OnceValue(func() (prefixes []netip.Prefix) {
	for _, text := range []string{
		"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "198.18.0.0/15",
		"198.51.100.0/24", "203.0.113.0/24", "240.0.0.0/4", "2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20",
		"168.63.129.16/32", // Azure's services for its own machines
	} {
		prefixes = append(prefixes, netip.MustParsePrefix(text))
	}
	return prefixes
})

// IsPublic says whether an address lies on the public internet.
func IsPublic(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	if netip.MustParsePrefix("64:ff9b::/96").Contains(addr) { // NAT64 leads to the IPv4 address at its end
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	isAssigned := addr.Is4() || netip.MustParsePrefix("2000::/3").Contains(addr)
	isReserved := slices.ContainsFunc(reserved(), func(prefix netip.Prefix) bool { return prefix.Contains(addr) })
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && isAssigned && !isReserved
}

// OnlyPublic returns a Control for a net.Dialer that fails with refusal for any address that is not public.
// It sees the very address that is about to be connected to, so DNS cannot lead anywhere else.
func OnlyPublic(refusal error) func(network, resolved string, conn syscall.RawConn) error {
	return func(_, resolved string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(resolved)
		if err != nil || !IsPublic(to.Addr()) {
			return refusal
		}
		return nil
	}
}
