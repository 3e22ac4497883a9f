package cli

import (
	"context"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/services/router/console"
)

func consoleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Print a link that signs in to the web console",
		Long: "Print a link that signs in to the web console. " +
			"It works for 5 minutes, and does not hold the API token.",
		Example: examples("brood console"),
		Args:    cobra.NoArgs,
	}
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		// The call shows that the server is there, and that it takes the token that signs the link.
		_, err := r.patient.ListAgents(ctx, &broodv1.ListAgentsRequest{})
		if err != nil {
			return err
		}
		server, err := r.finder.Find()
		if err != nil {
			return err
		}
		answer := struct {
			URL string `json:"url"`
		}{console.Keys{Token: config.Secret(server.Token)}.Link(server.URL)}
		return r.report(answer, "%s", answer.URL)
	})
}
