package rig

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/store"
)

const asBrood = "BROOD_TEST_BINARY_IS_BROOD"

// A Log collects output, and can be waited on.
type Log struct {
	mu      sync.Mutex
	text    strings.Builder
	changed chan struct{}
}

func newLog() *Log { return &Log{changed: make(chan struct{})} }

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.changed)
	l.changed = make(chan struct{})
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Await returns once the log holds text, or with ctx's error.
func (l *Log) Await(ctx context.Context, text string) error {
	for {
		l.mu.Lock()
		found, changed := strings.Contains(l.text.String(), text), l.changed
		l.mu.Unlock()
		if found {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
		}
	}
}

// A Process is a running brood command.
type Process struct {
	Service node.Service // empty unless it is a serve
	Log     *Log         // standard output and error
	Cmd     *exec.Cmd
	Done    chan struct{} // closed once it has exited

	serves bool // the cluster's URL
}

// Brood prepares a brood command with nothing of brood's in its environment.
func Brood(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, os.Args[0], args...)
	cmd.Path, _ = os.Executable()
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return strings.HasPrefix(name, "BROOD_") || strings.HasPrefix(name, "OTEL_") ||
			strings.HasSuffix(name, "_API_KEY")
	})
	cmd.Env = append(cmd.Env, asBrood+"=1")
	return cmd
}

// Command prepares a brood command that knows of this cluster.
func (c *Cluster) Command(args ...string) *exec.Cmd {
	cmd := Brood(c.Ctx, args...)
	cmd.Dir = c.Dir
	cmd.Env = append(cmd.Env, "BROOD_URL="+c.URL, "BROOD_TOKEN="+Token, "BROOD_CONFIG="+c.ConfigPath(),
		"BROOD_DATA="+filepath.Join(c.Dir, "data"), "BROOD_DATABASE_URL="+c.DatabaseURL, "BROOD_NATS_URL="+c.NATS.URL)
	cmd.Env = append(cmd.Env, c.env...)
	return cmd
}

// Launch starts a command, which is killed when the test ends.
func (c *Cluster) Launch(cmd *exec.Cmd) *Process {
	c.T.Helper()
	p := &Process{Log: newLog(), Cmd: cmd, Done: make(chan struct{})}
	cmd.Stdout = p.Log
	cmd.Stderr = p.Log
	require.NoError(c.T, cmd.Start())
	go func() {
		_ = cmd.Wait() // tests end processes in every way
		close(p.Done)
	}()
	c.processes = append(c.processes, p)
	return p
}

// Serve starts one more replica. A router takes the cluster's URL if no live one has it.
func (c *Cluster) Serve(service node.Service, flags ...string) *Process {
	c.T.Helper()
	serves := service == node.Router && !slices.ContainsFunc(c.Live(node.Router), func(p *Process) bool {
		return p.serves
	})
	if serves {
		flags = append([]string{"--listen", strings.TrimPrefix(c.URL, "http://")}, flags...)
	} else if service == node.Router {
		flags = append([]string{"--listen", "127.0.0.1:0"}, flags...)
	}
	p := c.Launch(c.Command(append([]string{"serve", string(service)}, flags...)...))
	p.Service = service
	p.serves = serves
	return p
}

// Live returns a service's processes that have not exited, oldest first.
func (c *Cluster) Live(service node.Service) []*Process {
	return slices.DeleteFunc(slices.Clone(c.processes), func(p *Process) bool {
		select {
		case <-p.Done:
			return true
		default:
			return p.Service != service
		}
	})
}

// Leader returns the process of the scheduler that leads.
func (c *Cluster) Leader() *Process { return c.LeaderIn(c.DB) }

// LeaderIn is Leader for a cluster whose processes were given another database.
func (c *Cluster) LeaderIn(db *store.Store) *Process {
	c.T.Helper()
	var leader *Process
	c.Eventually("a scheduler leads", func() bool {
		var epoch string
		if db.QueryRow(c.Ctx, "SELECT epoch::text FROM scheduler_leader").Scan(&epoch) != nil {
			return false
		}
		for _, p := range c.Live(node.Scheduler) {
			if strings.Contains(p.Log.String(), `"epoch":`+epoch+",") {
				leader = p
			}
		}
		return leader != nil
	})
	return leader
}

// AwaitURL returns the address of a process that runs a router, once it is ready.
func (p *Process) AwaitURL(c *Cluster) string {
	c.T.Helper()
	const ready = "brood is ready at "
	require.NoError(c.T, p.Log.Await(c.Ctx, ready))
	_, rest, _ := strings.Cut(p.Log.String(), ready)
	return strings.Fields(rest)[0]
}

// Signal sends a signal, if the process still runs.
func (p *Process) Signal(signal syscall.Signal) { _ = p.Cmd.Process.Signal(signal) }

// Pause is kill -STOP. It returns once every thread has stopped.
func (p *Process) Pause() {
	p.Signal(syscall.SIGSTOP)
	var status syscall.WaitStatus
	_, _ = syscall.Wait4(p.Cmd.Process.Pid, &status, syscall.WUNTRACED, nil)
}

// Kill is kill -9. It returns once the process is gone.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.Done
}
