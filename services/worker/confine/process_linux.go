package confine

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// executable holds even after an upgrade has replaced the file.
func executable() (string, error) { return "/proc/self/exe", nil }

// The Landlock ABIs that brought what is used here.
const (
	abiTruncate    = 3
	abiTCP         = 4
	abiIoctl       = 5
	abiScopes      = 6
	abiUnixSockets = 9
)

func probe() Kernel {
	abi := landlockABI()
	if abi < abiTruncate || auditArch() == 0 {
		return Kernel{LandlockABI: abi}
	}
	k := Kernel{LandlockABI: abi, Files: true, Signals: abi >= abiScopes, Namespaces: true, Guard: abi >= abiTCP}
	if works(k) {
		return k
	}
	unguarded := k
	unguarded.Guard = false
	k.Namespaces = works(unguarded)
	k.Guard = k.Guard && works(k)
	return k
}

// works runs a trial. Some systems grant the namespaces and then refuse the mounts. Others keep a supervisor from
// its command's memory, or have taken the one seccomp listener that a process can have.
func works(k Kernel) bool {
	self, _ := executable()
	trial := &exec.Cmd{Path: self, Args: []string{probeName}, Dir: "/", Env: []string{}}
	return wrap(trial, Options{Limits: &Limits{Read: []string{"/"}}}, k) == nil && trial.Run() == nil
}

// runTrial is the command of a trial. It makes a call that a guard has to answer.
func runTrial() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	return unix.Bind(fd, &unix.SockaddrInet4{})
}

// useNamespaces has a wrapped command's supervisor start in namespaces of its own.
func useNamespaces(attr *syscall.SysProcAttr) {
	attr.Cloneflags = unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN}
	}
}

// systemSecrets lists what /etc keeps from ordinary users. Root owns it, and so needs no capability to read it.
func systemSecrets() (secrets []string) {
	_ = filepath.WalkDir("/etc", func(path string, entry fs.DirEntry, _ error) error {
		if entry == nil {
			return nil
		}
		if info, err := entry.Info(); err == nil && info.Mode()&0o004 == 0 {
			secrets = append(secrets, path)
			if entry.IsDir() {
				return fs.SkipDir
			}
		}
		return nil
	})
	return secrets
}

// setUpSupervisor makes this process the heir of its orphans, and lays out its namespace.
// It leaves in o what the launcher has to do.
func setUpSupervisor(o *orders) error {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil || !o.Namespaces {
		return err
	}
	offerToOOMKiller() // the launcher will find /proc read-only
	var masked []string
	o.Limits, masked = o.Limits.splitHidden()
	return mountView(o.Limits, masked)
}

// killDescendants ends those that exist now.
func killDescendants() {
	for _, p := range new(descendants).list() {
		_ = syscall.Kill(p.pid, syscall.SIGKILL)
	}
}

// enter restricts this thread and replaces the process with the command. It returns only an error.
func enter(o orders) error {
	runtime.LockOSThread()
	if o.Dir != "" {
		if err := os.Chdir(o.Dir); err != nil { // again, now that the mounts are in place
			return err
		}
	}
	limits := *o.Limits
	if os.Geteuid() == 0 && !slices.Contains(limits.Write, "/") {
		limits.Hidden = append(limits.Hidden, systemSecrets()...)
	}
	if err := yieldToWorker(o.Resources); err != nil {
		return fmt.Errorf("limiting processes: %w", err)
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if err := restrict(&limits, o.Kernel); err != nil {
		return fmt.Errorf("landlock: %w", err)
	}
	if err := filterCalls(&limits.Network, o.Kernel); err != nil {
		return fmt.Errorf("seccomp: %w", err)
	}
	// With no new privileges, not even root gets these back by running a program.
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	err := syscall.Exec(os.Args[1], os.Args[2:], commandEnv(o))
	return fmt.Errorf("%s: %w", os.Args[1], err)
}
