package rig

import (
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

var portsTaken atomic.Int64

// FreeAddress returns a loopback address to listen on, also after a restart.
// Its port lies below those that the kernel hands out, so no other test gets it meanwhile.
func FreeAddress(t testing.TB) string {
	const first, count = 10_000, 22_000
	// A process that is being started would hold the probe's socket until its exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for range 100 {
		address := fmt.Sprint("127.0.0.1:", first+(int64(os.Getpid())*997+portsTaken.Add(1))%count)
		if listener, err := net.Listen("tcp", address); err == nil {
			require.NoError(t, listener.Close())
			return address
		}
	}
	require.FailNow(t, "no port is free")
	return ""
}
