package confine

import (
	"context"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/brood-agents/brood/internal/egress"
)

// Network says what a command may connect to, besides the servers of its own tree.
type Network struct {
	egress.Rules
	// ClosedPorts are refused on every host, whatever the rules say.
	ClosedPorts []uint16
	// Resolvers may be asked if the rules let anything be reached by name.
	Resolvers []netip.AddrPort
	// Proxy, if it names one, is the only way to public addresses.
	Proxy httpproxy.Config
}

func (n *Network) usesProxy() bool { return !n.None && n.Proxy.HTTPProxy+n.Proxy.HTTPSProxy != "" }

// NeedsGuard reports whether the network is restricted in a way that only Kernel.Guard can enforce.
func (n *Network) NeedsGuard() bool { return !n.None && (!n.All || n.usesProxy()) }

// SystemResolvers returns the name servers that programs on this machine ask.
func SystemResolvers() []netip.AddrPort {
	const dnsPort = 53
	var resolvers []netip.AddrPort
	text, _ := os.ReadFile("/etc/resolv.conf") // without it the default below holds
	for line := range strings.Lines(string(text)) {
		words := strings.Fields(line)
		if len(words) < 2 || words[0] != "nameserver" {
			continue
		}
		if addr, err := netip.ParseAddr(words[1]); err == nil {
			resolvers = append(resolvers, netip.AddrPortFrom(addr.WithZone(""), dnsPort))
		}
	}
	if len(resolvers) == 0 {
		return []netip.AddrPort{netip.AddrPortFrom(loopback, dnsPort)}
	}
	return resolvers
}

// lastRefused is where a supervisor's command last failed to go. Programs seldom say why they could not connect.
var lastRefused atomic.Pointer[netip.AddrPort]

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

const (
	lookupTimeout = 5 * time.Second
	// lookupPause is the least time between two lookups of a listed name.
	lookupPause = time.Second
)

// destinations judges addresses for one command.
type destinations struct {
	Network
	ownAddresses func() []netip.Addr

	mu    sync.Mutex
	names map[string]*listedName
}

// A listedName keeps every address that it has had during the command, which may hold an earlier answer.
type listedName struct {
	addresses []netip.Addr
	lookedUp  time.Time
}

func newDestinations(network Network) *destinations {
	return &destinations{
		Network:      network,
		ownAddresses: sync.OnceValue(interfaceAddresses),
		names:        map[string]*listedName{},
	}
}

func interfaceAddresses() []netip.Addr {
	var own []netip.Addr
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			own = append(own, prefix.Addr())
		}
	}
	return own
}

func (d *destinations) isThisMachine(addr netip.Addr) bool {
	return addr.IsLoopback() || addr.IsUnspecified() || slices.Contains(d.ownAddresses(), addr)
}

// isPublic leaves out this machine's own public address, at which a command would be inside any firewall.
func (d *destinations) isPublic(addr netip.Addr) bool {
	return egress.IsPublic(addr) && !d.isThisMachine(addr)
}

// allowsDirectly reports whether the command itself may connect to an address.
func (d *destinations) allowsDirectly(to netip.AddrPort) bool {
	if d.NeedsDNS() && slices.Contains(d.Resolvers, to) {
		return true
	}
	if d.usesProxy() && d.isPublic(to.Addr()) {
		return false
	}
	return d.allows(to)
}

func (d *destinations) allows(to netip.AddrPort) bool {
	if slices.Contains(d.ClosedPorts, to.Port()) {
		return false
	}
	if d.All || d.ListsAddress(to) || d.Public && d.isPublic(to.Addr()) {
		return true
	}
	return d.belongsToListedName(to)
}

func (d *destinations) belongsToListedName(to netip.AddrPort) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	names := d.NamesFor(to.Port())
	hasAddress := func(name string) bool {
		return d.names[name] != nil && slices.Contains(d.names[name].addresses, to.Addr())
	}
	if slices.ContainsFunc(names, hasAddress) {
		return true
	}
	d.lookUpLocked(names)
	return slices.ContainsFunc(names, hasAddress)
}

func (d *destinations) lookUpLocked(names []string) {
	var lookups sync.WaitGroup
	for _, name := range names {
		if d.names[name] == nil {
			d.names[name] = &listedName{}
		}
		listed := d.names[name]
		if time.Since(listed.lookedUp) < lookupPause {
			continue
		}
		listed.lookedUp = time.Now()
		lookups.Go(func() {
			listed.addresses = append(listed.addresses, lookUp(name)...)
			slices.SortFunc(listed.addresses, netip.Addr.Compare)
			listed.addresses = slices.Compact(listed.addresses)
		})
	}
	lookups.Wait()
}

// lookUp returns nothing for a name that cannot be resolved.
func lookUp(name string) []netip.Addr {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	for i, addr := range addresses {
		addresses[i] = addr.Unmap()
	}
	return addresses
}
