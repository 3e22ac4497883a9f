package router

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/services/router/auth"
	"github.com/brood-agents/brood/services/router/files"
	"github.com/brood-agents/brood/services/router/openai"
)

const maxRequestBytes = 8 << 20

// An entrance is a route, with the handler that serves it and the form in which it refuses.
type entrance struct {
	route  string
	serve  http.HandlerFunc
	refuse func(http.ResponseWriter, *http.Request, error)
}

// guard is the one way in. It serves a request only if package auth allows its route to its caller.
func (r *Router) guard(w http.ResponseWriter, req *http.Request) {
	way := r.entranceOf(req)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if way.route == eventsPattern {
		req = takeKeyFromQuery(req)
	}
	if !auth.IsOpen(way.route) {
		ctx, leave, err := r.gate.Enter(req)
		if err != nil {
			way.refuse(w, req, err)
			return
		}
		defer leave()
		req = req.WithContext(ctx)
	}
	err := auth.Authorize(req.Context(), way.route)
	if err != nil {
		way.refuse(w, req, err)
		return
	}
	way.serve(w, req)
}

func (r *Router) entranceOf(req *http.Request) entrance {
	if req.ProtoMajor == 2 && strings.HasPrefix(req.Header.Get("Content-Type"), "application/grpc") {
		return entrance{route: req.URL.Path, serve: r.serveGRPC, refuse: r.writeGRPCError}
	}
	// The mux would redirect a path with ".." in it to another file, and serveHTTP limits the body.
	if route := files.RouteOf(req); route != "" {
		return entrance{route: route, serve: r.files.ServeHTTP, refuse: r.writeError}
	}
	_, pattern := r.mux.Handler(req)
	if openai.Serves(pattern) {
		return entrance{route: pattern, serve: r.serveHTTP, refuse: r.openAI.WriteError}
	}
	return entrance{route: pattern, serve: r.serveHTTP, refuse: r.writeError}
}

func (r *Router) serveHTTP(w http.ResponseWriter, req *http.Request) {
	if req.ContentLength > maxRequestBytes {
		const tooLarge = "the request has %d bytes, and the limit is 8 MiB"
		r.entranceOf(req).refuse(w, req, refusal.New(refusal.Invalid, tooLarge, req.ContentLength))
		return
	}
	req.Body = http.MaxBytesReader(w, req.Body, maxRequestBytes)
	r.mux.ServeHTTP(w, req)
}

func (r *Router) serveGRPC(w http.ResponseWriter, req *http.Request) {
	r.grpc.ServeHTTP(w, files.PaceUpload(w, req))
	// Once the request's context has ended, gRPC writes no status, and the caller would see a malformed answer.
	cause, wasCut := errors.AsType[*refusal.Error](context.Cause(req.Context()))
	if wasCut && w.Header().Get("Grpc-Status") == "" {
		r.writeGRPCError(w, req, cause)
	}
}

func (r *Router) writeGRPCError(w http.ResponseWriter, req *http.Request, err error) {
	told := status.Convert(r.statusOf(req.Context(), err))
	w.Header().Set("Content-Type", "application/grpc")
	w.Header().Set("Grpc-Status", strconv.Itoa(int(told.Code())))
	w.Header().Set("Grpc-Message", url.PathEscape(told.Message()))
	details, err := proto.Marshal(told.Proto())
	if err == nil {
		w.Header().Set("Grpc-Status-Details-Bin", base64.RawStdEncoding.EncodeToString(details))
	}
}
