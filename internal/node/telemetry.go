package node

import (
	"context"
	"net/http"
	"time"

	"github.com/brood-agents/brood/internal/telemetry"
)

// startTelemetry starts tracing, and serves metrics if there is a listener for them.
func startTelemetry(ctx context.Context, o Options) (stop func(), err error) {
	name := "brood"
	if len(o.Services) == 1 {
		name += "-" + string(o.Services[0])
	}
	stopTracing, err := telemetry.StartTracing(ctx, name, o.Log)
	if err != nil || o.MetricsListener == nil {
		return stopTracing, err
	}
	metrics, err := telemetry.StartMetrics(ctx, name)
	if err != nil {
		stopTracing()
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics)
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(o.MetricsListener) }() // it ends with Close
	return func() {
		_ = server.Close()
		stopTracing()
	}, nil
}
