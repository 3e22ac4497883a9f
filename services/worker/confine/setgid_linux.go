package confine

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// chmodFolder answers a call of the chmod family that sets the setgid bit, which only a folder may have. There it
// gives no rights, and where a shared volume has it, every chmod of a folder repeats it.
func chmodFolder(call *trappedCall) error {
	path, mode, err := chmodTarget(call)
	if err != nil {
		return err
	}
	fd, err := unix.Open(path, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return unix.EPERM
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	err = unix.Fstat(fd, &stat)
	if err != nil || int(stat.Uid) != os.Geteuid() { // a supervisor may have capabilities that the command lacks
		return unix.EPERM
	}
	return unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), uint32(mode))
}

// chmodTarget returns a path by which the supervisor finds the file that a call names.
func chmodTarget(call *trappedCall) (path string, mode int, err error) {
	descriptor := call.procPath("fd/" + strconv.Itoa(call.intArg(0)))
	start := call.procPath("cwd")
	pathArg := 0
	switch call.notice.number {
	case unix.SYS_FCHMOD:
		return descriptor, call.intArg(1), nil
	case unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2:
		pathArg = 1
		if call.intArg(0) != unix.AT_FDCWD {
			start = descriptor
		}
	}
	memory, err := call.openMemory()
	if err != nil {
		return "", 0, err
	}
	defer memory.Close()
	path, err = memory.readPath(call.notice.args[pathArg])
	if rest, isOwn := strings.CutPrefix(path, "/proc/self/"); isOwn {
		path = call.procPath(rest)
	} else if !strings.HasPrefix(path, "/") {
		path = start + "/" + path
	}
	return path, call.intArg(pathArg + 1), err
}
