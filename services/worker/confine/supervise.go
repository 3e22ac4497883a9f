package confine

import (
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/brood-agents/brood/services/worker/workspace"
)

// supervise runs the command in os.Args, ends all that it leaves behind, and returns its exit code.
func supervise(o orders) (int, error) {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	syscall.CloseOnExec(lifelineFD)
	go func() {
		_, _ = os.NewFile(lifelineFD, "lifeline").Read(make([]byte, 1))
		stop <- syscall.SIGHUP
	}()
	defer RemoveTemp(o.Temp)
	if err := setUpSupervisor(&o); err != nil {
		return cannotStart, err
	}

	child, err := startChild(o)
	if err != nil {
		return cannotStart, fmt.Errorf("%s: %w", os.Args[1], err)
	}
	go func() {
		<-stop
		_ = syscall.Kill(child, syscall.SIGKILL)
	}()
	var status syscall.WaitStatus
	for pid := 0; pid != child && err != syscall.ECHILD; { //nolint:errorlint // Wait4 returns a bare errno
		pid, err = syscall.Wait4(-1, &status, 0, nil) // orphans end up here too
	}
	_ = syscall.Kill(-child, syscall.SIGKILL)
	killOrphans()
	if status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return status.ExitStatus(), nil
}

// startChild starts the command in a process group of its own, through the launcher if it has limits.
func startChild(o orders) (pid int, err error) {
	attr := &syscall.ProcAttr{Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setpgid: true}}
	if o.Limits == nil {
		attr.Env = commandEnv()
		return syscall.ForkExec(os.Args[1], os.Args[2:], attr)
	}
	self, _ := executable()                   // Wrap has just found it
	_ = os.Setenv(ordersVariable, o.encode()) // JSON has no NUL
	attr.Env = os.Environ()
	return syscall.ForkExec(self, append([]string{launcherName}, os.Args[1:]...), attr)
}

// killOrphans ends this process's children, then theirs as it inherits them.
func killOrphans() {
	for {
		switch pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); {
		case err != nil:
			return
		case pid == 0:
			for _, child := range children() {
				_ = syscall.Kill(child, syscall.SIGKILL)
			}
			_, _ = syscall.Wait4(-1, nil, 0, nil)
		}
	}
}

func commandEnv() []string {
	var env []string
	for _, variable := range os.Environ() {
		if passed, ok := strings.CutPrefix(variable, envPrefix); ok {
			env = append(env, passed)
		}
	}
	return env
}

// RemoveTemp removes a command's temporary folder, with the read-only folders that builds leave.
func RemoveTemp(dir string) { _ = workspace.RemoveAll(dir) }
