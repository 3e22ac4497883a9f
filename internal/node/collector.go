package node

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Go's default lets the heap grow by as much again as is live between collections. That has a small busy
// heap collected many times a second, and doubles a large one. So a small heap may grow by up to
// headroomBytes, less its own size, and a large one by a quarter.
const (
	headroomBytes = 192 << 20
	minGCPercent  = 25
	maxGCPercent  = 500
)

// paceCollector sets the collector's pace now, and after each collection until ctx ends, unless GOGC is set.
func paceCollector(ctx context.Context) {
	if ctx.Err() != nil || os.Getenv("GOGC") != "" {
		return
	}
	scanned := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(scanned)
	debug.SetGCPercent(gcPercent(scanned[0].Value.Uint64() + scanned[1].Value.Uint64()))
	// Nothing refers to this object, so the next collection runs its cleanup.
	runtime.AddCleanup(new(*int), paceCollector, ctx)
}

func gcPercent(liveBytes uint64) int {
	percent := int(100*headroomBytes/max(liveBytes, 1<<20)) - 100
	return min(max(percent, minGCPercent), maxGCPercent)
}
