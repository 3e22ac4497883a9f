// Package localtest gives tests a real Postgres.
package localtest

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/local"
)

var (
	inMain    bool
	cleanups  []func()
	databases atomic.Int64
	server    = sync.OnceValues(start)
)

// Main runs the tests, then stops and removes the Postgres that they shared. Call it from TestMain.
func Main(m *testing.M) {
	inMain = true
	m.Run()
	for _, cleanUp := range slices.Backward(cleanups) {
		cleanUp()
	}
}

func start() (*pgxpool.Pool, error) {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "brood-test-")
	if err != nil {
		return nil, err
	}
	cleanups = append(cleanups, func() { os.RemoveAll(dir) })
	postgres, err := local.StartPostgres(ctx, dir)
	if err != nil {
		return nil, err
	}
	cleanups = append(cleanups, postgres.Stop)
	admin, err := pgxpool.New(ctx, postgres.URL)
	if err != nil {
		return nil, err
	}
	cleanups = append(cleanups, admin.Close)
	// No test cuts the power, and dropping a database would wait for the disk.
	for _, statement := range []string{"ALTER SYSTEM SET fsync = off", "SELECT pg_reload_conf()"} {
		_, err := admin.Exec(ctx, statement)
		if err != nil {
			return nil, err
		}
	}
	return admin, nil
}

// Database returns the URL of an empty database that is dropped when the test
// ends. Its server does not fsync, so it is no place to measure speed.
func Database(t testing.TB) string {
	t.Helper()
	require.True(t, inMain, "localtest.Database needs a TestMain that calls localtest.Main")
	admin, err := server()
	require.NoError(t, err)
	name := fmt.Sprint("test_", databases.Add(1))
	_, err = admin.Exec(t.Context(), "CREATE DATABASE "+name)
	require.NoError(t, err)
	t.Cleanup(func() {
		_, err := admin.Exec(context.Background(), "DROP DATABASE "+name+" WITH (FORCE)")
		require.NoError(t, err)
	})
	address, err := url.Parse(admin.Config().ConnString())
	require.NoError(t, err)
	address.Path = "/" + name
	return address.String()
}
