package main

import (
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// soak runs trees at a steady rate. From half way an open snapshot keeps Postgres from removing any dead row.
func soak() {
	const parts, inFlight, pause = 10, 8, 200 * time.Millisecond
	b := install("", nil)
	defer b.stop()
	db := must(pgx.Connect(ctx, b.databaseURL()))
	defer db.Close(ctx)
	header("Minute", "Old snapshot", "Trees a second", "p50", "p99", "Memory, MiB", "Goroutines")
	start := time.Now()
	for part := range parts {
		if part == parts/2 {
			must(db.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM scheduler_leader"))
		}
		l := drive(inFlight, *soakLength/parts, func() {
			b.tree(usual)
			time.Sleep(pause)
		})
		profile, _, _ := strings.Cut(string(b.http("GET", "/debug/pprof/goroutine?debug=1", "")), "\n")
		row(time.Since(start).Minutes(), map[bool]string{true: "open"}[part >= parts/2], l.perSecond, l.p50-pause, l.p99-pause,
			b.processes[0].memory("VmRSS"), strings.TrimPrefix(profile, "goroutine profile: total "))
	}
}
