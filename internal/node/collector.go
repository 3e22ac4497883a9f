package node

import (
	"cmp"
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Go's default lets the heap grow by as much again as is live between collections. That has a small busy
// heap collected many times a second, and doubles a large one. So a small heap may grow by up to
// maxHeadroom, less its own size, and a large one by a quarter. A process with neither a scheduler nor a
// worker has little that is live, and gets less.
const (
	maxHeadroom   = 192 << 20
	lightHeadroom = 96 << 20
	minGCPercent  = 25
	maxGCPercent  = 700
)

// paceCollector sets the collector's pace now, and after each collection until ctx ends, unless GOGC is set.
func paceCollector(ctx context.Context, headroom uint64) {
	if ctx.Err() != nil || os.Getenv("GOGC") != "" {
		return
	}
	scanned := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(scanned)
	debug.SetGCPercent(gcPercent(scanned[0].Value.Uint64()+scanned[1].Value.Uint64(), headroom))
	// Nothing refers to this object, so the next collection runs its cleanup.
	runtime.AddCleanup(new(*int), func(ctx context.Context) { paceCollector(ctx, headroom) }, ctx)
}

// headroomFor is at most a quarter of a container's memory.
func headroomFor(services []Service) uint64 {
	most := uint64(lightHeadroom)
	if slices.Contains(services, Scheduler) || slices.Contains(services, Worker) {
		most = maxHeadroom
	}
	limit, _ := memlimit.FromCgroup() // 0 if there is none
	return min(cmp.Or(limit/4, most), most)
}

func gcPercent(liveBytes, headroomBytes uint64) int {
	percent := int(100*headroomBytes/max(liveBytes, 1<<20)) - 100
	return min(max(percent, minGCPercent), maxGCPercent)
}
