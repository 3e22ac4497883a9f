package confine

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/brood-agents/brood/internal/workspace"
)

// changeMode answers a call of the chmod family, which Landlock has no rule for.
//
// It keeps the change within what the command may write. It lets only a folder have the setgid bit: there it
// gives no rights, and where a shared volume has it, every chmod of a folder repeats it.
func (g *guard) changeMode(call *trappedCall) error {
	path, mode, err := chmodTarget(call)
	if err != nil {
		return err
	}
	flags := unix.O_PATH | unix.O_CLOEXEC
	if call.notice.number == unix.SYS_FCHMODAT2 && call.intArg(3) == unix.AT_SYMLINK_NOFOLLOW {
		flags |= unix.O_NOFOLLOW
	}
	fd, err := unix.Open(path, flags, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	link := "/proc/self/fd/" + strconv.Itoa(fd)
	realPath, _ := os.Readlink(link)
	isOwn := int(stat.Uid) == os.Geteuid() // a supervisor may have capabilities that the command lacks
	isWritable := stat.Nlink == 0 || g.limits.mayWrite(realPath)
	if !isOwn || !isWritable || mode&unix.S_ISGID != 0 && !isFolder(fd) {
		return unix.EPERM
	}
	return unix.Chmod(link, uint32(mode))
}

func (l *Limits) mayWrite(path string) bool {
	return inAny(l.Write, path) && !slices.ContainsFunc(l.Hidden, func(hidden string) bool {
		return workspace.Within(hidden, path) && !inAny(within(hidden, l.Write), path)
	})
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
	} else if path == "" && call.notice.number == unix.SYS_FCHMODAT2 {
		path = start
	} else if path != "" && !strings.HasPrefix(path, "/") {
		path = start + "/" + path
	}
	return path, call.intArg(pathArg + 1), err
}
