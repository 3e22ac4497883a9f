package local

import (
	"os"
	"os/exec"
	"os/user"
	"runtime"
	"strconv"
	"syscall"
)

// unprivileged returns the account that root runs Postgres as, or nil for any other user.
func unprivileged() *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	for _, name := range []string{"postgres", "nobody"} {
		u, err := user.Lookup(name)
		if err == nil {
			uid, _ := strconv.Atoi(u.Uid)
			gid, _ := strconv.Atoi(u.Gid)
			return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		}
	}
	return &syscall.Credential{Uid: 65534, Gid: 65534}
}

// isolate keeps brood's secrets, and the terminal's Ctrl-C, from the command.
func isolate(cmd *exec.Cmd, as *syscall.Credential) {
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=/usr/bin:/bin", "LC_ALL=C", "TZ=UTC"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: as}
}

// A child is a process that gets SIGINT if this one dies.
type child struct {
	process *os.Process
	exited  chan struct{}
	err     error // how it ended; set before exited is closed
}

func startChild(cmd *exec.Cmd) (*child, error) {
	c := &child{exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends the signal when the starting thread ends, so that thread is kept.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		release, err := startWithDeathSignal(cmd)
		c.process = cmd.Process
		started <- err
		if err == nil {
			c.err = cmd.Wait()
			release()
			close(c.exited)
		}
	}()
	return c, <-started
}

// stop asks for a fast shutdown and waits for it.
func (c *child) stop() {
	_ = c.process.Signal(syscall.SIGINT)
	<-c.exited
}
