package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/cli/host"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/cli/locate"
	"github.com/brood-agents/brood/internal/cli/runview"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/demo"
	"github.com/brood-agents/brood/internal/local"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/record"
)

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch a team of agents translate a text; needs no key",
		Long: `Start everything in a scratch folder and run one task: a lead has one agent draw up a glossary,
five translate with it at once, and a reviewer check the whole. Only the model is scripted.`,
		Example: examples("brood demo", "ANTHROPIC_API_KEY=... brood demo --model anthropic/claude-haiku-5-5"),
		Args:    cobra.NoArgs,
	}
	model := cmd.Flags().String("model", "", "use this real `provider/model`, with its key from the environment")
	asJSON := jsonFlag(cmd)
	serveModel := cmd.Flags().String("serve-model", "",
		"only serve a scripted model on this `host:port`, for an installation that has no key yet")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *serveModel != "" {
			server := &http.Server{Addr: *serveModel, Handler: demo.StandIn(), ReadHeaderTimeout: time.Minute}
			return server.ListenAndServe()
		}
		// No signal, and no closed pipe, may skip the clean-up.
		signal.Ignore(syscall.SIGPIPE)
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		return runDemo(ctx, newPrinter(cmd, *asJSON), *model)
	}
	return cmd
}

// runDemo uses the scripted model if model is "".
func runDemo(ctx context.Context, p *printer, model string) error {
	log, err := host.NewLogger(p.log, slog.LevelWarn)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "brood-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	configPath, stopModel, err := demo.Prepare(dir, model)
	if err != nil {
		return err
	}
	defer stopModel()
	h := &host.Host{
		Options:    node.Options{Services: node.All, Log: log},
		Folder:     local.Folder(filepath.Join(dir, "data")),
		ConfigPath: configPath,
		Listen:     "127.0.0.1:0",
	}
	err = h.OpenConfig()
	if err != nil {
		return err
	}
	err = checkDefaultModel(h.Config.Current())
	if err != nil {
		return clierr.Usagef("--model %s: %w", model, err)
	}

	scripted := model == ""
	p.note("A lead has one agent draw up a glossary, five translate with it, and one review.")
	if scripted {
		p.note("The model is scripted; the services, Postgres and NATS are real.")
	}
	p.note("")
	return h.UpDuring(ctx, func(ctx context.Context) error {
		r := newRemote(p, &locate.Finder{URL: h.APIURL(), Token: string(h.Token)})
		defer r.patient.Close()
		run, err := r.followDemoTask(ctx)
		if err != nil {
			return err
		}
		return r.printDemoResult(ctx, run, scripted)
	})
}

// checkDefaultModel finds an unknown model or a missing key before anything is started.
func checkDefaultModel(cfg *config.Config) error {
	model, err := cfg.Model(cfg.DefaultAgent, "")
	if err != nil {
		return err
	}
	if len(cfg.Credentials(cfg.DefaultAgent, model.Provider)) == 0 {
		return fmt.Errorf("the environment has no key for %s", model.Provider)
	}
	return nil
}

// followDemoTask returns the lead's run once it has ended. If it is interrupted, it stops the run.
func (r *remote) followDemoTask(ctx context.Context) (*broodv1.Run, error) {
	sent, err := r.patient.Send(ctx, &broodv1.SendRequest{Text: demo.Task})
	if err != nil {
		return nil, err
	}
	run, err := runview.Follow(ctx, r.patient, sent.GetRun(), r.log, runview.Never)
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, _ = r.once.Cancel(ctx, &broodv1.CancelRequest{Id: sent.GetRun().GetId()})
	}
	return run, err
}

func (r *remote) printDemoResult(ctx context.Context, run *broodv1.Run, scripted bool) error {
	if r.json {
		return errors.Join(r.printTree(ctx, run), runview.Failure(run))
	}
	r.note("")
	if !terminal.IsTerminal(r.log) { // there the live view has left the tree on the screen
		err := r.printTree(ctx, run)
		if err != nil {
			return err
		}
		fmt.Fprintln(r.out)
	}
	if run.GetState() != record.OK {
		return runview.Failure(run)
	}
	usage := run.GetTreeUsage()
	calls := humanize.Plural(usage.GetModelCalls(), "model call")
	tokens := humanize.Count(record.Tokens(usage))
	cost := fmt.Sprintf("Cost: %s for %s and %s tokens", record.FormatCost(usage), calls, tokens)
	if scripted {
		cost += ", at made-up prices.\nThe model was scripted. For a real one: brood demo --model PROVIDER/MODEL"
	}
	return terminal.PrintText(r.out, run.GetReply()+"\n\n"+cost)
}
