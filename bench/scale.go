package main

import (
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

func scale() {
	header("Measure", "Result")
	startAndIdle()
	manyInFlight()
	manyQueued()
	lostWorker()
}

func startAndIdle() {
	b := install("", nil)
	defer b.stop()
	spread(1000, 32, func() { b.tree(usual) })
	var slowestStart time.Duration
	for range 5 {
		b.stop()
		slowestStart = max(slowestStart, timed(func() { b.start() }))
	}
	row("`brood up` on existing data: ready after, the slowest of 5", slowestStart)

	time.Sleep(2 * time.Second)
	const idle = 30 * time.Second
	up := b.processes[0]
	before := up.cpu()
	time.Sleep(idle)
	share := float64(up.cpu()-before) / float64(idle)
	rowf("Idle, Postgres apart", "%.0f MiB, %.2f%% of a core", up.memory(), 100*share)

	row("`brood version`", median(21, func() { b.cli("version") }))
	row("`brood config check`", median(21, func() { b.cli("config", "check") }))
	cronNext := func() { b.cli("cron", "next", "--cron", "0 9 * * 1", "--tz", "Europe/Berlin") }
	row("`brood cron next`", median(21, cronNext))
}

// manyInFlight has 2,400 trees at once on a model that takes a second, so that thousands are in a call together.
func manyInFlight() {
	const callsInATree = 7
	b := install("", nil)
	defer b.stop()
	slow := usual.taking(time.Second)
	done := make(chan load)
	go func() { done <- drive(2400, 2*(*length), func() { b.tree(slow) }) }()
	var mostTurns int32
	for {
		select {
		case result := <-done:
			rowf("With a model that takes 1 s", "%d turns at once, %.0f calls a second, in at most %.0f MiB",
				mostTurns, callsInATree*result.perSecond, b.processes[0].peakMemory())
			return
		case <-time.After(100 * time.Millisecond):
			worker := must(b.GetLanes(ctx, &broodv1.GetLanesRequest{})).GetWorkers()[0]
			mostTurns = max(mostTurns, worker.GetRunning())
		}
	}
}

func manyQueued() {
	const runs = 100_000
	b := install(`agents: {defaults: {subagents: {maxConcurrent: 1}}}`, nil, "scheduler")
	defer b.stop()
	defer b.processes[0].kill() // its one call would never end
	leader := b.processes[1]
	message := func() { b.tree(leaf) }
	before := median(301, message)
	endless := leaf.taking(50 * time.Minute)
	spread(runs, 256, func() { must(b.Spawn(ctx, &broodv1.SpawnRequest{Task: endless.String()})) })
	rowf("The scheduler with 100,000 runs queued", "at most %.0f MiB", leader.peakMemory())
	rowf("A message in another lane, before and then", "%s, %s", millis(before), millis(median(301, message)))
	row("`brood ps` then", median(5, func() { b.cli("ps") }))

	standby := b.serve("scheduler")
	time.Sleep(time.Second)
	leader.kill()
	takeover := timed(message)
	rowf("From kill -9 of that leader to the next answer", "%.1f s, in at most %.0f MiB",
		takeover.Seconds(), standby.peakMemory())
}

func lostWorker() {
	b := install("", nil, "worker")
	defer b.stop()
	slow := leaf.taking(2 * time.Second)
	id := b.post(slow)
	b.serve("worker")
	time.Sleep(500 * time.Millisecond)
	b.processes[1].kill()
	taken := timed(func() { expect(slow, must(b.Wait(ctx, id)).GetReply()) })
	rowf("From kill -9 of a worker until another makes its call", "%.1f s", (taken - slow.delay).Seconds())
}
