package store

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// OpenForCommits is Open for the scheduler, which repeats a few statements thousands of times
// a second. Planning each anew would double the database's work, so its connections keep
// their plans wherever they can: that is, unless a pooler stands between them and Postgres.
func OpenForCommits(ctx context.Context, url string) (*Store, error) {
	cfg, err := poolConfig(url)
	if err != nil {
		return nil, err
	}
	if !choosesExecMode(url) {
		cfg.BeforeConnect = keepPlansIfDirect
	}
	cfg.AfterConnect = encodeListsQuickly
	return newStore(ctx, cfg)
}

func keepPlansIfDirect(ctx context.Context, cfg *pgx.ConnConfig) error {
	probe, err := pgx.ConnectConfig(ctx, cfg)
	if err != nil {
		return err
	}
	defer probe.Close(ctx)
	// A pooler makes up the process id that it gives its client.
	var backend uint32
	err = probe.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeSimpleProtocol).Scan(&backend)
	if err != nil || backend != probe.PgConn().PID() {
		return err
	}
	cfg.DefaultQueryExecMode = pgx.QueryExecModeCacheStatement
	cfg.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		// A plan that was made while a table was small must still use its index once it has grown.
		const settings = "SET enable_seqscan = off; SET jit = off; SET plan_cache_mode = force_generic_plan"
		return conn.Exec(ctx, settings).Close()
	}
	return nil
}
