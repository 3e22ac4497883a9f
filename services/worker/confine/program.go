package confine

import (
	"context"
	"os/exec"

	"github.com/brood-agents/brood/internal/config"
)

// Program prepares a program that the config names, such as an MCP server. It is
// not confined, but it ends with ctx and with this process, and of the
// environment it gets only where things are and what env holds.
func Program(
	ctx context.Context, cfg *config.Config, name string, args []string, dir string, env map[string]config.Secret,
) (*exec.Cmd, error) {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir = dir
	cmd.Env = []string{} // nil would pass on all of this process's
	for _, name := range []string{"PATH", "HOME", "USER", "LANG", "TMPDIR", "TZ"} {
		if value := cfg.Getenv(name); value != "" {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+string(value))
	}
	return cmd, Tie(cmd)
}
