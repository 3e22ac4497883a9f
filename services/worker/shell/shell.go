// Package shell runs an agent's command lines within its workspace's reach,
// and judges them against its allow list.
package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/egress"
	"github.com/brood-agents/brood/internal/workspace"
	"github.com/brood-agents/brood/services/worker/confine"
	"github.com/brood-agents/brood/services/worker/gitguard"
)

// MaxLine is a little under what Linux allows for one argument or variable.
const MaxLine = 120_000

// A Shell runs commands for one run.
type Shell struct {
	Config    *config.Config
	Agent     *config.Agent
	Workspace *workspace.Workspace
	Folder    string // the path of the one that the workspace shows, as folder.Dir gives it
	Sandboxed bool
	// SkillVariables are those of the run's skills. One that is in passEnv and set comes before them.
	SkillVariables map[string]config.Secret
	// Ports returns brood's own, which are closed to commands.
	Ports func(context.Context) ([]uint16, error)
	// TreeID names the tree of runs whose commands may reach each other's servers.
	TreeID string
}

// A Command is a line for bash, or for sh where there is no bash.
type Command struct {
	Line    string
	Workdir string            // empty is where the run's relative paths start
	Env     map[string]string // beyond the few that every command gets
	Timeout time.Duration     // 0 is the agent's, or in the background none

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Confined says whether commands are confined on this system. If not, the caller must have each one approved.
func Confined() bool { return confine.Probe().Files }

// NetworkIsGuarded says whether this system can hold commands to the network
// that they are given. If not, the caller must have each one approved.
func (s *Shell) NetworkIsGuarded() bool {
	network := s.network()
	return confine.Probe().Guard || !network.NeedsGuard()
}

func (s *Shell) network() confine.Network {
	if s.Sandboxed {
		return confine.Network{Rules: egress.Rules{None: true}}
	}
	proxy := s.Config.Proxy
	return confine.Network{
		Rules: s.Agent.Exec.Network.Rules,
		Proxy: httpproxy.Config{HTTPProxy: string(proxy.HTTP), HTTPSProxy: string(proxy.HTTPS), NoProxy: proxy.Except},
	}
}

// LimitNote names the limit that a failed command seems to have met without being killed for it, or is empty.
func (s *Shell) LimitNote(exitCode int, output string) string {
	return confine.FileLimitNote(s.Agent.Exec.Limits, exitCode, output)
}

// Check returns the folder that a command would start in, or why it cannot run.
func (s *Shell) Check(c Command) (dir string, err error) {
	switch {
	case s.Agent.Exec.Security == config.ExecDeny:
		return "", errors.New(`commands are turned off: tools.exec.security is "deny"`)
	case s.Sandboxed && !Confined():
		return "", errors.New("this session is sandboxed, and this system cannot confine a command")
	case strings.TrimSpace(c.Line) == "":
		return "", errors.New("command is required")
	case len(c.Line) > MaxLine || strings.ContainsRune(c.Line, 0):
		return "", fmt.Errorf("a command may have %d bytes and no NUL; put long text in a file", MaxLine)
	}
	for name, value := range c.Env {
		badName := name == "" || strings.ContainsAny(name, "=\x00")
		if badName || strings.ContainsRune(value, 0) || len(name)+len(value) > MaxLine {
			const format = "the variable %.80q needs a name with no =, and a value of at most %d bytes with no NUL"
			return "", fmt.Errorf(format, name, MaxLine)
		}
	}
	return s.Workspace.Locate(cmp.Or(c.Workdir, "."), false)
}

// Run runs a command to its end, and ends all that it started. It asks for no
// approval. An exit code other than 0 is no error; a timeout and ctx's end are.
func (s *Shell) Run(ctx context.Context, c Command) (exitCode int, err error) {
	c.Timeout = cmp.Or(c.Timeout, s.Agent.Exec.Timeout)
	ctx, live := join(ctx, s.Folder, false)
	defer live.leave()
	return s.run(ctx, c, live, func() {})
}

// prepare makes the folders and files that a command needs, and returns the folder that it starts in.
func (s *Shell) prepare(c Command) (dir string, err error) {
	dir, err = s.Check(c)
	if err != nil {
		return "", err
	}
	if err := s.Workspace.CreateCwd(); err != nil {
		return "", err
	}
	if err := s.Workspace.CreateHome(); err != nil {
		return "", err
	}
	if err := s.Workspace.WriteGitDefaults(s.gitDefaults()); err != nil {
		return "", err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", fmt.Errorf("the workdir %s is not a folder", cmp.Or(c.Workdir, "."))
	}
	return dir, nil
}

// run calls started once the command has a process.
func (s *Shell) run(ctx context.Context, c Command, live *liveCommand, started func()) (exitCode int, err error) {
	dir, err := s.prepare(c)
	if err != nil {
		return 0, err
	}
	servers, leaveServers, err := joinServers(s.TreeID)
	if err != nil {
		return 0, err
	}
	defer leaveServers()
	baseline, endBaseline := gitguard.Begin(GitScope(s.Workspace))
	defer endBaseline()
	savedBaseline, err := saveBaseline(baseline)
	if err != nil {
		return 0, err
	}
	defer savedBaseline.Close()
	options := confine.Options{
		Resources: confine.WithDefaults(s.Agent.Exec.Limits), Servers: servers, Git: savedBaseline,
	}
	size := s.Workspace.WatchSize()
	if size.Full() != nil {
		options.Resources.FileMiB = confine.NoFileGrowth
	}
	if Confined() {
		options.Limits, err = s.limits(ctx)
		if err != nil {
			return 0, err
		}
	}

	if c.Timeout > 0 {
		timedOut := fmt.Errorf("the command was killed at its timeout of %v", c.Timeout)
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.Timeout, timedOut)
		defer cancel()
	}
	ctx, stopWatching := size.Enforce(ctx)
	defer stopWatching()
	cmd := interpreter(ctx, c.Line, s.environment(c.Env))
	cmd.Dir = dir
	cmd.Stdin = c.Stdin
	cmd.Stdout = c.Stdout
	cmd.Stderr = c.Stderr
	if err := confine.Wrap(cmd, options); err != nil {
		return 0, err
	}
	err = live.start(ctx, cmd)
	if err == nil {
		started()
		err = live.wait(cmd)
	}
	if cmd.ProcessState != nil && !cmd.ProcessState.Exited() { // the supervisor itself was killed
		baseline.Enforce()
	}
	if err != nil && ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	if err := size.Check(); err != nil {
		return 0, err
	}
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case !exited:
		return 0, err
	case size.Full() != nil:
		return 0, fmt.Errorf("exit code %d, and %w", exit.ExitCode(), size.Full())
	default:
		return exit.ExitCode(), nil
	}
}

// interpreter returns the process for a line. With no namespaces, every command can read the arguments of every
// other, but not its environment. So there the line goes in a variable, which no program that it starts inherits.
func interpreter(ctx context.Context, line string, env []string) *exec.Cmd {
	if !confine.Probe().Namespaces {
		env = append(env, "BROOD_LINE="+line)
		line = `eval "unset BROOD_LINE; $BROOD_LINE"`
	}
	cmd := exec.CommandContext(ctx, "/bin/bash", "--norc", "-c", "--", line)
	if _, err := os.Stat("/bin/bash"); err != nil {
		cmd = exec.CommandContext(ctx, "/bin/sh", "-c", "--", line)
	}
	cmd.Env = env
	return cmd
}

func (s *Shell) limits(ctx context.Context) (*confine.Limits, error) {
	ports, err := s.Ports(ctx)
	if err != nil {
		return nil, err
	}
	reach := s.Workspace.Reach()
	if confine.Probe().Namespaces {
		reach.Reserve()
	}
	limits := &confine.Limits{
		Read:    reach.Read,
		Write:   reach.Write,
		Hidden:  reach.Hidden,
		Network: s.network(),
	}
	limits.Network.ClosedPorts = ports
	limits.Network.Resolvers = confine.SystemResolvers()
	if reach.Dir != reach.Home { // the workspace may lie in a system folder, such as /opt
		limits.Hidden = append(slices.Clip(limits.Hidden), reach.Home)
	}
	return limits, nil
}
