package cli

import (
	"cmp"
	"context"
	"crypto/rand"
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
		Long: `Start everything in a scratch folder and run one job: a lead has one agent draw up a glossary,
five translate with it at once, and a reviewer check the whole. Only the model is scripted.`,
		Example: "  brood demo\n  ANTHROPIC_API_KEY=... brood demo --model anthropic/claude-haiku-5-5",
		Args:    cobra.NoArgs,
	}
	model := cmd.Flags().String("model", "", "use this real `provider/model`, with its key from the environment")
	asJSON := jsonFlag(cmd)
	standIn := cmd.Flags().String("serve-model", "", "only serve a scripted model on this `host:port`, for an installation that has no key yet")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *standIn != "" {
			return (&http.Server{Addr: *standIn, Handler: demo.StandIn(), ReadHeaderTimeout: time.Minute}).ListenAndServe()
		}
		// No signal, and no closed pipe, may skip the clean-up.
		signal.Ignore(syscall.SIGPIPE)
		ctx, release := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer release()
		dir, err := os.MkdirTemp("", "brood-demo-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		h := &host{folder: local.Folder(filepath.Join(dir, "data")), listenOn: "127.0.0.1:0"}
		h.Services = node.All
		if h.Log, err = newLogger(cmd.ErrOrStderr(), slog.LevelWarn); err != nil {
			return err
		}
		var stopModel func()
		if h.configPath, stopModel, err = demo.Prepare(dir, *model); err != nil {
			return err
		}
		defer stopModel()
		if err := h.openConfig(); err != nil {
			return err
		}
		if err := checkModel(h.Config.Current()); err != nil {
			return usagef("--model %s: %w", *model, err)
		}

		c := newClient(cmd, nil)
		c.json = *asJSON
		fmt.Fprintln(c.log, "A lead has one agent draw up a glossary, five translate with it, and one review.")
		if *model == "" {
			fmt.Fprintln(c.log, "The model is scripted; the services, Postgres and NATS are real.")
		}
		fmt.Fprintln(c.log)
		return h.during(ctx, func(ctx context.Context) error {
			defer c.disconnect()
			c.finder = &finder{url: h.apiURL(), token: string(h.Token)}
			return c.runDemo(ctx, *model == "")
		})
	}
	return cmd
}

// checkModel finds an unknown model or a missing key before anything is started.
func checkModel(cfg *config.Config) error {
	model, err := cfg.Model(cfg.DefaultAgent, "")
	if err == nil && len(cfg.Credentials(cfg.DefaultAgent, model.Provider)) == 0 {
		return fmt.Errorf("the environment has no key for %s", model.Provider)
	}
	return err
}

// during runs the host for as long as use takes, from when it is ready. The host
// outlives ctx, so that use can stop what it started.
func (h *host) during(ctx context.Context, use func(context.Context) error) error {
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	ready, ended := make(chan struct{}), make(chan error, 1)
	h.Ready = func() { close(ready) }
	go func() {
		ended <- h.up(life)
		abort()
	}()
	var err error
	select {
	case <-ready:
		err = use(ctx)
	case <-ctx.Done():
		err = ctx.Err()
	}
	stop()
	return cmp.Or(<-ended, err)
}

func (c *client) runDemo(ctx context.Context, scripted bool) error {
	sent, err := insist(ctx, c, c.Send, &broodv1.SendRequest{Text: demo.Job, IdempotencyKey: rand.Text()})
	if err != nil {
		return err
	}
	run, err := c.follow(ctx, sent.GetRun(), c.log)
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, _ = c.Cancel(ctx, &broodv1.CancelRequest{Id: run.GetId()})
		return err
	}
	if c.json {
		return cmp.Or(c.printTree(ctx, run), failure(run))
	}
	fmt.Fprintln(c.log)
	if !isTerminal(c.log) {
		if err := c.printTree(ctx, run); err != nil {
			return err
		}
		fmt.Fprintln(c.out)
	}
	if err := failure(run); err != nil {
		return err
	}
	usage := run.GetTreeUsage()
	cost := fmt.Sprintf("Cost: %s for %s and %s tokens", record.FormatCost(usage),
		plural(usage.GetModelCalls(), "model call"), formatTokens(record.Tokens(usage)))
	if scripted {
		cost += ", at made-up prices.\nThe model was scripted. For a real one: brood demo --model PROVIDER/MODEL"
	}
	return printText(c.out, run.GetReply()+"\n\n"+cost)
}
