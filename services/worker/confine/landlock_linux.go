package confine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/brood-agents/brood/internal/workspace"
)

const (
	readAccess = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE |
		unix.LANDLOCK_ACCESS_FS_READ_DIR
	deviceAccess = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE |
		unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	// fileAccess is all that a rule may grant on what is not a folder.
	fileAccess = unix.LANDLOCK_ACCESS_FS_EXECUTE | deviceAccess | unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
)

// A ruleset is a Landlock layer in the making.
type ruleset struct {
	fd      int
	handled uint64
	hidden  []string
}

// restrict applies the limits to this thread. A guarded one can bind and connect TCP sockets only through its guard.
func restrict(limits *Limits, k Kernel) error {
	abi := k.LandlockABI
	const allUpToTruncate = unix.LANDLOCK_ACCESS_FS_TRUNCATE<<1 - 1
	attr := unix.LandlockRulesetAttr{Handled_access_fs: allUpToTruncate}
	if k.Guard {
		attr.Handled_access_net = unix.LANDLOCK_ACCESS_NET_BIND_TCP | unix.LANDLOCK_ACCESS_NET_CONNECT_TCP
	}
	if abi >= abiIoctl {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	}
	if abi >= abiScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL
	}
	if abi >= abiUnixSockets {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	fd, err := createRuleset(&attr)
	if err != nil {
		return err
	}
	r := ruleset{fd, attr.Handled_access_fs, limits.Hidden}
	for _, path := range append([]string{"/etc/resolv.conf"}, System...) {
		access := uint64(readAccess)
		if path == "/proc" && k.hidesProcesses() {
			access = unix.LANDLOCK_ACCESS_FS_READ_DIR
		}
		if target, missing := filepath.EvalSymlinks(path); missing == nil {
			err = errors.Join(err, r.allow(target, access))
		}
	}
	for _, device := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		err = errors.Join(err, r.allow("/dev/"+device, deviceAccess))
	}
	for _, path := range limits.Read {
		err = errors.Join(err, r.allow(path, readAccess))
	}
	for _, path := range limits.Write {
		access := r.handled &^ (unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK)
		if path == "/" { // all files is not all the machine's services
			access &^= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
		}
		err = errors.Join(err, r.allow(path, access))
	}
	return errors.Join(err, enforce(fd))
}

// These calls are made directly because a ruleset binds one thread only, which the Landlock library does not offer.

func landlockABI() int {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(abi)
}

func createRuleset(attr *unix.LandlockRulesetAttr) (int, error) {
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET,
		uintptr(unsafe.Pointer(attr)), unsafe.Sizeof(*attr), 0)
	return int(fd), failure(errno)
}

func addRule(ruleset int, attr *unix.LandlockPathBeneathAttr) error {
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE,
		uintptr(ruleset), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(attr)), 0, 0, 0)
	return failure(errno)
}

func enforce(ruleset int) error {
	defer unix.Close(ruleset)
	_, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(ruleset), 0, 0)
	return failure(errno)
}

func failure(errno unix.Errno) error {
	if errno == 0 {
		return nil
	}
	return errno
}

// allow grants access beneath a path. Landlock has no exceptions, so a folder
// that holds something hidden is granted entry by entry, and takes no new ones.
func (r ruleset) allow(path string, access uint64) error {
	if slices.Contains(r.hidden, path) {
		return nil
	}
	if slices.ContainsFunc(r.hidden, func(hidden string) bool { return workspace.Within(path, hidden) }) {
		entries, _ := os.ReadDir(path) // what cannot be listed is not granted
		for _, entry := range entries {
			if err := r.allow(filepath.Join(path, entry.Name()), access); err != nil {
				return err
			}
		}
		access &= unix.LANDLOCK_ACCESS_FS_READ_DIR
	}
	fd, err := openPath(path)
	if err != nil {
		return nil //nolint:nilerr // what is missing, or is a link, is not granted
	}
	defer unix.Close(fd)
	if !isFolder(fd) {
		access &= fileAccess
	}
	access &= r.handled
	if access == 0 {
		return nil
	}
	rule := &unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	err = addRule(r.fd, rule)
	if err != nil && !errors.Is(err, unix.EBADFD) { // which is for the kernel's own file systems
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// openPath follows no link, since another command may have planted one after the path was checked.
func openPath(path string) (int, error) {
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	return unix.Openat2(unix.AT_FDCWD, path, how)
}

func isFolder(fd int) bool {
	var stat unix.Stat_t
	return unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR
}
