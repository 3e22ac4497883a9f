package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/brood-agents/brood/client"
	"github.com/brood-agents/brood/internal/cli/locate"
	"github.com/brood-agents/brood/internal/cli/runview"
	"github.com/brood-agents/brood/internal/local"
)

// A remote is one command's use of the server.
type remote struct {
	keyboard *lineReader // nil unless a person is there to answer questions
	*printer
	finder *locate.Finder
	// patient rides out a restart of the server. It is for calls that start, follow or decide work.
	patient *client.Client
	// once is the same client for everything else: it says at once that the server is away.
	once *client.Client
}

func newRemote(p *printer, finder *locate.Finder) *remote {
	showOutage := func(cause error) { p.notice(runview.OutageNotice(cause)) }
	patient := client.NewWithLookup(finder.Find).WithOutageHandler(showOutage)
	return &remote{printer: p, finder: finder, patient: patient, once: patient.WithPatience(0)}
}

// remoteCommand gives cmd the flags that find the server, and --json. Ctrl-C ends run's context.
func remoteCommand(cmd *cobra.Command, run func(ctx context.Context, r *remote, args []string) error) *cobra.Command {
	asJSON := jsonFlag(cmd)
	finder := serverFlags(cmd)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		r := newRemote(newPrinter(cmd, *asJSON), finder())
		defer r.patient.Close()
		return run(ctx, r, args)
	}
	return cmd
}

// serverFlags adds the flags that find the server. Call the result once they are parsed.
func serverFlags(cmd *cobra.Command) func() *locate.Finder {
	data := dataFlag(cmd)
	configPath := configFlag(cmd)
	url := cmd.Flags().String("url", "",
		"the server's `URL` (default $BROOD_URL, else the data folder's, else http://"+local.DefaultListen+")")
	token := cmd.Flags().String("token", "",
		"the API `token`, or a key (default $BROOD_TOKEN, else the config's or the data folder's)")
	return func() *locate.Finder {
		return &locate.Finder{URL: *url, Token: *token, DataFolder: *data, ConfigPath: configPath()}
	}
}
