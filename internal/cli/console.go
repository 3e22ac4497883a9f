package cli

import (
	"context"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/services/router/auth"
)

func consoleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Print a link that signs in to the web console",
		Long: "Print a link that signs in to the web console. " +
			"It works once, within 5 minutes, and does not hold the API token.",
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
		if auth.IsKey(server.Token) {
			return clierr.Usagef("only the API token can sign in to the console, and this is a key")
		}
		answer := struct {
			URL string `json:"url"`
		}{auth.SignInLink(server.URL, config.Secret(server.Token))}
		return r.report(answer, "%s", answer.URL)
	})
}
