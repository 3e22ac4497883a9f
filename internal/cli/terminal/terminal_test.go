package terminal

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestControlSequencesNeverReachTheTerminal(t *testing.T) {
	const withSequences = "\x1b[31mred\x1b[0m\r\n\t\x1b]8;;http://x\x1b\\link\x1b]52;c;eA==\a\u009b2J"
	assert.Equal(t, "red\n\tlink2J", Printable(withSequences))
	assert.Equal(t, "a]0;the rest stays", Printable("a\x1b]0;the rest stays"))
	assert.Equal(t, `rm x\r\x1b[2Kls\u202e`, SpellOut("rm x\r\x1b[2Kls\u202e"))
}

func TestATableIsCutBeforeItsColumnsAreDroppedInTheirOrder(t *testing.T) {
	t.Setenv("NO_COLOR", "1")
	table := NewTable(
		Column{Title: "NAME", MinWidth: 6},
		Column{Title: "AGE", AlignRight: true, DropOrder: 2},
		Column{Title: "NOTE", DropOrder: 1},
	)
	table.Add("a long\nname", 7, "fine")
	for width, want := range map[int]string{
		0:  "a long name    7  fine",
		18: "a long…    7  fine",
		16: "a long name    7",
		10: "a long na…",
	} {
		assert.Equal(t, want, table.Lines(width)[1], "at a width of %d", width)
	}
}

func TestAScreenDrawsOverItsLastFrame(t *testing.T) {
	var out strings.Builder
	screen := Screen{Out: &out}
	screen.Draw([]string{"a", "b"}, 80)
	out.Reset()
	screen.Draw([]string{"c"}, 80)
	assert.Contains(t, out.String(), fmt.Sprintf(cursorUp, 2))
	out.Reset()
	screen.Draw([]string{"d"}, 40)
	assert.Contains(t, out.String(), cursorHome, "a narrower terminal has wrapped the last frame")
}
