//go:build external

package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// startServer returns once the server answers at healthURL, and stops it when the test ends.
func startServer(t *testing.T, healthURL string, env []string, program string, args ...string) {
	var output strings.Builder
	server := exec.CommandContext(t.Context(), program, args...)
	server.Env = append(os.Environ(), env...)
	server.Stdout = &output
	server.Stderr = &output
	server.Cancel = func() error { return server.Process.Signal(syscall.SIGTERM) } // lets Ollama stop its runner
	server.WaitDelay = 10 * time.Second
	require.NoError(t, server.Start())
	t.Cleanup(func() {
		_ = server.Wait() // it ends by the signal
		if t.Failed() {
			t.Log(output.String())
		}
	})
	require.Eventually(t, func() bool {
		resp, err := http.Get(healthURL)
		if err != nil {
			return false
		}
		defer resp.Body.Close()
		return resp.StatusCode == http.StatusOK
	}, time.Minute, 50*time.Millisecond)
}
