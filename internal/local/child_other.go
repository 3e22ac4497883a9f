//go:build !linux

package local

import (
	"os/exec"
	"strconv"
)

// startWithDeathSignal starts cmd so that it gets SIGINT if this process dies before release.
// A shell waits on a pipe that only this process holds open.
func startWithDeathSignal(cmd *exec.Cmd) (release func(), err error) {
	err = cmd.Start()
	if err != nil {
		return nil, err
	}
	watcher := exec.Command("/bin/sh", "-c", `read line || kill -INT "$0"`, strconv.Itoa(cmd.Process.Pid))
	isolate(watcher, nil)
	pipe, err := watcher.StdinPipe()
	if err == nil {
		err = watcher.Start()
	}
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return nil, err
	}
	return func() {
		_, _ = pipe.Write([]byte("\n"))
		_ = watcher.Wait()
	}, nil
}
