package stall

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// eachProtocol runs a test with HTTP/1 and with HTTP/2. get returns an answer of the guarded handler, unread.
func eachProtocol(t *testing.T, test func(t *testing.T, serve func(*Guard, http.HandlerFunc) (get func() io.Reader))) {
	for name, http2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
		t.Run(name, func(t *testing.T) {
			test(t, func(guard *Guard, handle http.HandlerFunc) func() io.Reader {
				server := httptest.NewUnstartedServer(guard.Wrap(handle))
				server.EnableHTTP2 = http2
				server.StartTLS()
				t.Cleanup(server.Close)
				return func() io.Reader {
					resp, err := server.Client().Get(server.URL) //nolint:bodyclose // the clean-up does
					require.NoError(t, err)
					t.Cleanup(func() { resp.Body.Close() })
					return resp.Body
				}
			})
		})
	}
}

// large is more than the buffers on the way to a reader hold.
var large = make([]byte, 64<<20)

func TestAReaderThatNeverReadsIsCutOff(t *testing.T) {
	eachProtocol(t, func(t *testing.T, serve func(*Guard, http.HandlerFunc) func() io.Reader) {
		for _, guard := range []*Guard{
			{Grace: time.Millisecond, Timeout: 50 * time.Millisecond, MaxBytes: math.MaxInt64},
			{Grace: 50 * time.Millisecond, Timeout: time.Hour, MaxBytes: 1 << 20},
		} {
			failed := make(chan error, 1)
			get := serve(guard, func(w http.ResponseWriter, req *http.Request) {
				_, err := w.Write(large)
				<-req.Context().Done()
				failed <- err
			})
			get()
			require.Error(t, <-failed)
			assert.Zero(t, guard.stalledBytes.Load())
		}
	})
}

func TestAReaderThatOnlyPausesGetsEverything(t *testing.T) {
	eachProtocol(t, func(t *testing.T, serve func(*Guard, http.HandlerFunc) func() io.Reader) {
		guard := &Guard{Grace: time.Millisecond, Timeout: time.Hour, MaxBytes: math.MaxInt64}
		body := serve(guard, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(large) })()
		require.Eventually(t, func() bool { return guard.stalledBytes.Load() > 0 }, time.Minute, time.Millisecond)
		n, err := io.Copy(io.Discard, body)
		require.NoError(t, err)
		assert.EqualValues(t, len(large), n)
	})
}

// deadlines is a ResponseWriter whose writes each block for a while.
type deadlines struct {
	http.ResponseWriter
	blockFor time.Duration
	latest   atomic.Pointer[time.Time]
}

func (d *deadlines) Write(data []byte) (int, error) {
	time.Sleep(d.blockFor)
	return len(data), nil
}

func (d *deadlines) SetWriteDeadline(deadline time.Time) error {
	d.latest.Store(&deadline)
	return nil
}

func TestAStreamThatWaitsForNewsHasNoDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		below := &deadlines{}
		w := &writer{ResponseWriter: below, guard: &Guard{Grace: time.Second, Timeout: time.Minute, MaxBytes: 100}}
		fmt.Fprint(w, "quick")
		time.Sleep(time.Hour)
		assert.Nil(t, below.latest.Load())

		below.blockFor = 2 * time.Second
		fmt.Fprint(w, "slow")
		time.Sleep(time.Hour)
		assert.Equal(t, &time.Time{}, below.latest.Load())
	})
}
