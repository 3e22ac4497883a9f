package confine

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/brood-agents/brood/internal/config"
)

// The supervisor measures a command, since the kernel's own limits do not fit. A worker seldom has a cgroup to
// divide. RLIMIT_AS counts the address space that Go, Node and the JVM reserve and never use. RLIMIT_NPROC counts
// all of a user's processes, and does not bind root.
const (
	measureEvery = 50 * time.Millisecond
	// commandNiceness leaves the worker and the supervisor time to act beside a command that takes every core.
	commandNiceness = 5
)

// awaitExcess returns once this process's descendants have passed a limit, and says which.
func awaitExcess(limits config.ExecLimits) string {
	var family descendants
	for {
		time.Sleep(measureEvery)
		processes := family.list()
		threads := 0
		resident := 0
		for _, p := range processes {
			threads += p.threads
			resident += p.residentBytes
		}
		if threads > limits.Processes {
			const tooMany = "it had more than %d processes and threads (tools.exec.limits.processes)"
			return fmt.Sprintf(tooMany, limits.Processes)
		}
		if most := limits.MemoryMiB * mib; most > 0 && resident > most && privateBytes(processes) > most {
			return fmt.Sprintf("it used more than %d MiB of memory (tools.exec.limits.memoryMiB)", limits.MemoryMiB)
		}
	}
}

type process struct {
	pid, parent   int
	threads       int
	residentBytes int
}

// descendants finds those of this process.
type descendants struct {
	// strangers are the other processes at the last look. None can become a descendant, so they are not read again.
	strangers map[int]bool
}

func (d *descendants) list() []process {
	strangers := map[int]bool{}
	childrenOf := map[int][]process{}
	for _, pid := range allProcessIDs() {
		if d.strangers[pid] {
			strangers[pid] = true
		} else if p, ok := readProcess(pid); ok {
			childrenOf[p.parent] = append(childrenOf[p.parent], p)
		}
	}
	found := takeFamily(childrenOf, os.Getpid())
	// A process whose parent has just ended may be ours, and so only those with a line of living parents are noted.
	for _, elder := range append(slices.Collect(maps.Keys(strangers)), 0) {
		for _, p := range takeFamily(childrenOf, elder) {
			strangers[p.pid] = true
		}
	}
	d.strangers = strangers
	return found
}

// takeFamily removes and returns all that descend from a process.
func takeFamily(childrenOf map[int][]process, pid int) []process {
	family := childrenOf[pid]
	delete(childrenOf, pid)
	for i := 0; i < len(family); i++ {
		family = append(family, childrenOf[family[i].pid]...)
		delete(childrenOf, family[i].pid)
	}
	return family
}

func allProcessIDs() []int {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(-1)
	var pids []int
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// statFields returns those after the name, which may itself have spaces. A process that has gone has none.
func statFields(path string) []string {
	stat, _ := os.ReadFile(path)
	return strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
}

func readProcess(pid int) (_ process, exists bool) {
	const (
		parentField   = 1
		threadsField  = 17
		residentField = 21
	)
	fields := statFields(fmt.Sprintf("/proc/%d/stat", pid))
	if len(fields) <= residentField {
		return process{}, false
	}
	p := process{pid: pid}
	p.parent, _ = strconv.Atoi(fields[parentField])
	p.threads, _ = strconv.Atoi(fields[threadsField])
	pages, _ := strconv.Atoi(fields[residentField])
	p.residentBytes = pages * os.Getpagesize()
	return p, true
}

// privateBytes counts shared pages once, and leaves out mapped files, which the kernel can drop. It is slower
// to find than the resident size, which is never less.
func privateBytes(processes []process) int {
	total := 0
	for _, p := range processes {
		rollup, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", p.pid))
		if os.IsPermission(err) {
			total += p.residentBytes
		}
		for line := range strings.Lines(string(rollup)) {
			words := strings.Fields(line) // "Pss_Anon: 12 kB"
			if words[0] == "Pss_Anon:" || words[0] == "Pss_Shmem:" {
				kib, _ := strconv.Atoi(words[1])
				total += kib << 10
			}
		}
	}
	return total
}

// offerToOOMKiller makes this process and its children the first to go if the machine runs out of memory.
func offerToOOMKiller() {
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0) // where /proc is read-only, it has been done
}

// yieldToWorker has the kernel back up the supervisor's measurements, for this thread and what it becomes.
func yieldToWorker(limits config.ExecLimits) error {
	if limits.Processes == 0 {
		return nil
	}
	offerToOOMKiller()
	_ = unix.Setpriority(unix.PRIO_PROCESS, 0, commandNiceness) // it fails if this process is nicer already
	load, err := os.ReadFile("/proc/loadavg")                   // "0.1 0.2 0.3 running/all last"
	if err != nil {
		return err
	}
	_, rest, _ := strings.Cut(string(load), "/")
	all, _, _ := strings.Cut(rest, " ")
	threadsNow, _ := strconv.Atoi(all)
	// The margin is for what the user's other commands start meanwhile.
	return lowerLimit(unix.RLIMIT_NPROC, uint64(threadsNow+limits.Processes+usualProcesses))
}
