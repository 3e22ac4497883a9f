package router

import (
	"context"
	"net/http"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/grpc-ecosystem/grpc-gateway/v2/utilities"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/refusal"
)

const eventsPattern = "GET /v1/runs/{id}/events"

// jsonForm refuses a field that it does not know, so that a misspelt one is not silently dropped.
var jsonForm = &runtime.JSONPb{MarshalOptions: protojson.MarshalOptions{EmitDefaultValues: true}}

// newGateway makes the mux for the API's JSON form.
func (r *Router) newGateway() *runtime.ServeMux {
	passOnTraceparent := func(header string) (string, bool) { return header, strings.EqualFold(header, "traceparent") }
	return runtime.NewServeMux(
		runtime.WithMarshalerOption(runtime.MIMEWildcard, jsonForm),
		runtime.WithIncomingHeaderMatcher(passOnTraceparent),
		runtime.WithErrorHandler(r.handleGatewayError),
		runtime.WithMiddlewares(r.checkJSONRoute),
		runtime.WithDisablePathLengthFallback(), // or a form that is posted could reach a route for GET
	)
}

func (r *Router) handleGatewayError(
	ctx context.Context, mux *runtime.ServeMux, m runtime.Marshaler,
	w http.ResponseWriter, req *http.Request, err error,
) {
	told := r.statusOf(ctx, err)
	if refusal.Reason(err) == refusal.TooLarge { // for which gRPC has no code of its own
		told = &runtime.HTTPStatusError{HTTPStatus: http.StatusRequestEntityTooLarge, Err: told}
	}
	runtime.DefaultHTTPErrorHandler(ctx, mux, m, w, req, told)
}

func (r *Router) writeError(w http.ResponseWriter, req *http.Request, err error) {
	runtime.HTTPError(req.Context(), r.gateway, jsonForm, w, req, err)
}

// explain gives an error's HTTP status and words, for a route whose errors have a shape of their own.
func (r *Router) explain(req *http.Request, err error) (int, string) {
	told := status.Convert(r.statusOf(req.Context(), err))
	return runtime.HTTPStatusFromCode(told.Code()), told.Message()
}

// serveEvents is Watch in its JSON form: a line of {"result": ...} for each
// response, and a last line of {"error": ...} if the stream breaks.
func (r *Router) serveEvents(w http.ResponseWriter, req *http.Request) {
	err := r.jsonRoutes[eventsPattern].checkQuery(req.URL.RawQuery)
	if err != nil {
		r.writeError(w, req, err)
		return
	}
	watch := &broodv1.WatchRequest{}
	err = runtime.PopulateQueryParameters(watch, req.URL.Query(), &utilities.DoubleArray{})
	if err != nil {
		r.writeError(w, req, refusal.New(refusal.Invalid, "%v", err))
		return
	}
	watch.Id = req.PathValue("id")
	started := false
	err = r.trees.Watch(req.Context(), watch, func(event *broodv1.WatchResponse) error {
		started = true
		return writeLine(w, "result", event)
	})
	switch {
	case err == nil:
	case started:
		_ = writeLine(w, "error", status.Convert(r.statusOf(req.Context(), err)).Proto()) // the reader may be gone
	default:
		r.writeError(w, req, err)
	}
}

// writeLine sends a JSON object of one field. It writes the value by itself, so as not to copy it.
func writeLine(w http.ResponseWriter, field string, value any) error {
	data, err := jsonForm.Marshal(value)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	for _, part := range [][]byte{[]byte(`{"` + field + `":`), data, []byte("}\n")} {
		_, err := w.Write(part)
		if err != nil {
			return err
		}
	}
	return http.NewResponseController(w).Flush()
}
