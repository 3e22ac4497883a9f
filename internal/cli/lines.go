package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/validate"
)

// A lineReader reads what a person types. A read that is interrupted leaves its line to the next.
type lineReader struct {
	scanner *bufio.Scanner
	scanned chan bool // nil unless a read is under way
}

func newLineReader(in io.Reader) *lineReader {
	scanner := bufio.NewScanner(in)
	scanner.Buffer(nil, validate.MaxTextBytes+len("\r\n"))
	return &lineReader{scanner: scanner}
}

// next returns io.EOF at the end of the input.
func (l *lineReader) next(ctx context.Context) (string, error) {
	if l.scanned == nil {
		scanned := make(chan bool, 1)
		l.scanned = scanned
		go func() { scanned <- l.scanner.Scan() }()
	}
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case hasLine := <-l.scanned:
		l.scanned = nil
		if errors.Is(l.scanner.Err(), bufio.ErrTooLong) {
			return "", clierr.Usagef("a line is longer than the limit of 1 MiB")
		}
		if !hasLine {
			return "", cmp.Or(l.scanner.Err(), io.EOF)
		}
		return cleanInput(l.scanner.Text()), nil
	}
}
