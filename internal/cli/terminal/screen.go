package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// Size returns zeros unless stream is a terminal that can move its cursor.
func Size(stream any) (width, height int) {
	file, ok := stream.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0, 0
	}
	width, height, err := term.GetSize(int(file.Fd()))
	switch {
	case err != nil:
		return 0, 0
	case width <= 0 || height <= 0:
		return 80, 24
	}
	return width, height
}

// IsTerminal reports whether a reader or writer is a terminal that can move its cursor.
func IsTerminal(stream any) bool {
	width, _ := Size(stream)
	return width > 0
}

// A Colour is the parameter of an SGR escape sequence. The zero value leaves text as it is.
type Colour string

// The colours in use.
const (
	Faint  Colour = "2"
	Red    Colour = "31"
	Green  Colour = "32"
	Yellow Colour = "33"
	Cyan   Colour = "36"
)

// Paint colours text, unless NO_COLOR is set.
func (c Colour) Paint(text string) string {
	if c == "" || os.Getenv("NO_COLOR") != "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

const (
	wrapOff    = "\x1b[?7l"
	wrapOn     = "\x1b[?7h"
	cursorHome = "\x1b[H"
	cursorUp   = "\x1b[%dA"
	eraseLine  = "\x1b[K"
	eraseBelow = "\x1b[J"
)

// A Screen redraws a block of lines in place. It changes no mode for longer than
// one write, so a killed command leaves the terminal as it was.
type Screen struct {
	Out         io.Writer
	rows, width int // of the last frame
}

// Draw replaces the last frame. width is the terminal's.
func (s *Screen) Draw(lines []string, width int) {
	var frame strings.Builder
	frame.WriteString("\r" + wrapOff)
	if width < s.width {
		// The terminal has wrapped the last frame, so its start cannot be found.
		frame.WriteString(cursorHome + eraseBelow)
	} else if s.rows > 0 {
		fmt.Fprintf(&frame, cursorUp, s.rows)
	}
	for _, line := range lines {
		frame.WriteString(eraseLine + line + "\n")
	}
	frame.WriteString(eraseBelow + wrapOn)
	_, _ = io.WriteString(s.Out, frame.String())
	s.rows = len(lines)
	s.width = width
}
