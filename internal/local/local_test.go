package local_test

import (
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/local"
	"github.com/brood-agents/brood/internal/local/localtest"
)

func TestMain(m *testing.M) { localtest.Main(m) }

func query(t *testing.T, address, sql string) (string, error) {
	conn, err := pgx.Connect(t.Context(), address)
	if err != nil {
		return "", err
	}
	defer conn.Close(t.Context())
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	if err != nil || len(results[0].Rows) == 0 {
		return "", err
	}
	return string(results[0].Rows[0][0]), nil
}

func mustQuery(t *testing.T, address, sql string) string {
	t.Helper()
	value, err := query(t, address, sql)
	require.NoError(t, err)
	return value
}

func parse(t *testing.T, address string) *url.URL {
	t.Helper()
	u, err := url.Parse(address)
	require.NoError(t, err)
	return u
}

func TestPostgresThroughItsLife(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Chmod(dir, 0o700))
	start := func() *local.Postgres {
		p, err := local.StartPostgres(t.Context(), dir)
		require.NoError(t, err)
		t.Cleanup(p.Stop)
		return p
	}
	p := start()
	first := p.URL
	mustQuery(t, first, "CREATE TABLE kept AS SELECT 'yes' AS word")
	pidPath := filepath.Join(dir, "postgres", "data", "postmaster.pid")
	pidText, err := os.ReadFile(pidPath)
	require.NoError(t, err)
	pidLine, pidRest, _ := strings.Cut(string(pidText), "\n")

	t.Run("is private and durable", func(t *testing.T) {
		for name, want := range map[string]string{
			"listen_addresses":        "127.0.0.1",
			"unix_socket_directories": "",
			"fsync":                   "on",
			"synchronous_commit":      "on",
			"jit":                     "off",
		} {
			assert.Equal(t, want, mustQuery(t, first, "SHOW "+name), name)
		}
		wrong := parse(t, first)
		wrong.User = url.UserPassword("brood", "wrong")
		_, err := query(t, wrong.String(), "SELECT 1")
		require.ErrorContains(t, err, "password authentication failed")
		info, err := os.Stat(dir)
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o700), info.Mode().Perm())
	})
	t.Run("comes back after it is killed", func(t *testing.T) {
		started := mustQuery(t, first, "SELECT pg_postmaster_start_time()")
		pid, err := strconv.Atoi(pidLine)
		require.NoError(t, err)
		require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
		require.Eventually(t, func() bool {
			now, err := query(t, first, "SELECT pg_postmaster_start_time()")
			return err == nil && now != started
		}, time.Minute, 20*time.Millisecond)
		assert.Equal(t, "yes", mustQuery(t, first, "SELECT word FROM kept"))
	})
	p.Stop()
	t.Run("keeps its address past a half-written pid file", func(t *testing.T) {
		require.NoError(t, os.WriteFile(pidPath, []byte("\n"+pidRest), 0o644))
		p := start()
		defer p.Stop()
		assert.Equal(t, first, p.URL)
	})
	t.Run("moves if its port is taken", func(t *testing.T) {
		taken, err := net.Listen("tcp", parse(t, first).Host)
		require.NoError(t, err)
		defer taken.Close()
		p := start()
		defer p.Stop()
		assert.Equal(t, "yes", mustQuery(t, p.URL, "SELECT word FROM kept"))
	})
	t.Run("names the version that made the data", func(t *testing.T) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "postgres", "data", "PG_VERSION"), []byte("99\n"), 0o600))
		_, err := local.StartPostgres(t.Context(), dir)
		require.ErrorContains(t, err, "PostgreSQL 99")
	})
}

func TestEachTestDatabaseIsEmpty(t *testing.T) {
	for range 2 {
		mustQuery(t, localtest.Database(t), "CREATE TABLE once ()")
	}
}

func TestNATSKeepsItsAddressAndNeedsItsPassword(t *testing.T) {
	dir := t.TempDir()
	first, err := local.StartNATS(dir)
	require.NoError(t, err)
	first.Stop()
	n, err := local.StartNATS(dir)
	require.NoError(t, err)
	defer n.Stop()
	assert.Equal(t, first.URL, n.URL)
	assert.True(t, n.Server.JetStreamEnabled())

	for _, options := range [][]nats.Option{nil, {nats.InProcessServer(n.Server)}} {
		conn, err := nats.Connect(n.URL, options...)
		require.NoError(t, err)
		conn.Close()
	}
	_, err = nats.Connect(parse(t, n.URL).Host)
	require.ErrorContains(t, err, "Authorization Violation")
}

func TestNATSSaysWhyItCannotStart(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "nats"), nil, 0o600))
	_, err := local.StartNATS(dir)
	require.ErrorContains(t, err, "JetStream")
}

func TestFolderHasOneOwnerAndPrivateFiles(t *testing.T) {
	t.Setenv("BROOD_DATA", filepath.Join(t.TempDir(), "data"))
	folder, err := local.FindFolder("")
	require.NoError(t, err)
	assert.False(t, folder.Running())
	unlock, err := folder.Lock()
	require.NoError(t, err)
	assert.True(t, folder.Running())
	_, err = folder.Lock()
	require.ErrorContains(t, err, "already running")
	unlock()
	assert.False(t, folder.Running())

	token, err := folder.EnsureToken()
	require.NoError(t, err)
	again, err := folder.EnsureToken()
	require.NoError(t, err)
	assert.Equal(t, token, again)
	require.NoError(t, folder.Publish(local.Addresses{API: "http://127.0.0.1:1"}))
	for _, name := range []string{"token", "up.json"} {
		info, err := os.Stat(filepath.Join(string(folder), name))
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o600), info.Mode().Perm(), name)
	}
}
