package main

import (
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// soak runs trees at a steady rate. From half way an open snapshot keeps Postgres from removing any dead row.
func soak() {
	const (
		parts    = 10
		inFlight = 8
		pause    = 200 * time.Millisecond
	)
	b := install("", nil)
	defer b.stop()
	db := must(pgx.Connect(ctx, b.databaseURL()))
	defer db.Close(ctx)
	header("Minute", "Old snapshot", "Trees a second", "p50", "p99", "Memory, MiB", "Goroutines")
	start := time.Now()
	snapshot := ""
	for part := range parts {
		if part == parts/2 {
			must(db.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM scheduler_leader"))
			snapshot = "open"
		}
		trees := drive(inFlight, *soakLength/parts, func() {
			b.tree(usual)
			time.Sleep(pause)
		})
		profile, _, _ := strings.Cut(string(b.http("GET", "/debug/pprof/goroutine?debug=1", "")), "\n")
		goroutines := strings.TrimPrefix(profile, "goroutine profile: total ")
		minute := time.Since(start).Minutes()
		row(minute, snapshot, trees.perSecond, trees.p50-pause, trees.p99-pause, b.processes[0].memory(), goroutines)
	}
}
