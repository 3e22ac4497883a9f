package doctor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/nats-io/nats.go"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/bus/commands"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/store/migrate"
)

const checkTimeout = 3 * time.Second

func checkDatabase(ctx context.Context, url string) Finding {
	if url == "" {
		return warning("no `brood up` is running, and BROOD_DATABASE_URL is not set",
			"start `brood up`, which brings its own Postgres")
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	const unreachableFix = "check that Postgres is up, and the host, user and password in BROOD_DATABASE_URL"
	db, err := store.Open(ctx, url)
	if err != nil {
		return failed(err.Error(), unreachableFix)
	}
	defer db.Close()
	health, err := db.Health(ctx)
	if errors.Is(err, migrate.ErrUnknownFormat) {
		return failed(err.Error(), "install the release that the other replicas run")
	}
	if err != nil {
		return failed(err.Error(), unreachableFix)
	}
	name := "Postgres " + health.Version
	err = db.CheckWritable(ctx)
	switch {
	case err != nil:
		return failed(name+" cannot be written: "+err.Error(), fixForWriteError(err))
	case !health.Durable:
		return warning(name+" may lose commits if its machine fails", "turn fsync and synchronous_commit on")
	case health.Behind > 0:
		lacking := humanize.Plural(health.Behind, "migration")
		return warning(name+" lacks "+lacking, "start any service, which applies them")
	default:
		return ok(name)
	}
}

func fixForWriteError(err error) string {
	const (
		diskFull = "53100"
		readOnly = "25006"
	)
	refused, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case ok && refused.Code == diskFull:
		return "free space on the database's disk, or enlarge it"
	case ok && refused.Code == readOnly:
		return "point BROOD_DATABASE_URL at the primary, and see that default_transaction_read_only is off"
	default:
		return "see that the user in BROOD_DATABASE_URL may create tables, and read Postgres's log"
	}
}

// checkBus also checks the services, if the bus is there to ask them by.
func checkBus(ctx context.Context, url string) (finding Finding, services []Finding) {
	if url == "" {
		return warning("no `brood up` is running, and BROOD_NATS_URL is not set",
			"start `brood up`, which has NATS built in"), nil
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	b, err := bus.Connect(url, nil, slog.New(slog.DiscardHandler), nats.RetryOnFailedConnect(false))
	if err != nil {
		return failed(err.Error(), "check that NATS is up, and the host, user and password in BROOD_NATS_URL"), nil
	}
	defer b.Close()
	err = b.CheckJetStream(ctx)
	if err != nil {
		const fix = "start nats-server with --jetstream, and allow the account 128 MiB of memory storage"
		return failed(err.Error(), fix), nil
	}
	return ok("NATS with JetStream"), []Finding{checkServices(ctx, b)}
}

func checkServices(ctx context.Context, b *bus.Bus) Finding {
	client, err := commands.NewClient(b)
	if err != nil {
		return failed(err.Error(), "check that NATS is up")
	}
	answer, err := client.Do(ctx, &busv1.Command{Kind: &busv1.Command_Inspect{Inspect: &busv1.Inspect{}}})
	if err != nil {
		return failed("no scheduler answers", "start `brood serve scheduler`, or read its log")
	}
	workers := len(answer.GetLanes().GetWorkers())
	announcers := len(answer.GetLanes().GetAnnouncers())
	switch {
	case workers == 0:
		return failed("no worker has joined, so runs stay queued", "start `brood serve worker`")
	case announcers == 0:
		return warning("no announcer has joined, so webhooks and chats hear nothing", "start `brood serve announcer`")
	default:
		return ok(fmt.Sprintf("a leader, %s and %s",
			humanize.Plural(workers, "worker"), humanize.Plural(announcers, "announcer")))
	}
}
