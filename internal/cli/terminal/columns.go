package terminal

import (
	"strings"

	"github.com/clipperhouse/displaywidth"
)

const (
	divider        = " │ "
	leastHalfWidth = 10
)

// SideBySide wraps two texts into the halves of a width.
func SideBySide(left, right string, width int) []string {
	half := max((width-displaywidth.String(divider))/2, leastHalfWidth)
	lefts, rights := wrap(left, half), wrap(right, half)
	lines := make([]string, max(len(lefts), len(rights)))
	lefts = append(lefts, make([]string, len(lines)-len(lefts))...)
	rights = append(rights, make([]string, len(lines)-len(rights))...)
	for i := range lines {
		padding := strings.Repeat(" ", half-displaywidth.String(lefts[i]))
		lines[i] = strings.TrimRight(lefts[i]+padding+divider+rights[i], " ")
	}
	return lines
}

// wrap breaks lines after a space where it can, and otherwise between two characters.
func wrap(text string, width int) (lines []string) {
	for rest := range strings.SplitSeq(strings.ReplaceAll(Printable(text), "\t", "    "), "\n") {
		for {
			line := displaywidth.TruncateString(rest, width, "")
			if space := strings.LastIndexByte(line, ' '); line != rest && space > 0 {
				line = line[:space+1]
			}
			lines = append(lines, line)
			rest = rest[len(line):]
			if rest == "" {
				break
			}
		}
	}
	return lines
}
