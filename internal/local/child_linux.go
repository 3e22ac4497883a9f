package local

import (
	"os/exec"
	"syscall"
)

// startWithDeathSignal starts cmd so that it gets SIGINT if this process dies before release.
func startWithDeathSignal(cmd *exec.Cmd) (release func(), err error) {
	cmd.SysProcAttr.Pdeathsig = syscall.SIGINT
	return func() {}, cmd.Start()
}
