package main

import (
	"fmt"
	"log"
	"time"

	"github.com/jackc/pgx/v5"
)

// migration has an earlier release fill a database, and times this one's first start on it.
func migration() {
	if *earlier == "" {
		log.Fatal("name an earlier release's binary with -earlier")
	}
	current := *binary
	*binary = *earlier
	b := install("", nil)
	defer b.stop()
	oldest := b.tree(usual)
	spread(*storedRuns/(usual.width+1), 256, func() { b.tree(usual) })
	before := b.databaseGiB()
	b.stop()

	*binary = current
	taken := timed(func() { b.start() })
	b.http("GET", "/v1/runs/"+oldest+"/tree", "")
	header(fmt.Sprintf("With %d finished runs", *storedRuns), "Result")
	row("From the start to ready", taken.Round(time.Second).String())
	rowf("brood's memory", "at most %.0f MiB", b.processes[0].peakMemory())
	rowf("The database, before and after", "%.2f GiB, %.2f GiB", before, b.databaseGiB())
}

func (b *installation) databaseGiB() (size float64) {
	db := must(pgx.Connect(ctx, b.databaseURL()))
	defer db.Close(ctx)
	check(db.QueryRow(ctx, "SELECT pg_database_size(current_database()) / 2 ^ 30").Scan(&size))
	return size
}
