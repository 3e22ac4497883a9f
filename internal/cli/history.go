package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

func historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history [RUN]",
		Short: "Print the transcript of a run or a session",
		Long: `Print one run's share of its transcript, or with --session or --agent a whole session's.
With none of these it prints the session of the latest tree.`,
		Example: "  brood history\n  brood history 3f9a1c07\n  brood history --agent reviewer --session pr-41",
		Args:    cobra.MaximumNArgs(1),
	}
	request := &broodv1.GetHistoryRequest{PageSize: pageSize}
	conversationFlags(cmd, &request.AgentId, &request.SessionKey)
	return clientCommand(cmd, func(ctx context.Context, c *client, args []string) error {
		switch named := request.GetAgentId()+request.GetSessionKey() != ""; {
		case len(args) > 0 && named:
			return usagef("give a RUN, or --session and --agent, but not both")
		case len(args) > 0:
			request.RunId = args[0]
		case !named:
			latest, err := c.runOrLatest(ctx, nil)
			if err != nil {
				return err
			}
			request.SessionKey = latest.GetSessionKey()
		}
		answer, err := allPages(func(token string) (*broodv1.GetHistoryResponse, error) {
			request.PageToken = token
			return c.GetHistory(ctx, request)
		})
		switch {
		case err != nil:
			return err
		case c.json:
			return printJSON(c.out, answer)
		case len(answer.GetMessages()) == 0:
			return printText(c.log, "No messages.")
		}
		var blocks []string
		for _, message := range answer.GetMessages() {
			blocks = append(blocks, formatMessage(message))
		}
		return printText(c.out, strings.Join(blocks, "\n\n"))
	})
}

// formatMessage indents all text, so that none can pass for the heading of another message.
func formatMessage(m *broodv1.Message) string {
	heading := []string{record.Word(m.GetRole()), m.GetTime().AsTime().Local().Format(time.DateTime)}
	if m.GetModel() != "" {
		heading = append(heading, oneLine(m.GetModel()), record.FormatCost(m.GetUsage()))
	}
	if m.GetLeftOut() != nil {
		heading = append(heading, "not shown earlier content that its provider rejected")
	}
	lines := []string{strings.Join(heading, " · ")}
	for _, part := range m.GetParts() {
		if text := formatPart(part); text != "" {
			lines = append(lines, indent(printable(text)))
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
		return fmt.Sprintf("Result of %s (%s): %s\n%s", nameOf(run), record.ShortID(run.GetId()),
			record.Word(run.GetState()), indent(run.GetReply()+run.GetError()))
	case *broodv1.Part_Workflow:
		return strings.TrimSpace("Workflow " + kind.Workflow.GetEntry() + " " + kind.Workflow.GetArgs())
	case *broodv1.Part_WorkflowEvent:
		event := kind.WorkflowEvent
		return strings.TrimSpace(event.GetKey() + " " + record.Word(event.GetPhase()) + "\n" + indent(event.GetText()))
	case *broodv1.Part_Image:
		return fmt.Sprintf("[%s, %d bytes]", kind.Image.GetMediaType(), len(kind.Image.GetData()))
	case *broodv1.Part_Summary:
		return "Summary of earlier messages:\n" + indent(kind.Summary.GetText())
	default:
		return part.GetText()
	}
}
