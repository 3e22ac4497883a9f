package bus

import (
	"log/slog"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/local"
)

type countingDialer struct{ tries atomic.Int32 }

func (d *countingDialer) Dial(network, address string) (net.Conn, error) {
	d.tries.Add(1)
	return net.Dial(network, address)
}

func TestAnOutageOutlastsTheClientsDefaultLimitOfTries(t *testing.T) {
	dir := t.TempDir()
	dialer := &countingDialer{}
	server, err := local.StartNATS(dir)
	require.NoError(t, err)
	b, err := Connect(server.URL, nil, slog.New(slog.DiscardHandler),
		nats.SetCustomDialer(dialer), nats.ReconnectWait(time.Millisecond), nats.ReconnectJitter(0, 0))
	require.NoError(t, err)
	defer b.Close()

	server.Stop()
	pastTheLimit := func() bool { return dialer.tries.Load() > 2*nats.DefaultMaxReconnect }
	require.Eventually(t, pastTheLimit, time.Minute, time.Millisecond)
	server, err = local.StartNATS(dir)
	require.NoError(t, err)
	defer server.Stop()
	require.Eventually(t, func() bool { return b.Flush(time.Second) == nil }, time.Minute, time.Millisecond)
}
