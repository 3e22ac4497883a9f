package node

import (
	"cmp"
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Go's default lets the heap grow by as much again as is live between collections. That has a small busy
// heap collected many times a second, and doubles a large one. So a small heap may grow by up to
// maxHeadroom, less its own size, and a large one by a quarter.
const (
	maxHeadroom  = 256 << 20
	minGCPercent = 25
	maxGCPercent = 700
)

// paceCollector sets the collector's pace now, and after each collection until ctx ends, unless GOGC is set.
func paceCollector(ctx context.Context) {
	if ctx.Err() != nil || os.Getenv("GOGC") != "" {
		return
	}
	scanned := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(scanned)
	debug.SetGCPercent(gcPercent(scanned[0].Value.Uint64()+scanned[1].Value.Uint64(), headroom()))
	// Nothing refers to this object, so the next collection runs its cleanup.
	runtime.AddCleanup(new(*int), paceCollector, ctx)
}

// headroom is at most a quarter of a container's memory.
var headroom = sync.OnceValue(func() uint64 {
	limit, _ := memlimit.FromCgroup() // 0 if there is none
	return min(cmp.Or(limit/4, maxHeadroom), maxHeadroom)
})

func gcPercent(liveBytes, headroomBytes uint64) int {
	percent := int(100*headroomBytes/max(liveBytes, 1<<20)) - 100
	return min(max(percent, minGCPercent), maxGCPercent)
}
