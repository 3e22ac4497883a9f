// Package migrate brings a database up to this release's schema.
//
// Step 1, in Go, makes format 2: from nothing, or from the tables of format 1.
// Later steps are goose files in steps/, or Go functions listed in goSteps. A
// released step never changes, and uses no query or column list that a later one may.
package migrate

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/brood-agents/brood/internal/config"
)

//go:embed steps/*.sql
var sqlSteps embed.FS

// ErrUnknownFormat means that this release cannot open the database. Waiting does not help.
var ErrUnknownFormat = errors.New("this brood cannot open the database")

const (
	// lockLease is how long others wait after a process has died in the middle of a step.
	lockLease = 5 * time.Second
	lockPoll  = 100 * time.Millisecond
	// lockPatience is above the time that any step takes on a very large database.
	lockPatience = 24 * time.Hour
)

func goSteps(pool *pgxpool.Pool, cfg *config.Config, log *slog.Logger) []*goose.Migration {
	format2 := func(ctx context.Context, _ *sql.DB) error { return makeFormat2(ctx, pool, cfg, log) }
	seal := func(ctx context.Context, _ *sql.DB) error { return sealSecrets(ctx, pool) }
	return []*goose.Migration{
		goose.NewGoMigration(1, &goose.GoFunc{RunDB: format2}, nil),
		goose.NewGoMigration(4, &goose.GoFunc{RunDB: seal}, nil),
	}
}

// newProvider locks by a table, since a pooler would lose a session's lock. Its caller closes it.
func newProvider(pool *pgxpool.Pool, cfg *config.Config, log *slog.Logger) (*goose.Provider, error) {
	steps, err := fs.Sub(sqlSteps, "steps")
	if err != nil {
		return nil, err
	}
	locker, err := lock.NewPostgresTableLocker(
		lock.WithTableLeaseDuration(lockLease),
		lock.WithTableHeartbeatInterval(lockLease/5),
		lock.WithTableLockTimeout(lockPoll, uint64(lockPatience/lockPoll)),
	)
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(pool), steps,
		goose.WithGoMigrations(goSteps(pool, cfg, log)...),
		goose.WithLocker(locker), goose.WithDisableGlobalRegistry(true))
}

// Up applies the steps that are pending. Any number of processes may call it at once.
// The config says whose the chats of format 1 are.
func Up(ctx context.Context, pool *pgxpool.Pool, cfg *config.Config, log *slog.Logger) error {
	pending, err := Pending(ctx, pool)
	if pending == 0 || err != nil {
		return err
	}
	provider, err := newProvider(pool, cfg, log)
	if err != nil {
		return err
	}
	defer provider.Close()
	_, err = provider.Up(ctx)
	return err
}

// Pending counts the steps that are not applied yet. Unlike goose's own count, it changes nothing.
func Pending(ctx context.Context, pool *pgxpool.Pool) (int, error) {
	files, err := sqlSteps.ReadDir("steps")
	if err != nil {
		return 0, err
	}
	known := len(files) + len(goSteps(nil, nil, nil))
	started, err := tableExists(ctx, pool, goose.DefaultTablename)
	if !started || err != nil {
		return known, err
	}
	var applied int
	err = pool.QueryRow(ctx, "SELECT coalesce(max(version_id), 0) FROM "+goose.DefaultTablename).Scan(&applied)
	if applied > known {
		const newer = "%w: a newer one has written it (it has had %d migrations, and this binary knows %d); " +
			"upgrade this binary"
		return 0, fmt.Errorf(newer, ErrUnknownFormat, applied, known)
	}
	return known - applied, err
}
