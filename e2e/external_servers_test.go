package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	"github.com/brood-agents/brood/internal/local"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/scripted"
	"github.com/brood-agents/brood/internal/store"
)

// certificate writes a self-signed certificate for loopback, and its key.
func certificate(t *testing.T) (certFile, keyFile string) {
	holder := httptest.NewTLSServer(nil)
	defer holder.Close()
	key, err := x509.MarshalPKCS8PrivateKey(holder.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	certFile = filepath.Join(t.TempDir(), "cert.pem")
	keyFile = filepath.Join(t.TempDir(), "key.pem")
	require.NoError(t, os.WriteFile(certFile,
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: holder.Certificate().Raw}), 0o600))
	require.NoError(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return certFile, keyFile
}

func TestNATSClusterWithTLSOutlivesTheNodeThatLeadsItsStream(t *testing.T) {
	t.Parallel()
	certFile, keyFile := certificate(t)
	cluster := startNATSNodes(t, func(options *server.Options) {
		var err error
		options.TLSConfig, err = server.GenTLSConfig(&server.TLSConfigOpts{CertFile: certFile, KeyFile: keyFile})
		options.TLSTimeout = 20
		require.NoError(t, err)
	})
	nodes := cluster.servers[:]
	address := strings.ReplaceAll(cluster.url(), "nats://", "tls://") + "?ca=" + certFile
	c, root, gate := twentyInFlight(t, rig.Options{
		Processes: rig.OneOfEach(), Env: []string{"BROOD_NATS_URL=" + address},
	}, nil)
	leader := slices.IndexFunc(nodes, func(s *server.Server) bool {
		return s.JetStreamIsStreamLeader(server.DEFAULT_GLOBAL_ACCOUNT, "TURNS_2")
	})
	require.GreaterOrEqual(t, leader, 0)
	nodes[leader].Shutdown()
	gate.Open()
	assert.Equal(t, allParts(20), c.Reply(root))
	assert.NotContains(t, c.Live(node.Worker)[0].Log.String(), "password-of-nats")
}

func TestPostgresOverTLS(t *testing.T) {
	t.Parallel()
	certFile, keyFile := certificate(t)
	postgres, err := local.StartPostgres(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(postgres.Stop)
	db, err := store.Open(t.Context(), postgres.URL)
	require.NoError(t, err)
	defer db.Close()
	// The server writes the files itself, so that they are its own.
	for name, file := range map[string]string{"server.crt": certFile, "server.key": keyFile} {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		_, err = db.Exec(t.Context(),
			fmt.Sprintf("COPY (SELECT string_to_table($$%s$$, E'\\n')) TO PROGRAM 'umask 077; cat > %s'", text, name))
		require.NoError(t, err)
	}
	for _, statement := range []string{"ALTER SYSTEM SET ssl = on", "SELECT pg_reload_conf()"} {
		_, err = db.Exec(t.Context(), statement)
		require.NoError(t, err)
	}
	address := strings.Replace(postgres.URL, "sslmode=disable", "sslmode=verify-full&sslrootcert="+certFile, 1)
	require.NotEqual(t, postgres.URL, address)
	c := rig.Start(t, rig.Options{Script: fanOutAndIn(2, didPart), Database: func(string) string { return address }})
	assert.Equal(t, allParts(2), c.Reply(c.Post("go")))
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: withFallback, Script: func(call *scripted.Call) scripted.Response {
		if call.Model == "c" {
			return scripted.Fail(401, `{"error":{"message":"invalid x-api-key"}}`)
		}
		return scripted.Say("OK")
	}})
	out, err := c.Command("doctor").Output()
	require.NoError(t, err, "%s", out)
	assert.Regexp(t, `(?s)ok +keys +mock/m has 1 key.*database +Postgres \d.*ok +bus.*ok +services +a leader, `+
		`1 worker.*confinement`, string(out))
	assert.Empty(t, c.Model.Calls())

	cmd := c.Command("doctor", "--call")
	cmd.Env = append(cmd.Env, "BROOD_DATABASE_URL="+strings.Replace(c.DatabaseURL, "@", "wrong@", 1),
		"BROOD_NATS_URL="+strings.Replace(c.NATS.URL, "@", "wrong@", 1))
	out, err = cmd.Output()
	assert.ErrorContains(t, err, "exit status 1")
	assert.Regexp(t, `(?s)ok +keys +mock/m with key 1.*failed +keys +claude/c.*invalid x-api-key.*failed `+
		`+database.*password.*fix:.*failed +bus.*fix:`, string(out))
	assert.NotContains(t, string(out), "wrong")
}
