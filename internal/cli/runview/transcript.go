package runview

import (
	"fmt"
	"strings"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/record"
)

// Message shows one message of a transcript. All its text is indented, so none can pass for another's heading.
func Message(message *broodv1.Message) string {
	heading := []string{record.Word(message.GetRole()), humanize.DateTime(message.GetTime())}
	if message.GetModel() != "" {
		heading = append(heading, terminal.OneLine(message.GetModel()), record.FormatCost(message.GetUsage()))
	}
	if cause := MissCause(message.GetCacheMiss()); cause != "" {
		heading = append(heading, "missed the cache: "+cause)
	}
	if message.GetLeftOut() != nil {
		heading = append(heading, "not shown earlier content that its provider rejected")
	}
	lines := []string{strings.Join(heading, " · ")}
	for _, part := range message.GetParts() {
		text := formatPart(part)
		if text != "" {
			lines = append(lines, terminal.Indent(terminal.Printable(text)))
		}
	}
	return strings.Join(lines, "\n")
}

func formatPart(part *broodv1.Part) string {
	switch kind := part.GetKind().(type) {
	case *broodv1.Part_ToolCall:
		return "→ " + kind.ToolCall.GetName() + " " + kind.ToolCall.GetArguments()
	case *broodv1.Part_ToolResult:
		if kind.ToolResult.GetIsError() {
			return "← error: " + kind.ToolResult.GetText()
		}
		return "← " + kind.ToolResult.GetText()
	case *broodv1.Part_ChildResult:
		run := kind.ChildResult.GetRun()
		heading := fmt.Sprintf("Result of %s (%s): %s",
			Name(run), record.ShortID(run.GetId()), record.Word(run.GetState()))
		return heading + "\n" + terminal.Indent(run.GetReply()+run.GetError())
	case *broodv1.Part_Workflow:
		return strings.TrimSpace("Workflow " + kind.Workflow.GetEntry() + " " + kind.Workflow.GetArgs())
	case *broodv1.Part_WorkflowEvent:
		event := kind.WorkflowEvent
		heading := event.GetKey() + " " + record.Word(event.GetPhase())
		return strings.TrimSpace(heading + "\n" + terminal.Indent(event.GetText()))
	case *broodv1.Part_Image:
		return fmt.Sprintf("[%s, %d bytes]", kind.Image.GetMediaType(), len(kind.Image.GetData()))
	case *broodv1.Part_Summary:
		return "Summary of earlier messages:\n" + terminal.Indent(kind.Summary.GetText())
	default:
		return part.GetText()
	}
}
