package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/node"
)

// ServeOnPrivateDisk starts a worker whose data folder is a file system in a mount namespace of its own.
// No other process has that disk, and it is gone when the worker is.
func (c *Cluster) ServeOnPrivateDisk() *Process {
	c.T.Helper()
	unshare, err := exec.LookPath("unshare")
	require.NoError(c.T, err)
	cmd := c.Command()
	const script = `mount -t tmpfs disk "$BROOD_DATA" && exec "$0" serve worker`
	cmd.Args = []string{unshare, "--map-root-user", "--mount", "sh", "-c", script, cmd.Path}
	cmd.Path = unshare
	p := c.Launch(cmd)
	p.Service = node.Worker
	return p
}

// WipeDisk removes all from the private disk of a worker, which goes on meanwhile. All goes at once, as
// with a lost disk: files that go one by one during a command cannot be told from those that it has removed.
func (c *Cluster) WipeDisk(p *Process) {
	c.T.Helper()
	cache := filepath.Join(fmt.Sprintf("/proc/%d/root", p.Cmd.Process.Pid), c.Dir, "data", "cache")
	lost := cache + "-lost"
	if err := os.Rename(cache, lost); !errors.Is(err, os.ErrNotExist) {
		require.NoError(c.T, err)
	}
	c.Eventually("the disk is wiped", func() bool { return os.RemoveAll(lost) == nil })
}
