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
// maxHeadroom, less its own size, and a large one by a quarter. One that is mostly text, as a worker's
// with long transcripts, costs little to collect, and grows by as little as a tenth.
// A process with neither a scheduler nor a worker has little that is live, and gets less headroom.
const (
	maxHeadroom    = 192 << 20
	lightHeadroom  = 96 << 20
	textGCPercent  = 10
	largeGCPercent = 25
	maxGCPercent   = 700
)

// paceCollector sets the collector's pace now, and after each collection until ctx ends, unless GOGC is set.
func paceCollector(ctx context.Context, headroom uint64) {
	if ctx.Err() != nil || os.Getenv("GOGC") != "" {
		return
	}
	sizes := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/total:bytes"},
	}
	metrics.Read(sizes)
	live := sizes[0].Value.Uint64() + sizes[1].Value.Uint64()
	debug.SetGCPercent(gcPercent(live, sizes[2].Value.Uint64(), headroom))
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

// gcPercent takes the size of what is live, and of the part of it that a collection must search for pointers.
func gcPercent(liveBytes, scannedBytes, headroomBytes uint64) int {
	liveBytes = max(liveBytes, 1<<20)
	least := min(max(int(100*scannedBytes/liveBytes), textGCPercent), largeGCPercent)
	percent := int(100*headroomBytes/liveBytes) - 100
	return min(max(percent, least), maxGCPercent)
}
