package router

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/singleflight"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
)

const probeTimeout = time.Second

// readiness answers both kinds of health check: ready means that a message would be accepted.
type readiness struct {
	*health.Server
	probe   func(context.Context) error
	probing singleflight.Group // health checks need no token, so a flood of them shares one probe
}

func (h *readiness) ready() bool {
	_, err, _ := h.probing.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
		defer cancel()
		return nil, h.probe(ctx)
	})
	state := healthpb.HealthCheckResponse_SERVING
	if err != nil {
		state = healthpb.HealthCheckResponse_NOT_SERVING
	}
	h.SetServingStatus("", state)
	return err == nil
}

func (h *readiness) Check(
	ctx context.Context, req *healthpb.HealthCheckRequest,
) (*healthpb.HealthCheckResponse, error) {
	h.ready() // it sets the status that Check reports
	return h.Server.Check(ctx, req)
}

func (h *readiness) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	ready := h.ready()
	if !ready {
		http.Error(w, "not ready: no scheduler answers", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ready")
}
