package node

import "github.com/KimMachineGun/automemlimit/memlimit"

// workerMemory returns how much memory a worker's turns may take together, or 0 for no limit.
func workerMemory(o Options) int64 {
	if o.WorkerMemoryBytes > 0 {
		return o.WorkerMemoryBytes
	}
	// Each is 0 if it is unknown, or if there is no such limit.
	machine, _ := memlimit.FromSystem()
	cgroup, _ := memlimit.FromCgroup()
	return int64(shareForTurns(machine, cgroup, len(o.Services) == 1))
}

// shareForTurns gives turns half of a container that has only the worker in it. The rest is
// for caches, commands and MCP servers. Where there are other services, or may be, they get a quarter.
func shareForTurns(machine, cgroup uint64, onlyWorker bool) uint64 {
	limited := cgroup > 0 && (cgroup < machine || machine == 0)
	switch {
	case limited && onlyWorker:
		return cgroup / 2
	case limited:
		return cgroup / 4
	default:
		return machine / 4
	}
}
