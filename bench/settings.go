package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
)

var allServices = []string{"router", "scheduler", "worker", "announcer", "heartbeat"}

// settings compares ways to run brood. Each round measures them all, since the machine's speed drifts.
func settings() {
	discard := func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }
	collector := httptest.NewServer(http.HandlerFunc(discard))
	defer collector.Close()
	telemetry := []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL, "BROOD_METRICS_LISTEN=127.0.0.1:0"}
	ways := []struct {
		name          string
		env, services []string
		results       rounds
	}{
		{name: "`brood up`"},
		{name: "With tracing and metrics on", env: telemetry},
		{name: "Each service in its own process", services: allServices},
		{name: "Both", env: telemetry, services: allServices},
	}
	for range *roundCount {
		for i := range ways {
			b := install(allTools, ways[i].env, ways[i].services...)
			alone := median(301, func() { b.tree(usual) })
			ways[i].results.add(alone, b.throughput())
			b.stop()
		}
	}
	header("Setting", "One tree alone, p50", "Trees a second, 256 in flight", "Over `brood up`")
	for _, way := range ways {
		ratio := middle(way.results.over(ways[0].results))
		row(way.name, middle(way.results.alone), middle(way.results.perSecond), fmt.Sprintf("%.2f", ratio))
	}
}
