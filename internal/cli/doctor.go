package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/cli/doctor"
	"github.com/brood-agents/brood/internal/cli/host"
	"github.com/brood-agents/brood/internal/local"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the config, database, bus, provider keys and confinement",
		Long: `Check the config, database, bus, provider keys and confinement, and say how to fix each.
It also lists the tools of each MCP server, starting its program, and reads each remote agent's card.
Run it where a worker runs, with the same environment. It changes nothing.`,
		Example: examples("brood doctor", "brood doctor --call"),
		Args:    cobra.NoArgs,
	}
	configPath := configFlag(cmd)
	data := dataFlag(cmd)
	asJSON := jsonFlag(cmd)
	call := cmd.Flags().Bool("call", false, "try each key with one short model call, which costs a few tokens")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		folder, err := local.FindFolder(*data)
		if err != nil {
			return clierr.Usage(err)
		}
		var fromEnv host.Host
		err = fromEnv.ReadServerURLs()
		if err != nil {
			return err
		}
		var up local.Addresses
		if folder.Running() {
			up, _ = folder.Addresses() // without them the checks say that nothing runs
		}
		report := doctor.Examine(cmd.Context(), doctor.Options{
			ConfigPath:  cmp.Or(configPath(), up.Config),
			DatabaseURL: cmp.Or(fromEnv.DatabaseURL, up.DatabaseURL),
			NATSURL:     cmp.Or(fromEnv.NATSURL, up.NATSURL),
			CallModels:  *call,
		})
		err = newPrinter(cmd, *asJSON).report(report, "%s", report.Text())
		return errors.Join(report.Err(), err)
	}
	return cmd
}
