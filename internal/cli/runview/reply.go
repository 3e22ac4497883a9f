package runview

import (
	"fmt"
	"io"
	"strings"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/outgoing"
	"github.com/brood-agents/brood/internal/record"
)

const toolCallWidth = 76

// A ReplyPrinter prints one run's text as it is written. Notes on its tool calls and children go to a log.
type ReplyPrinter struct {
	out, log io.Writer
	runID    string
	changes  ChangeLog
	output   outputLines

	seq, attempt int32           // of the text being written; every message before seq has been printed
	shown        strings.Builder // as much of that text as has been printed
	lastText     string          // of the latest reply that said something, with its pieces joined
	cutOff       bool            // that reply goes on in the next message
	midLine      bool
}

// NewReplyPrinter returns a printer for the run with this id.
func NewReplyPrinter(out, log io.Writer, runID string) *ReplyPrinter {
	return &ReplyPrinter{out: out, log: log, runID: runID, changes: ChangeLog{}, output: outputLines{}}
}

// Handle prints what is new in an event of the run's tree.
func (p *ReplyPrinter) Handle(event *broodv1.WatchResponse) {
	if event.GetDelta().GetRunId() == p.runID {
		p.printDelta(event.GetDelta())
	}
	for _, line := range p.output.add(event.GetOutput()) {
		p.printNote(line)
	}
	// The end of a child that has been shown comes before any message that follows from its result.
	for _, run := range event.GetRuns() {
		if record.Ended(run) && p.changes[run.GetId()] != "" {
			p.printChange(run)
		}
	}
	for _, message := range event.GetMessages() {
		if message.GetRunId() == p.runID && message.GetRole() == record.Assistant && message.GetSeq() >= p.seq {
			p.printMessage(message)
		}
	}
	for _, run := range event.GetRuns() {
		p.printChange(run)
	}
}

// HasPrinted reports whether a run's reply has been printed, as far as it says anything.
func (p *ReplyPrinter) HasPrinted(reply string) bool {
	return outgoing.SaysNothing(reply) || sameText(reply, p.lastText)
}

// EndLine ends a line that the text has left open.
func (p *ReplyPrinter) EndLine() {
	if p.midLine {
		fmt.Fprintln(p.out)
		p.midLine = false
	}
}

func sameText(a, b string) bool { return strings.TrimSpace(a) == strings.TrimSpace(b) }

// printChange notes what a child does, and of the run itself only a wait that would otherwise look like a hang.
func (p *ReplyPrinter) printChange(run *broodv1.Run) {
	switch run.GetWaitReason() {
	case broodv1.WaitReason_WAIT_REASON_UNSPECIFIED, broodv1.WaitReason_WAIT_REASON_CHILDREN:
		if run.GetId() == p.runID {
			return
		}
	}
	var line strings.Builder
	p.changes.Print(&line, run)
	if line.Len() > 0 {
		p.printNote(line.String())
	}
}

// printDelta prints only what follows on from the text shown. The stored message fills any gap.
func (p *ReplyPrinter) printDelta(delta *broodv1.TextDelta) {
	outdated := delta.GetSeq() < p.seq || delta.GetSeq() == p.seq && delta.GetAttempt() < p.attempt
	// Deltas can overtake the stored message before them, which must be printed first.
	early := delta.GetSeq() > p.seq && p.shown.Len() > 0
	if outdated || early {
		return
	}
	if delta.GetAttempt() != p.attempt {
		p.restart()
	}
	p.attempt = delta.GetAttempt()
	if int(delta.GetOffset()) == p.shown.Len() {
		p.seq = delta.GetSeq()
		p.write(delta.GetText())
	}
}

func (p *ReplyPrinter) printMessage(message *broodv1.Message) {
	text := outgoing.Clean(record.Text(message))
	if !strings.HasPrefix(text, p.shown.String()) && !sameText(text, p.shown.String()) {
		p.restart()
	}
	rest, continues := strings.CutPrefix(text, p.shown.String())
	if continues {
		p.write(rest)
	}
	p.EndLine()
	p.shown.Reset()
	if p.cutOff {
		p.lastText = outgoing.Join(p.lastText, text)
	} else if text != "" {
		p.lastText = text
	}
	p.cutOff = message.GetCutOff()
	p.seq = message.GetSeq() + 1
	p.attempt = 0
	for _, call := range record.Calls(message) {
		p.printNote(terminal.Cut(terminal.OneLine("→ "+call.GetName()+" "+call.GetArguments()), toolCallWidth))
	}
}

func (p *ReplyPrinter) restart() {
	if p.shown.Len() > 0 {
		p.EndLine()
		p.printNote("(the model starts this reply again)")
		p.shown.Reset()
	}
}

func (p *ReplyPrinter) write(text string) {
	p.shown.WriteString(text)
	safe := terminal.Printable(text)
	if safe != "" {
		fmt.Fprint(p.out, safe)
		p.midLine = !strings.HasSuffix(safe, "\n")
	}
}

func (p *ReplyPrinter) printNote(text string) {
	text = terminal.Indent(text)
	if terminal.IsTerminal(p.out) {
		p.EndLine()
	}
	if terminal.IsTerminal(p.log) {
		text = terminal.Faint.Paint(text)
	}
	fmt.Fprintln(p.log, text)
}
