package confine

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/brood-agents/brood/internal/config"
)

const (
	mib = 1 << 20

	usualProcesses = 4096
	usualFileMiB   = 16 << 10
)

// NoFileGrowth, as the limit on a file's size, lets a command write to no file. It can still remove them.
const NoFileGrowth = -1

// WithDefaults fills in the limits that the config leaves open. A command gets
// at most half of the memory and of the processes that its worker may have.
func WithDefaults(limits config.ExecLimits) config.ExecLimits {
	if limits.MemoryMiB == 0 {
		limits.MemoryMiB = int(workerMemory() / 2 / mib)
	}
	if limits.Processes == 0 {
		limits.Processes = defaultProcesses()
	}
	if limits.FileMiB == 0 {
		limits.FileMiB = usualFileMiB
	}
	return limits
}

var workerMemory = sync.OnceValue(func() uint64 {
	// Each is 0 if it is unknown, or if there is no such limit.
	machine, _ := memlimit.FromSystem()
	cgroup, _ := memlimit.FromCgroup()
	if cgroup > 0 && cgroup < machine {
		return cgroup
	}
	return machine
})

var defaultProcesses = sync.OnceValue(func() int {
	// These are where a container finds its own limit, under each version of cgroups.
	for _, path := range []string{"/sys/fs/cgroup/pids.max", "/sys/fs/cgroup/pids/pids.max"} {
		text, _ := os.ReadFile(path)
		if most, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
			return min(most/2, usualProcesses)
		}
	}
	return usualProcesses
})

// limitFiles binds this process and all that it starts. It also forbids core dumps, which can be as large as memory.
func limitFiles(fileMiB int) error {
	if fileMiB == 0 {
		return nil
	}
	if err := lowerLimit(syscall.RLIMIT_CORE, 0); err != nil {
		return err
	}
	return lowerLimit(syscall.RLIMIT_FSIZE, uint64(max(fileMiB, 0))*mib)
}

func lowerLimit(resource int, most uint64) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(resource, &limit); err != nil {
		return err
	}
	return syscall.Setrlimit(resource, &syscall.Rlimit{Cur: min(limit.Cur, most), Max: min(limit.Max, most)})
}

// FileLimitNote names the limit on a file's size if a failed command seems to have met it, and is otherwise empty.
// The kernel tells only the process that wrote, which dies of a signal or reports an error.
func FileLimitNote(limits config.ExecLimits, exitCode int, output string) string {
	output = strings.ToLower(output)
	saysSo := strings.Contains(output, "file too large") || strings.Contains(output, "file size limit exceeded")
	if exitCode != signalExit+int(syscall.SIGXFSZ) && (exitCode == 0 || !saysSo) {
		return ""
	}
	return fmt.Sprintf("\n[A file may have at most %d MiB (tools.exec.limits.fileMiB).]", WithDefaults(limits).FileMiB)
}
