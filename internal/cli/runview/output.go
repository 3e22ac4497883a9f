package runview

import (
	"strings"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/record"
)

// longestOutputLine is the size from which a line is shown before its end has come.
const longestOutputLine = 4 << 10

// outputLines puts the output of commands into whole lines, so that those of several can alternate.
type outputLines map[string]*unfinishedLine // by command

type unfinishedLine struct {
	text       string
	nextOffset int64
}

// add returns the lines that a piece of output completes, each marked with its run. The piece may be nil.
func (o outputLines) add(piece *broodv1.CommandOutput) (lines []string) {
	if piece == nil {
		return nil
	}
	rest := o[piece.GetCommandId()]
	if rest == nil {
		rest = &unfinishedLine{}
		o[piece.GetCommandId()] = rest
	}
	if piece.GetOffset() != rest.nextOffset {
		rest.text += "[...]\n"
	}
	text := rest.text + piece.GetText()
	*rest = unfinishedLine{nextOffset: piece.GetOffset() + piece.GetSize()}
	for line := range strings.Lines(text) {
		if !strings.HasSuffix(line, "\n") && !piece.GetEnded() && len(line) < longestOutputLine {
			rest.text = line
			break
		}
		line = strings.TrimRight(line, "\r\n")
		line = line[strings.LastIndexByte(line, '\r')+1:] // as a terminal would leave a progress bar
		lines = append(lines, record.ShortID(piece.GetRunId())+" │ "+terminal.Printable(line))
	}
	if piece.GetEnded() {
		delete(o, piece.GetCommandId())
	}
	return lines
}
