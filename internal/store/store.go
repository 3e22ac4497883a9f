// Package store opens brood's Postgres database and has the queries that
// several services share. Run state is written by the scheduler alone.
//
// Fixed queries are in sql/, and sqlc turns them into package queries. Only lists
// with optional filters are put together here. The schema is in migrate/.
package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"github.com/brood-agents/brood/gen/queries"
)

// defaultPoolSize lets reads overlap when the database is far away. Connections are made only as they are needed.
const defaultPoolSize = 24

// Store is a pool of connections. No caller holds one while it waits for anything else, but for a file.
type Store struct {
	*pgxpool.Pool
	Queries *queries.Queries

	pathLocks *semaphore.Weighted
}

// Open makes a pool, which connects when it is first used.
//
// Its connections keep nothing from one transaction to the next: no setting, lock
// or named statement. So a pooler in transaction mode needs no configuration.
func Open(ctx context.Context, url string) (*Store, error) {
	cfg, err := poolConfig(url)
	if err != nil {
		return nil, err
	}
	return newStore(ctx, cfg)
}

func poolConfig(url string) (*pgxpool.Config, error) {
	cfg, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The parser's own message can quote the password.
		const form = "postgres://USER:PASSWORD@HOST:PORT/DATABASE"
		return nil, errors.New("the database URL is not valid; it looks like " + form)
	}
	if !strings.Contains(url, "pool_max_conns") {
		cfg.MaxConns = defaultPoolSize
	}
	if !choosesExecMode(url) {
		cfg.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	return cfg, nil
}

func choosesExecMode(url string) bool { return strings.Contains(url, "default_query_exec_mode") }

func newStore(ctx context.Context, cfg *pgxpool.Config) (*Store, error) {
	pool, err := pgxpool.NewWithConfig(ctx, cfg)
	if err != nil {
		return nil, fmt.Errorf("opening the database: %w", err)
	}
	pathLocks := semaphore.NewWeighted(int64(max(cfg.MaxConns/4, 1)))
	return &Store{Pool: pool, Queries: queries.New(pool), pathLocks: pathLocks}, nil
}

// inTransaction commits what do has done, unless it fails.
func (s *Store) inTransaction(ctx context.Context, do func(*queries.Queries) error) error {
	return pgx.BeginFunc(ctx, s, func(tx pgx.Tx) error { return do(queries.New(tx)) })
}

// IsAway reports whether an error may pass by itself: the database cannot be reached, is not up yet, or is busy.
func IsAway(err error) bool {
	if errors.Is(err, ErrBadRecord) {
		return false
	}
	pg, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return true
	}
	switch class := pg.Code[:2]; class {
	case "08", "40", "53", "55", "57": // a connection, a rollback, resources, a lock, or an operator
		return true
	default:
		return pg.Code == "25006" // a standby that has not been promoted yet
	}
}

// optional turns "no rows" into a zero value.
func optional[T any](value T, err error) (T, error) {
	if errors.Is(err, pgx.ErrNoRows) {
		return value, nil
	}
	return value, err
}
