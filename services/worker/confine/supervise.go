package confine

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/brood-agents/brood/services/worker/gitguard"
)

// supervise runs the command in os.Args, ends all that it leaves behind, and returns its exit code.
func supervise(o orders) (int, error) {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	syscall.CloseOnExec(lifelineFD)
	if o.SharesServers {
		syscall.CloseOnExec(serversFD)
	}
	baseline, err := receiveBaseline(o)
	if err != nil {
		return cannotStart, fmt.Errorf("reading the state of git's repositories: %w", err)
	}
	go func() {
		_, _ = os.NewFile(lifelineFD, "lifeline").Read(make([]byte, 1))
		killDescendants() // a child that was paused before its exec holds up startChild
		stop <- syscall.SIGHUP
	}()
	if err := setUpSupervisor(&o); err != nil {
		return cannotStart, err
	}
	if err := limitFiles(o.Resources.FileMiB); err != nil {
		return cannotStart, fmt.Errorf("limiting the size of files: %w", err)
	}

	child, err := startChild(o)
	if err != nil {
		return cannotStart, fmt.Errorf("%s: %w", os.Args[1], err)
	}
	go func() {
		<-stop
		_ = syscall.Kill(child, syscall.SIGKILL)
	}()
	excess := make(chan string, 1)
	if o.Resources.Processes > 0 {
		go func() {
			excess <- awaitExcess(o.Resources)
			_ = syscall.Kill(-child, syscall.SIGKILL)
			_ = syscall.Kill(child, syscall.SIGKILL) // it may have left its group
		}()
	}
	finishPatrol := baseline.Patrol()
	var status syscall.WaitStatus
	for pid := 0; pid != child && err != syscall.ECHILD; { //nolint:errorlint // Wait4 returns a bare errno
		pid, err = syscall.Wait4(-1, &status, 0, nil) // orphans end up here too
	}
	_ = syscall.Kill(-child, syscall.SIGKILL)
	killOrphans()
	fmt.Fprint(os.Stderr, finishPatrol())
	if refused := lastRefused.Load(); refused != nil && status.ExitStatus() != 0 {
		fmt.Fprintf(os.Stderr, "\n[A connection to %s was not allowed (tools.exec.network).]\n", refused)
	}
	if len(excess) > 0 {
		fmt.Fprintf(os.Stderr, "\n[The command was killed: %s.]\n", <-excess)
	}
	if status.Signaled() {
		return signalExit + int(status.Signal()), nil
	}
	return status.ExitStatus(), nil
}

// receiveBaseline returns what Options.Git holds, or nil.
func receiveBaseline(o orders) (baseline *gitguard.Baseline, err error) {
	if !o.GuardsGit {
		return nil, nil
	}
	file := os.NewFile(gitFD, "baseline")
	defer file.Close()
	err = json.NewDecoder(io.NewSectionReader(file, 0, math.MaxInt64)).Decode(&baseline)
	return baseline, err
}

// startChild starts the command in a process group of its own, through the launcher if it has limits.
func startChild(o orders) (pid int, err error) {
	attr := &syscall.ProcAttr{Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setpgid: true}}
	if o.Limits == nil {
		attr.Env = commandEnv(o)
		return syscall.ForkExec(os.Args[1], os.Args[2:], attr)
	}
	if o.Guard {
		handover, err := startGuard(&o)
		if err != nil {
			return 0, err
		}
		defer syscall.Close(handover)
		attr.Files = append(attr.Files, uintptr(handover))
	}
	self, _ := executable()                   // Wrap has just found it
	_ = os.Setenv(ordersVariable, o.encode()) // JSON has no NUL
	attr.Env = os.Environ()
	return syscall.ForkExec(self, append([]string{launcherName}, os.Args[1:]...), attr)
}

// killOrphans ends this process's descendants, and those that they start meanwhile.
func killOrphans() {
	for {
		switch pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); {
		case err != nil:
			return
		case pid == 0:
			killDescendants()
			_, _ = syscall.Wait4(-1, nil, 0, nil)
		}
	}
}

func commandEnv(o orders) []string {
	var env []string
	for _, variable := range os.Environ() {
		if passed, ok := strings.CutPrefix(variable, envPrefix); ok {
			env = append(env, passed)
		}
	}
	if o.Relay != "" {
		env = append(slices.DeleteFunc(env, isProxyVariable), relayVariables(o.Relay)...)
	}
	return env
}
