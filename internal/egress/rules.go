package egress

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Rules say what a command may connect to, besides the servers that its own tree starts.
type Rules struct {
	None   bool // no network at all, not even those servers
	All    bool
	Public bool
	Hosts  []Host
}

// A Host is one entry of a list: a name or a range of addresses, with one port or all.
type Host struct {
	Name  string // in lower case; empty if Range is set
	Range netip.Prefix
	Port  uint16 // 0 is any
}

var (
	errHost = errors.New(`write "public", a host, a host:port or a range such as 10.0.0.0/8, with no scheme or *`)
	errPort = errors.New("its port must be from 1 to 65535")
)

// ParseHost reads a name, an address or a range, each perhaps with a port.
func ParseHost(text string) (Host, error) {
	var host Host
	name, port, err := net.SplitHostPort(text)
	switch {
	case strings.Contains(text, "://"):
		return host, errHost
	case err != nil:
		name = strings.Trim(text, "[]")
	default:
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return host, errPort
		}
		host.Port = uint16(number)
	}
	addr, addrErr := netip.ParseAddr(name)
	prefix, prefixErr := netip.ParsePrefix(name)
	switch {
	case addrErr == nil:
		host.Range = netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen())
	case prefixErr == nil:
		host.Range = prefix.Masked()
	case isHostName(FoldName(name)):
		host.Name = FoldName(name)
	default:
		return host, errHost
	}
	return host, nil
}

// FoldName gives a host's name its one spelling.
func FoldName(name string) string { return strings.TrimSuffix(strings.ToLower(name), ".") }

// isHostName refuses what has only digits and dots, which is a mistyped address.
func isHostName(name string) bool {
	const digits = "0123456789."
	return strings.Trim(name, "abcdefghijklmnopqrstuvwxyz-_"+digits) == "" && strings.Trim(name, digits) != ""
}

func (h Host) coversPort(port uint16) bool { return h.Port == 0 || h.Port == port }

// ListsAddress reports whether an address lies in one of the ranges.
func (r Rules) ListsAddress(to netip.AddrPort) bool {
	return slices.ContainsFunc(r.Hosts, func(host Host) bool {
		return host.coversPort(to.Port()) && host.Range.Contains(to.Addr().Unmap())
	})
}

// NamesFor returns the names that may be reached on a port.
func (r Rules) NamesFor(port uint16) []string {
	var names []string
	for _, host := range r.Hosts {
		if host.Name != "" && host.coversPort(port) {
			names = append(names, host.Name)
		}
	}
	return names
}

// NeedsDNS reports whether anything may be reached by name.
func (r Rules) NeedsDNS() bool {
	return r.All || r.Public || slices.ContainsFunc(r.Hosts, func(host Host) bool { return host.Name != "" })
}
