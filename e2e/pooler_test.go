//go:build external

package e2e

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
)

// behindPgbouncer puts a pooler in transaction mode between a cluster's next processes and its database.
func behindPgbouncer(c *rig.Cluster) {
	database, err := url.Parse(c.DatabaseURL)
	require.NoError(c.T, err)
	address := rig.FreeAddress(c.T)
	host, port, _ := net.SplitHostPort(address)
	password, _ := database.User.Password()
	// Few connections, taken in turn, so that one client's transactions keep meeting different ones.
	c.Write("pgbouncer.ini", fmt.Sprintf(`[databases]
* = host=%s port=%s user=%s password=%s
[pgbouncer]
listen_addr = %s
listen_port = %s
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 5
max_client_conn = 500
server_round_robin = 1
`, database.Hostname(), database.Port(), database.User.Username(), password, host, port))
	args := []string{filepath.Join(c.Dir, "pgbouncer.ini")}
	if os.Getuid() == 0 { // it refuses to run as root
		args = append(args, "--user=nobody")
	}
	pooler := c.Launch(exec.Command("/usr/sbin/pgbouncer", args...))
	require.NoError(c.T, pooler.Log.Await(c.Ctx, "process up"), pooler.Log)
	database.Host = address
	c.DatabaseURL = database.String()
}

func TestEverythingWorksBehindAPoolerWithDefaultSettings(t *testing.T) {
	t.Parallel()
	c := openFormat1(t).Cluster
	behindPgbouncer(c)
	c.Serve(node.Router)
	assertViews(c, format1)
	for _, service := range node.All {
		c.Serve(service)
	}
	c.Serve(node.Scheduler)
	var roots []*broodv1.Run
	for i := range 50 {
		roots = append(roots, postIn(c, fmt.Sprint("pooled", i), "fan out"))
	}
	c.Leader().Kill()
	for _, root := range roots {
		assert.Equal(t, allParts(2), c.Reply(root))
		assert.Len(t, c.Tree(root), 3)
	}
	fireJob(c, "operators")
	for _, service := range node.All {
		for _, p := range c.Live(service) {
			assert.NotContains(t, p.Log.String(), "SQLSTATE")
		}
	}
}
