package cli

import (
	"context"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/cli/runview"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/record"
)

func historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history [RUN]",
		Short: "Print the transcript of a run or a session",
		Long: `Print one run's share of its transcript, or with --session or --agent a whole session's.
With none of these it prints the session of the latest tree.`,
		Example: examples("brood history", "brood history 3f9a1c07", "brood history --agent reviewer --session pr-41"),
		Args:    cobra.MaximumNArgs(1),
	}
	request := &broodv1.GetHistoryRequest{}
	conversationFlags(cmd, &request.AgentId, &request.SessionKey)
	ownerFlags(cmd, &request.Project, &request.User)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		sessionNamed := request.GetAgentId() != "" || request.GetSessionKey() != ""
		switch {
		case len(args) > 0 && sessionNamed:
			return clierr.Usagef("give a RUN, or --session and --agent, but not both")
		case len(args) > 0:
			request.RunId = args[0]
		case !sessionNamed:
			err := r.chooseLatestSession(ctx, request)
			if err != nil {
				return err
			}
		}
		answer, err := fetchAll(ctx, r.once.GetHistory, request)
		if err != nil {
			return err
		}
		var messages []string
		for _, message := range answer.GetMessages() {
			messages = append(messages, runview.Message(message))
		}
		for _, message := range answer.GetUnread() {
			messages = append(messages, "not read:\n"+terminal.Indent(record.Text(message)))
		}
		return r.paragraphs(answer, messages, "No messages.")
	})
}

// chooseLatestSession makes a request name the session of the latest tree, among those of its user and project.
func (r *remote) chooseLatestSession(ctx context.Context, request *broodv1.GetHistoryRequest) error {
	latest, err := r.latestRoot(ctx, request.GetProject(), request.GetUser())
	request.SessionKey = latest.GetSessionKey()
	request.Project = latest.GetProject()
	request.User = latest.GetUser()
	return err
}
