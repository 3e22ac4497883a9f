package cli

import (
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/brood-agents/brood/internal/cli/terminal"
)

// A printer writes a command's answer to standard output, and all else to standard error.
type printer struct {
	out, log io.Writer
	json     bool

	mu         sync.Mutex
	lastNotice string
}

func newPrinter(cmd *cobra.Command, asJSON bool) *printer {
	return &printer{out: cmd.OutOrStdout(), log: cmd.ErrOrStderr(), json: asJSON}
}

// report prints the answer under --json, and otherwise the formatted text.
func (p *printer) report(answer any, format string, args ...any) error {
	if p.json {
		return terminal.PrintJSON(p.out, answer)
	}
	return terminal.PrintText(p.out, fmt.Sprintf(format, args...))
}

// table prints the answer under --json, and otherwise the table, or a note if that has no rows.
func (p *printer) table(answer any, table *terminal.Table, ifEmpty string) error {
	switch {
	case p.json:
		return terminal.PrintJSON(p.out, answer)
	case table.Len() == 0:
		return terminal.PrintText(p.log, ifEmpty)
	}
	return table.Print(p.out)
}

// paragraphs is table for a list whose entries take several lines each.
func (p *printer) paragraphs(answer any, paragraphs []string, ifEmpty string) error {
	if len(paragraphs) == 0 && !p.json {
		return terminal.PrintText(p.log, ifEmpty)
	}
	return p.report(answer, "%s", strings.Join(paragraphs, "\n\n"))
}

// note tells the user something that is not the command's answer.
func (p *printer) note(text string) { _ = terminal.PrintText(p.log, text) }

// notice is note for a state that lasts: it says nothing for "", or for the same text as last time.
func (p *printer) notice(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if text != "" && text != p.lastNotice {
		p.note(text)
		p.lastNotice = text
	}
}
