package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/local"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/services/worker/confine"
	"github.com/brood-agents/brood/services/worker/model"
)

const checkTimeout = 3 * time.Second

type verdict string

const (
	sound    verdict = "ok"
	doubtful verdict = "warning"
	broken   verdict = "failed"
)

// A finding is one line of the doctor's report.
type finding struct {
	Check  string  `json:"check"`
	Status verdict `json:"status"`
	Detail string  `json:"detail"`
	Fix    string  `json:"fix,omitempty"`
}

type doctor struct {
	host
	findings []finding
}

func (d *doctor) note(check string, status verdict, detail, fix string) {
	d.findings = append(d.findings, finding{check, status, detail, fix})
}

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the config, database, bus, provider keys and confinement",
		Long: `Check the config, database, bus, provider keys and confinement, and say how to fix each.
Run it where a worker runs, with the same environment. It changes nothing.`,
		Example: "  brood doctor\n  brood doctor --call",
		Args:    cobra.NoArgs,
	}
	configPath, data, asJSON := configFlag(cmd), dataFlag(cmd), jsonFlag(cmd)
	call := cmd.Flags().Bool("call", false, "try each key with one short model call, which costs a few tokens")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		d := &doctor{}
		folder, err := local.FindFolder(*data)
		if err := cmp.Or(err, d.serversFromEnv()); err != nil {
			return usageError{err}
		}
		var up local.Addresses
		if folder.Running() {
			up, _ = folder.Addresses() // without them the checks below say that nothing runs
		}
		if cfg := d.checkConfig(cmp.Or(configPath(), up.Config)); cfg != nil {
			d.checkKeys(cmd.Context(), cfg, *call)
		}
		d.checkDatabase(cmd.Context(), cmp.Or(d.DatabaseURL, up.DatabaseURL))
		d.checkBus(cmd.Context(), cmp.Or(d.NATSURL, up.NATSURL))
		d.checkConfinement()
		return d.print(cmd, *asJSON)
	}
	return cmd
}

func (d *doctor) print(cmd *cobra.Command, asJSON bool) (err error) {
	var lines []string
	failures := 0
	for _, f := range d.findings {
		lines = append(lines, fmt.Sprintf("%-8s %-12s %s", f.Status, f.Check, strings.ReplaceAll(f.Detail, "\n", "\n"+strings.Repeat(" ", 22))))
		if f.Fix != "" {
			lines = append(lines, fmt.Sprintf("%21s %s", "fix:", f.Fix))
		}
		if f.Status == broken {
			failures++
		}
	}
	if asJSON {
		err = printJSON(cmd.OutOrStdout(), struct {
			Checks []finding `json:"checks"`
		}{d.findings})
	} else {
		err = printText(cmd.OutOrStdout(), strings.Join(lines, "\n"))
	}
	if failures > 0 {
		return errors.New(plural(failures, "check") + " failed")
	}
	return err
}

func (d *doctor) checkConfig(path string) *config.Config {
	cfg, err := config.Load(path)
	if err != nil {
		d.note("config", broken, err.Error(), "correct the file at the place named; docs/config.md lists the keys")
		return nil
	}
	detail := cmp.Or(cfg.Path, "no file, so the defaults") + ": " + plural(len(cfg.Agents), "agent")
	if warnings := len(cfg.Warnings) + len(policy.Warnings(cfg)); warnings > 0 {
		d.note("config", doubtful, detail+", "+plural(warnings, "warning"), "`brood config check` lists them")
	} else {
		d.note("config", sound, detail, "")
	}
	return cfg
}

func (d *doctor) checkKeys(ctx context.Context, cfg *config.Config, call bool) {
	client, seen := model.NewClient(), map[string]bool{}
	defer client.Close()
	note := func(status verdict, detail, fix string) {
		if !seen[detail] {
			d.note("keys", status, detail, fix)
		}
		seen[detail] = true
	}
	for _, agent := range cfg.Agents {
		if len(agent.Models) == 0 {
			note(broken, "an agent has no model", "set ANTHROPIC_API_KEY or OPENAI_API_KEY, or name a model in agents.defaults.model")
		}
		for _, ref := range slices.Concat(agent.Models, agent.Subagents.Models) {
			m, err := cfg.Model(agent, ref)
			if err != nil {
				note(broken, err.Error(), "name another model, or describe this one under models.providers")
				continue
			}
			credentials := cfg.Credentials(agent, m.Provider)
			if len(credentials) == 0 {
				note(broken, ref+" has no key", config.MissingKey(m.Provider))
			} else if !call {
				note(sound, ref+" has "+plural(len(credentials), "key")+", not tried (--call tries)", "")
			}
			for i, credential := range credentials {
				if tried := ref + credential.ID; call && !seen[tried] {
					seen[tried] = true
					which := fmt.Sprintf("%s with key %d of agent %s", ref, i+1, agent.ID)
					if _, err := client.Call(ctx, model.Request{
						Model: client.Fit(ctx, m, credential.Key), Key: credential.Key,
						MaxTokens: 16, Thinking: config.ThinkingOff,
						Messages: []*broodv1.Message{record.NewMessage(record.User, "Say OK.")},
					}); err != nil {
						note(broken, which+": "+err.Error(), "check the key, the account's balance, and the provider's baseUrl")
					} else {
						note(sound, which+" answers", "")
					}
				}
			}
		}
	}
}

func (d *doctor) checkDatabase(ctx context.Context, url string) {
	if url == "" {
		d.note("database", doubtful, "no `brood up` is running, and BROOD_DATABASE_URL is not set", "start `brood up`, which brings its own Postgres")
		return
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	db, err := store.Open(ctx, url)
	var health store.Health
	if err == nil {
		defer db.Close()
		health, err = db.Health(ctx)
	}
	switch detail := "Postgres " + health.Version; {
	case errors.Is(err, store.ErrNewerDatabase):
		d.note("database", broken, err.Error(), "install the release that the other replicas run")
	case err != nil:
		d.note("database", broken, err.Error(), "check that Postgres is up, and the host, user and password in BROOD_DATABASE_URL")
	case !health.Durable:
		d.note("database", doubtful, detail+" may lose commits if its machine fails", "turn fsync and synchronous_commit on")
	case health.Behind > 0:
		d.note("database", doubtful, detail+" lacks "+plural(health.Behind, "migration"), "start any service, which applies them")
	default:
		d.note("database", sound, detail, "")
	}
}

func (d *doctor) checkBus(ctx context.Context, url string) {
	if url == "" {
		d.note("bus", doubtful, "no `brood up` is running, and BROOD_NATS_URL is not set", "start `brood up`, which has NATS built in")
		return
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	b, err := bus.Connect(url, nil, slog.New(slog.DiscardHandler), nats.RetryOnFailedConnect(false))
	if err != nil {
		d.note("bus", broken, err.Error(), "check that NATS is up, and the host, user and password in BROOD_NATS_URL")
		return
	}
	defer b.Close()
	if err := b.CheckJetStream(ctx); err != nil {
		d.note("bus", broken, err.Error(), "start nats-server with --jetstream, and allow the account 128 MiB of memory storage")
		return
	}
	d.note("bus", sound, "NATS with JetStream", "")
	answer, err := b.Do(ctx, &busv1.Command{Kind: &busv1.Command_Inspect{Inspect: &busv1.Inspect{}}})
	switch load := answer.GetLanes(); {
	case err != nil:
		d.note("services", broken, "no scheduler answers", "start `brood serve scheduler`, or read its log")
	case len(load.GetWorkers()) == 0:
		d.note("services", broken, "no worker has joined, so runs stay queued", "start `brood serve worker`")
	case len(load.GetAnnouncers()) == 0:
		d.note("services", doubtful, "no announcer has joined, so webhooks and chats hear nothing", "start `brood serve announcer`")
	default:
		d.note("services", sound, "a leader, "+plural(len(load.GetWorkers()), "worker")+" and "+plural(len(load.GetAnnouncers()), "announcer"), "")
	}
}

func (d *doctor) checkConfinement() {
	if gaps := confine.Probe().Gaps(); len(gaps) > 0 {
		d.note("confinement", doubtful, strings.Join(gaps, "\n"), "run workers on a recent Linux with Landlock and user namespaces; docs/security.md has what each gap allows")
	} else {
		d.note("confinement", sound, "the kernel confines commands in full", "")
	}
}
