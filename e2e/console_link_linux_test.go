package e2e

import (
	"bufio"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/brood-agents/brood/e2e/rig"
)

// openTerminal returns the two ends of a new pseudo-terminal.
func openTerminal(t *testing.T) (screen, terminal *os.File) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { screen.Close() })
	require.NoError(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	return screen, terminal
}

func TestOnATerminalUpPrintsALinkThatSignsInAtAnyRouter(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	screen, terminal := openTerminal(t)
	up := c.Command("up", "--listen", "127.0.0.1:0")
	up.Stdout = terminal
	require.NoError(t, up.Start())
	require.NoError(t, terminal.Close())
	defer func() {
		_ = up.Process.Kill()
		_ = up.Wait()
	}()

	lines := bufio.NewScanner(screen)
	for !signInLink.MatchString(lines.Text()) {
		require.True(t, lines.Scan(), "up printed no link")
	}
	status, _ := signIn(t, c.URL, signInLink.FindStringSubmatch(lines.Text())[1])
	assert.Equal(t, 200, status)
}
