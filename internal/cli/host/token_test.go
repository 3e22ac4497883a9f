package host

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/internal/config"
)

// listenerAt only claims an address.
type listenerAt struct {
	net.Listener
	ip string
}

func (l listenerAt) Addr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(l.ip), Port: 1} }

func TestBeyondLoopbackATokenMustBeLong(t *testing.T) {
	const short, long = "fifteen-bytes-x", "sixteen-bytes-xx"
	hooks := func(token config.Secret) config.Hooks { return config.Hooks{Enabled: true, Token: token} }
	for _, loopback := range []string{"127.0.0.1", "::1"} {
		assert.NoError(t, checkToken(short, hooks("x"), listenerAt{ip: loopback}))
		assert.ErrorContains(t, checkToken(long, hooks(long), listenerAt{ip: loopback}), "must differ")
	}
	for _, beyond := range []string{"0.0.0.0", "::", "192.0.2.1"} {
		assert.NoError(t, checkToken(long, config.Hooks{Token: "off"}, listenerAt{ip: beyond}))
		assert.ErrorContains(t, checkToken(short, config.Hooks{}, listenerAt{ip: beyond}), "the API token has 15 bytes")
		assert.ErrorContains(t, checkToken(long, hooks(short), listenerAt{ip: beyond}), "hooks.token has 15 bytes")
	}
}
