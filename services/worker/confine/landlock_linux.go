package confine

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/brood-agents/brood/services/worker/workspace"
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

// restrict applies the limits to this thread.
func restrict(limits *Limits) error {
	abi := landlockABI()
	const allUpToTruncate = unix.LANDLOCK_ACCESS_FS_TRUNCATE<<1 - 1
	attr := unix.LandlockRulesetAttr{Handled_access_fs: allUpToTruncate}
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
		if target, missing := filepath.EvalSymlinks(path); missing == nil {
			err = errors.Join(err, r.allow(target, readAccess))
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
	if closesPorts(limits) {
		err = errors.Join(err, enforce(portsFD))
	}
	return errors.Join(err, enforce(fd))
}

// These calls are made directly because a ruleset is handed from one process to
// another, and binds one thread only. The Landlock library offers neither.

const ruleNetPort = 2

type netPortAttr struct{ allowedAccess, port uint64 }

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

func addRule[Attr any](ruleset int, kind uintptr, attr *Attr) error {
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE,
		uintptr(ruleset), kind, uintptr(unsafe.Pointer(attr)), 0, 0, 0)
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
	err = addRule(r.fd, unix.LANDLOCK_RULE_PATH_BENEATH, rule)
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

func closesPorts(limits *Limits) bool {
	return !limits.Offline && len(limits.ClosedPorts) > 0 && landlockABI() >= abiPorts
}

var lastPorts struct {
	sync.Mutex
	closed  []uint16
	ruleset *os.File // once replaced, it is closed when no command refers to it
}

// portRuleset returns a layer that allows every other TCP port. That takes a system call for each, so it is kept.
func portRuleset(closed []uint16) (*os.File, error) {
	lastPorts.Lock()
	defer lastPorts.Unlock()
	if slices.Equal(lastPorts.closed, closed) {
		return lastPorts.ruleset, nil
	}
	const tcp = unix.LANDLOCK_ACCESS_NET_BIND_TCP | unix.LANDLOCK_ACCESS_NET_CONNECT_TCP
	// Any layer forbids moving files between folders, unless it says otherwise.
	const refer = unix.LANDLOCK_ACCESS_FS_REFER
	fd, err := createRuleset(&unix.LandlockRulesetAttr{Handled_access_net: tcp, Handled_access_fs: refer})
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "landlock")
	err = ruleset{fd: fd, handled: refer}.allow("/", refer)
	for port := 0; port <= math.MaxUint16 && err == nil; port++ {
		if !slices.Contains(closed, uint16(port)) {
			err = addRule(fd, ruleNetPort, &netPortAttr{tcp, uint64(port)})
		}
	}
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("closing brood's ports: %w", err)
	}
	lastPorts.closed = slices.Clone(closed)
	lastPorts.ruleset = file
	return file, nil
}
