package confine

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// executable holds even after an upgrade has replaced the file.
func executable() (string, error) { return "/proc/self/exe", nil }

// The Landlock ABIs that brought what is used here.
const (
	abiTruncate    = 3
	abiPorts       = 4
	abiIoctl       = 5
	abiScopes      = 6
	abiUnixSockets = 9
)

func probe() Kernel {
	abi := landlockABI()
	if abi < abiTruncate || auditArch() == 0 {
		return Kernel{LandlockABI: abi}
	}
	return Kernel{
		LandlockABI: abi,
		Files:       true,
		Ports:       abi >= abiPorts,
		Signals:     abi >= abiScopes,
		Namespaces:  tryNamespaces() == nil,
	}
}

// tryNamespaces runs a trial, since some systems grant the namespaces and then refuse the mounts.
func tryNamespaces() error {
	self, _ := executable()
	trial := &exec.Cmd{Path: self, Args: []string{probeName}, Dir: "/", Env: []string{}}
	if err := wrap(trial, Options{Limits: &Limits{Read: []string{"/"}, Offline: true}}, true); err != nil {
		return err
	}
	return trial.Run()
}

// prepare adds to a wrapped command what its limits need from this process.
func prepare(cmd *exec.Cmd, limits *Limits, namespaces bool) error {
	if namespaces {
		attr := cmd.SysProcAttr
		attr.Cloneflags = unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC
		if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
			attr.Cloneflags |= unix.CLONE_NEWUSER
			attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
			attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
			attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN}
		}
	}
	if !closesPorts(limits) {
		return nil
	}
	ruleset, err := portRuleset(limits.ClosedPorts)
	cmd.ExtraFiles = append(cmd.ExtraFiles, ruleset)
	return err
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
	var masked []string
	o.Limits, masked = o.Limits.splitHidden()
	return mountView(o.Limits, masked)
}

func children() []int {
	var found []int
	self := strconv.Itoa(os.Getpid())
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat") // "pid (name) state parent ..."
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if len(fields) > 1 && string(fields[1]) == self {
			found = append(found, pid)
		}
	}
	return found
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
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if err := restrict(&limits); err != nil {
		return fmt.Errorf("landlock: %w", err)
	}
	if err := filterCalls(limits.Offline); err != nil {
		return fmt.Errorf("seccomp: %w", err)
	}
	// With no new privileges, not even root gets these back by running a program.
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	err := syscall.Exec(os.Args[1], os.Args[2:], commandEnv())
	return fmt.Errorf("%s: %w", os.Args[1], err)
}
