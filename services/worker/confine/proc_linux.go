package confine

import (
	"errors"
	"os"
	"path"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// With no PID namespace, /proc shows anyone the arguments of every program on the machine, those of other users'
// commands too. Landlock cannot grant a folder there that is yet to be made. So it grants no file in /proc at all,
// and the guard opens for the command those of the machine and of the command's own processes.

// hidesProcesses reports whether that is needed, and possible.
func (k Kernel) hidesProcesses() bool { return k.Guard && !k.Namespaces }

// sysOpen is the older call that only amd64 has.
const sysOpen = 2

// openRules hand the guard each call that opens a file only to read it.
func openRules() filter {
	const otherPurposes = unix.O_ACCMODE | unix.O_CREAT | unix.O_PATH | unix.O_DIRECTORY
	rules := is(callNumber, unix.SYS_OPENAT, isMasked(argument2, otherPurposes, 0, askGuard()))
	if runtime.GOARCH == "amd64" {
		rules = append(rules, is(callNumber, sysOpen, isMasked(argument1, otherPurposes, 0, askGuard()))...)
	}
	return rules
}

func isOpenCall(call *trappedCall) bool {
	return call.notice.number == unix.SYS_OPENAT || runtime.GOARCH == "amd64" && call.notice.number == sysOpen
}

// openInProc answers a call that opens a file which the command may see in /proc. Any other proceeds.
func openInProc(call *trappedCall) (int, error) {
	file, flags := fileToOpen(call)
	name, isInProc := strings.CutPrefix(file, "/proc/")
	if !isInProc {
		return 0, errProceed
	}
	fd, err := openProcFile(call, name)
	if err != nil {
		return 0, errProceed // the kernel says why not, or follows a link that leads elsewhere
	}
	defer unix.Close(fd)
	return call.giveDescriptor(fd, anyNumber, flags&unix.O_CLOEXEC != 0)
}

// fileToOpen returns a clean path, which is empty or relative if it cannot be told cheaply.
func fileToOpen(call *trappedCall) (file string, flags int) {
	folder, pathArg := unix.AT_FDCWD, 0
	if call.notice.number == unix.SYS_OPENAT {
		folder = call.intArg(0)
		pathArg = 1
	}
	memory, err := call.openMemory()
	if err != nil {
		return "", 0
	}
	defer memory.Close()
	file, _ = memory.readPath(call.notice.args[pathArg]) // the kernel will meet the same fault
	if folder != unix.AT_FDCWD && !path.IsAbs(file) {
		base, _ := os.Readlink(call.procPath("fd/" + strconv.Itoa(folder)))
		file = base + "/" + file
	}
	return path.Clean(file), call.intArg(pathArg + 1)
}

// openProcFile takes a path below /proc, as the caller would see it.
func openProcFile(call *trappedCall, name string) (int, error) {
	first, rest, _ := strings.Cut(name, "/")
	switch first {
	case "self":
		process, err := processOf(call)
		if err != nil {
			return 0, err
		}
		return openProcessFile(process, rest)
	case "thread-self":
		return openProcessFile(strconv.Itoa(int(call.notice.thread)), rest)
	case "net", "mounts": // links to the same names under self
		return openProcessFile(strconv.Itoa(int(call.notice.thread)), name)
	}
	if _, err := strconv.Atoi(first); err == nil {
		return openProcessFile(first, rest)
	}
	return openMachineFile(name)
}

// openProcessFile opens the folder before it checks whose it is, since a number can pass to another process.
func openProcessFile(number, name string) (int, error) {
	folder, err := openPath("/proc/" + number)
	if err != nil {
		return 0, err
	}
	defer unix.Close(folder)
	pid, _ := strconv.Atoi(number)
	if !errors.Is(checkDescendant(pid), errProceed) {
		return 0, unix.EACCES
	}
	return openToRead(folder, name)
}

// openMachineFile opens only what anyone may read, since the supervisor may have capabilities that a command lacks.
func openMachineFile(name string) (int, error) {
	var stat unix.Stat_t
	if err := unix.Lstat("/proc/"+name, &stat); err != nil {
		return 0, err
	}
	if stat.Mode&unix.S_IROTH == 0 {
		return 0, unix.EACCES
	}
	return openToRead(unix.AT_FDCWD, "/proc/"+name)
}

// openToRead follows no link: those in /proc lead to any file that a process has.
func openToRead(folder int, name string) (int, error) {
	how := &unix.OpenHow{Flags: unix.O_RDONLY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	return unix.Openat2(folder, name, how)
}
