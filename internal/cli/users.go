package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/cli/terminal"
)

func usersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "users",
		Short:   "List the users that work has been done for, or erase one",
		Example: examples("brood users --project shop", "brood users erase ann --project shop"),
		Args:    cobra.NoArgs,
	}
	request := &broodv1.ListUsersRequest{}
	limit := limitFlag(cmd)
	cmd.Flags().StringVar(&request.Project, "project", "", "only the users of the project with this `name`")
	cmd.AddCommand(userEraseCommand())
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		answer, err := fetchFirst(ctx, limit, r.once.ListUsers, request)
		if err != nil {
			return err
		}
		table := terminal.NewTable(
			terminal.Column{Title: "USER"},
			terminal.Column{Title: "KIND"},
			terminal.Column{Title: "PROJECT"},
			terminal.Column{Title: "AGE", AlignRight: true, DropOrder: 2},
			terminal.Column{Title: "STORED", AlignRight: true, DropOrder: 3},
			terminal.Column{Title: "ID", DropOrder: 1},
		)
		for _, user := range answer.GetUsers() {
			age := humanize.Age(user.GetCreatedAt())
			stored := fmt.Sprintf("%.1f MiB", float64(user.GetStoredBytes())/(1<<20))
			table.Add(user.GetName(), user.GetKind(), user.GetProject(), age, stored, user.GetId())
		}
		defer limit.noteRowsLeftOut(r.printer)
		return r.table(answer, table, "No users but the operator.")
	})
}

func userEraseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "erase ID",
		Short:   "Stop a user's work, and remove all their text, files, notes, jobs and grants for good",
		Long:    "ID is the user's name or id, as `brood users` lists them. The name stays, with the sums of usage.",
		Example: examples("brood users erase telegram:123", "brood users erase ann --project shop"),
		Args:    oneArg("ID"),
	}
	request := &broodv1.EraseUserRequest{}
	cmd.Flags().StringVar(&request.Project, "project", "", "the `name` of the user's project, if it is not your own")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		request.Id = args[0]
		answer, err := r.once.EraseUser(ctx, request)
		if err != nil {
			return err
		}
		user := answer.GetUser()
		return r.report(answer, "Erased %s of the project %s.", user.GetName(), user.GetProject())
	})
}
