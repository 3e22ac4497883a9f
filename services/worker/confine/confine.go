// Package confine starts child processes that cannot outlive this one, and has
// the kernel limit what they reach.
//
// It runs the program's own binary twice on the way. First comes a supervisor,
// which stays, and ends every descendant when the command ends or this process
// dies. It also measures the command, and guards its network. Then comes a
// launcher, which restricts itself and becomes the command.
// Both take over in this package's init, so any binary that imports it will do.
package confine

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/workspace"
)

// Limits say what a command may reach beyond the system's programs and libraries. Paths have no link on the way.
type Limits struct {
	Read, Write []string
	// Hidden paths are cut out of the folders that hold them.
	Hidden  []string
	Network Network
}

func (l *Limits) granted() []string { return slices.Concat(System, l.Read, l.Write) }

// pruned leaves out the hidden paths that nothing grants, of which there can be two for each agent.
func (l Limits) pruned() *Limits {
	granted := l.granted()
	l.Hidden = slices.DeleteFunc(slices.Clone(l.Hidden), func(hidden string) bool {
		return !slices.ContainsFunc(granted, func(folder string) bool { return workspace.Within(folder, hidden) })
	})
	return &l
}

// System lists the folders that every command may read and run programs from.
var System = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix", "/snap",
	"/proc", "/sys/devices/system/cpu", "/sys/fs/cgroup", "/sys/kernel/mm",
}

// Options are those of Wrap.
type Options struct {
	Limits *Limits // nil leaves the command unconfined
	// Resources bind the command and all that it starts together. With the zero value nothing does.
	Resources config.ExecLimits
	// Servers is an empty file, open for appending, that commands share if they may reach each other's servers.
	Servers *os.File `json:"-"`
	// Git, if set, holds a gitguard.Baseline as JSON, which the supervisor enforces.
	Git *os.File `json:"-"`
}

// orders go from Wrap to the supervisor, and on to the launcher.
type orders struct {
	Options
	Dir           string
	Kernel               // what is to be used
	SharesServers bool   // serversFD is open
	GuardsGit     bool   // gitFD is open
	Relay         string // the URL of the supervisor's relay to a proxy
}

func (o orders) encode() string {
	encoded, _ := json.Marshal(o) // it has only strings, numbers and flags
	return string(encoded)
}

const (
	supervisorName = "brood-supervisor"
	launcherName   = "brood-launcher"
	probeName      = "brood-probe"
	ordersVariable = "BROOD_ORDERS"
	// envPrefix keeps variables such as LD_PRELOAD from acting before the limits do.
	envPrefix = "BROOD_PASS_"

	// These are the supervisor's.
	lifelineFD = 3
	serversFD  = 4
	gitFD      = 5
	// The launcher sends its filter's listener to the supervisor over this.
	handoverFD = 3

	// These exit codes are a shell's.
	cannotStart = 126
	signalExit  = 128 // plus the signal's number
)

// lifeline is a pipe that nobody writes to. It ends when this process does, however that comes about.
var lifeline = sync.OnceValues(func() (ends [2]*os.File, err error) {
	ends[0], ends[1], err = os.Pipe()
	return ends, err
})

// Tie is Wrap with no limits.
func Tie(cmd *exec.Cmd) error { return Wrap(cmd, Options{}) }

// Wrap rewrites a command that has not started, and has no ExtraFiles. All its
// descendants are killed when it exits, when its context ends, when cmd.Process
// gets SIGTERM, or when this process dies. Death by a signal is exit code 128 + n.
func Wrap(cmd *exec.Cmd, o Options) error {
	if o.Limits == nil {
		return wrap(cmd, o, Kernel{})
	}
	if !Probe().Files {
		return errors.New("this system cannot confine a command: that takes Linux 6.2 or later, with Landlock on")
	}
	return wrap(cmd, o, Probe())
}

func wrap(cmd *exec.Cmd, o Options, k Kernel) error {
	ends, pipeErr := lifeline()
	self, selfErr := executable()
	if err := errors.Join(cmd.Err, pipeErr, selfErr); err != nil {
		return err
	}
	if o.Limits != nil {
		o.Limits = o.Limits.pruned()
	}
	given := orders{Options: o, Dir: cmd.Dir, Kernel: k, SharesServers: o.Servers != nil, GuardsGit: o.Git != nil}
	env := []string{ordersVariable + "=" + given.encode()}
	for _, variable := range cmd.Environ() {
		env = append(env, envPrefix+variable)
	}
	cmd.Args = append([]string{supervisorName, cmd.Path}, cmd.Args...)
	cmd.Path = self
	cmd.Env = env
	cmd.ExtraFiles = []*os.File{ends[0], o.Servers, o.Git}
	cmd.WaitDelay = 5 * time.Second
	if o.Git != nil {
		cmd.WaitDelay = time.Minute // the supervisor has folders to search
	}
	// In a session of its own it has no terminal, and outlives a kill of this process's group.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if cmd.Cancel != nil { // the default, SIGKILL, would keep the supervisor from cleaning up
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	}
	if k.Namespaces {
		useNamespaces(cmd.SysProcAttr)
	}
	return nil
}

// Kernel is what this system enforces on a confined command.
type Kernel struct {
	LandlockABI int  // 0 without Landlock
	Files       bool // without it no command can be confined
	// Guard says that a supervisor can answer a command's system calls. Without it, Limits.Network can only be None.
	Guard   bool
	Signals bool // Landlock keeps them from other processes
	// Namespaces make all else read-only, modes and times too, and hide other processes.
	Namespaces bool
}

// Probe reports what this system enforces.
func Probe() Kernel { return probed() }

var probed func() Kernel

// Gaps says, a sentence each, what this system fails to enforce.
func (k Kernel) Gaps() []string {
	if !k.Files {
		return []string{"Commands cannot be confined without Landlock ABI 3 (Linux 6.2), " +
			"so each needs approval and sandboxed ones are refused."}
	}
	var gaps []string
	if !k.Guard {
		gaps = append(gaps, "A command's network cannot be guarded without Landlock ABI 4 (Linux 6.7) and seccomp "+
			`notifications, so each needs approval unless tools.exec.network is "none" or "all".`)
	}
	if !k.Guard && !k.Namespaces {
		gaps = append(gaps, "With no namespaces either, a command can change the modes of its user's files "+
			"and, before Linux 6.12, signal that user's other processes.")
	}
	if !k.Namespaces {
		gaps = append(gaps, "Without namespaces, a command can see the arguments of the programs that run beside it, "+
			"other users' commands' too, and change the times of files.")
	}
	return gaps
}

func init() {
	probed = sync.OnceValue(probe)
	var role func(orders) (int, error)
	switch os.Args[0] {
	case supervisorName:
		role = supervise
	case launcherName:
		role = func(o orders) (int, error) { return cannotStart, enter(o) }
	case probeName:
		if runTrial() != nil {
			syscall.Exit(1)
		}
		syscall.Exit(0)
	default:
		return
	}
	var o orders
	code := cannotStart
	err := json.Unmarshal([]byte(os.Getenv(ordersVariable)), &o)
	if err == nil {
		code, err = role(o)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "brood could not start the command:", err)
	}
	syscall.Exit(code) // os.Exit would run the hooks of a race or coverage build
}
