package confine

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// signalCalls take as their first argument the process, thread or group that is to get a signal.
var signalCalls = []uint32{
	unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO,
}

// signalRules stand in for Landlock's own, which came with Linux 6.12.
func signalRules() filter {
	rules := slices.Concat(
		is(callNumber, unix.SYS_PIDFD_SEND_SIGNAL, refuse(unix.ENOSYS)),
		// With this, a file could be made to send its owner a deadly signal.
		is(callNumber, unix.SYS_FCNTL, is(argument1, unix.F_SETSIG, refuse(unix.EPERM))),
	)
	for _, call := range signalCalls {
		rules = append(rules, is(callNumber, call, askGuard())...)
	}
	return rules
}

// checkSignal lets a signal go only to the command's own processes.
// Its target is a plain number, which no other thread can change.
func checkSignal(call *trappedCall) error {
	target := call.intArg(0)
	if target == 0 { // the caller's own group
		group, _ := unix.Getpgid(int(call.notice.thread))
		target = -group
	}
	if target > 0 {
		return checkDescendant(target)
	}
	isInGroup := func(p process) bool {
		group, _ := unix.Getpgid(p.pid)
		return group == -target
	}
	isEveryProcess := target == -1
	if isEveryProcess || -target == os.Getpid() {
		return unix.EPERM
	}
	if !slices.ContainsFunc(new(descendants).list(), isInGroup) {
		return unix.ESRCH
	}
	return errProceed
}

func checkDescendant(pid int) error {
	p, exists := readProcess(pid)
	if !exists {
		return unix.ESRCH
	}
	for ; exists; p, exists = readProcess(p.parent) {
		if p.parent == os.Getpid() {
			return errProceed
		}
	}
	return unix.EPERM
}
