package confine

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// kernelPatience is how long a process that sleeps in the kernel is waited for. It stops before its next
	// instruction in any case, and one that waits for a stopped child of vfork would never wake.
	kernelPatience = 100 * time.Millisecond
	pausePatience  = 5 * time.Second
)

// These are states of a thread, as /proc has them.
const (
	haltedStates  = "TtZX" // stopped, traced or dead
	inKernelState = "D"
)

// Pause stops all processes of the commands that have these supervisors, and returns those that it has stopped.
// The supervisors go on, so a paused command still ends with its context and with this process.
func Pause(supervisors []int) (stopped []int) {
	signalled := map[int]bool{}
	start := time.Now()
	for time.Since(start) < pausePatience {
		settled := haltedStates
		if time.Since(start) > kernelPatience {
			settled += inKernelState
		}
		processes, isComplete := processesUnder(supervisors)
		for _, pid := range processes {
			if allThreadsAre(pid, haltedStates) {
				continue
			}
			_ = unix.Kill(pid, unix.SIGSTOP) // it may have ended
			isComplete = isComplete && signalled[pid] && allThreadsAre(pid, settled)
			if !signalled[pid] {
				signalled[pid] = true
				stopped = append(stopped, pid)
			}
		}
		// A process may have forked between the listing and its stop.
		if isComplete {
			again, _ := processesUnder(supervisors)
			if slices.Equal(again, processes) {
				break
			}
		}
		time.Sleep(time.Millisecond)
	}
	return stopped
}

// Resume undoes Pause. Children go first, so that no parent sees one stopped.
func Resume(stopped []int) {
	for _, pid := range slices.Backward(stopped) {
		_ = unix.Kill(pid, unix.SIGCONT)
	}
}

// processesUnder lists parents before their children. The list is not complete while a supervisor
// lives and has no process, since it may be about to start one.
func processesUnder(supervisors []int) (pids []int, isComplete bool) {
	childrenOf := map[int][]process{}
	for _, pid := range allProcessIDs() {
		if p, exists := readProcess(pid); exists {
			childrenOf[p.parent] = append(childrenOf[p.parent], p)
		}
	}
	isComplete = true
	for _, supervisor := range supervisors {
		family := takeFamily(childrenOf, supervisor)
		if len(family) == 0 && !allThreadsAre(supervisor, haltedStates) {
			isComplete = false
		}
		for _, p := range family {
			pids = append(pids, p.pid)
		}
	}
	return pids, isComplete
}

// allThreadsAre is true of a process that has gone.
func allThreadsAre(pid int, states string) bool {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		fields := statFields(fmt.Sprintf("/proc/%d/task/%s/stat", pid, thread.Name()))
		if len(fields) > 0 && !strings.Contains(states, fields[0]) {
			return false
		}
	}
	return true
}

// FilesBeingWritten lists the files that the supervisors' commands have open for writing, other than for appending.
func FilesBeingWritten(supervisors []int) []string {
	if len(supervisors) == 0 {
		return nil
	}
	var paths []string
	pids, _ := processesUnder(supervisors)
	for _, pid := range pids {
		descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
		for _, fd := range descriptors {
			path, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%s", pid, fd.Name()))
			if strings.HasPrefix(path, "/") && overwrites(pid, fd.Name()) {
				paths = append(paths, path)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func overwrites(pid int, fd string) bool {
	info, _ := os.ReadFile(fmt.Sprintf("/proc/%d/fdinfo/%s", pid, fd)) // "pos:\t0\nflags:\t0100001\n"
	_, rest, _ := strings.Cut(string(info), "flags:\t")
	octal, _, _ := strings.Cut(rest, "\n")
	flags, _ := strconv.ParseInt(octal, 8, 64)
	return flags&unix.O_ACCMODE != unix.O_RDONLY && flags&unix.O_APPEND == 0
}
