package migrate

import (
	"context"
	_ "embed"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/brood-agents/brood/internal/config"
)

//go:embed format2.sql
var format2Schema string

// The table migrations tells the formats apart by its number of rows.
const (
	format1Rows = 6
	format2Rows = 7
)

type querier interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

func tableExists(ctx context.Context, db querier, name string) (exists bool, err error) {
	err = db.QueryRow(ctx, "SELECT to_regclass($1::text) IS NOT NULL", name).Scan(&exists)
	return exists, err
}

// makeFormat2 is one transaction, so a kill at any point leaves the database as it was.
// It does nothing the second time, in case the kill comes before goose has noted it.
func makeFormat2(ctx context.Context, pool *pgxpool.Pool, cfg *config.Config, log *slog.Logger) error {
	return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		// Format 1's binaries take this lock as they start.
		const prepare = `SELECT pg_advisory_xact_lock(hashtext('brood migrations'));
			SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0`
		if _, err := tx.Exec(ctx, prepare); err != nil {
			return err
		}
		rows, err := countMigrations(ctx, tx)
		if err != nil {
			return err
		}
		switch rows {
		case 0:
			_, err := tx.Exec(ctx, format2Schema)
			return err
		case format1Rows:
			start := time.Now()
			log.Info("migrating the database from format 1; nothing is served until that is done")
			err := fromFormat1(ctx, tx, cfg)
			if err == nil {
				log.Info("migrated the database", "took", time.Since(start).Round(time.Millisecond).String())
			}
			return err
		case format2Rows:
			return nil
		default:
			return fmt.Errorf("%w: no release has written it (its table migrations has %d rows)", ErrUnknownFormat,
				rows)
		}
	})
}

func countMigrations(ctx context.Context, tx pgx.Tx) (rows int, err error) {
	exists, err := tableExists(ctx, tx, "migrations")
	if exists {
		err = tx.QueryRow(ctx, "SELECT count(*) FROM migrations").Scan(&rows)
	}
	return rows, err
}
