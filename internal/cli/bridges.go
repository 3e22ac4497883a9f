package cli

import (
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/brood-agents/brood/client"
	"github.com/brood-agents/brood/internal/cli/acpbridge"
	"github.com/brood-agents/brood/internal/cli/mcpbridge"
)

func mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "mcp",
		Short:   "Serve MCP on standard input and output, to start, watch and stop trees",
		Example: examples("brood mcp --url http://127.0.0.1:18790"),
		Args:    cobra.NoArgs,
	}
	connect := connectFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return mcpbridge.NewServer(version(), connect).Run(cmd.Context(), &mcp.StdioTransport{})
	}
	return cmd
}

func acpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "acp",
		Short:   "Serve the Agent Client Protocol on standard input and output, for an editor",
		Example: examples("brood acp --agent coder"),
		Args:    cobra.NoArgs,
	}
	options := acpbridge.Options{Connect: connectFlags(cmd)}
	cmd.Flags().StringVar(&options.Agent, "agent", "", "the agent's `id` (default the default agent)")
	cmd.Flags().StringVar(&options.Session, "session", "",
		"the session's `key` or short name (default a new one each time)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options.Version = version()
		options.Log = cmd.ErrOrStderr()
		acpbridge.Serve(cmd.InOrStdin(), cmd.OutOrStdout(), options)
		return nil
	}
	return cmd
}

// connectFlags adds the flags that find the server. Each call of its result makes a new client.
func connectFlags(cmd *cobra.Command) func() *client.Client {
	finder := serverFlags(cmd)
	return func() *client.Client { return newRemote(newPrinter(cmd, false), finder()).patient }
}
