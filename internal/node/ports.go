package node

import (
	"context"
	"net"

	"github.com/brood-agents/brood/internal/store"
)

// publishPorts tells all workers, until stop is called, where this process listens. They close those ports to commands.
func publishPorts(ctx context.Context, db *store.Store, o Options) (stop func()) {
	ports := portsOf(o.Listener, o.MetricsListener)
	if len(ports) == 0 {
		return func() {}
	}
	return chore{
		do:       func(ctx context.Context) error { return db.RenewListeners(ctx, ports) },
		interval: store.ListenerLife / 5,
		warning:  "cannot record this process's ports, which workers close to commands",
	}.start(ctx, o.Log)
}

func portsOf(listeners ...net.Listener) []uint16 {
	var ports []uint16
	for _, listener := range listeners {
		if listener == nil {
			continue
		}
		if address, ok := listener.Addr().(*net.TCPAddr); ok {
			ports = append(ports, address.AddrPort().Port())
		}
	}
	return ports
}
