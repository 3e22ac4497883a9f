package e2e

import (
	"bufio"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
)

func TestAQuestionIsAnsweredAtTheTerminal(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: callFromBelow})
	for _, args := range [][]string{{"send", "--session", "a", askFromBelow}, {"chat", "--session", "b"}} {
		screen, terminal := openTerminal(t)
		cmd := c.Command(args...)
		cmd.Stdin = terminal
		cmd.Stdout = terminal
		cmd.Stderr = terminal
		require.NoError(t, cmd.Start())
		require.NoError(t, terminal.Close())
		lines := bufio.NewScanner(screen)
		typeAndAwait := func(typed, shown string) {
			_, err := screen.WriteString(typed)
			require.NoError(t, err)
			for lines.Scan() && !strings.HasSuffix(strings.TrimSpace(lines.Text()), shown) {
				t.Log(lines.Text())
			}
			require.Contains(t, lines.Text(), shown)
		}
		if args[0] == "chat" {
			typeAndAwait(askFromBelow+"\n", "2. large")
		} else {
			typeAndAwait("", "2. large")
		}
		typeAndAwait("1\n", "small")
		_, _ = screen.WriteString("\x04") // Ctrl-D, for a chat
		require.NoError(t, cmd.Wait())
	}
}
