package router

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/services/router/console"
)

const (
	maxRequestBytes = 8 << 20
	healthService   = "/grpc.health.v1.Health/"
	needToken       = "this call needs the API token: send Authorization: Bearer TOKEN"
)

// guard is the one way in. All that is not in r.open, or gRPC's health service, needs the token.
func (r *Router) guard(w http.ResponseWriter, req *http.Request) {
	if req.ProtoMajor == 2 && strings.HasPrefix(req.Header.Get("Content-Type"), "application/grpc") {
		r.serveGRPC(w, req)
		return
	}
	req.Body = http.MaxBytesReader(w, req.Body, maxRequestBytes)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_, openPattern := r.open.Handler(req)
	isOpen := openPattern != ""
	switch {
	case !isOpen && !r.authorized(req):
		r.writeError(w, req, refusal.New(refusal.Unauthenticated, needToken))
	case req.ContentLength > maxRequestBytes:
		const tooLarge = "the request has %d bytes, and the limit is 8 MiB"
		r.writeError(w, req, refusal.New(refusal.Invalid, tooLarge, req.ContentLength))
	case isOpen:
		r.open.ServeHTTP(w, req)
	default:
		r.guarded.ServeHTTP(w, req)
	}
}

func (r *Router) serveGRPC(w http.ResponseWriter, req *http.Request) {
	if !r.authorized(req) && !strings.HasPrefix(req.URL.Path, healthService) {
		writeGRPCStatus(w, codes.Unauthenticated, needToken)
		return
	}
	r.grpc.ServeHTTP(w, req)
	// Once the request's context has ended, gRPC writes no status, and the caller would see a malformed answer.
	if errors.Is(context.Cause(req.Context()), errShuttingDown) && w.Header().Get("Grpc-Status") == "" {
		writeGRPCStatus(w, codes.Unavailable, errShuttingDown.Error())
	}
}

func writeGRPCStatus(w http.ResponseWriter, code codes.Code, message string) {
	w.Header().Set("Content-Type", "application/grpc")
	w.Header().Set("Grpc-Status", strconv.Itoa(int(code)))
	w.Header().Set("Grpc-Message", message)
}

func (r *Router) authorized(req *http.Request) bool {
	scheme, token, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && console.Keys{Token: r.Token}.Admits(strings.TrimSpace(token))
}
