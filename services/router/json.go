package router

import (
	"context"
	"net/http"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/brood-agents/brood/gen/openapi"
	"github.com/brood-agents/brood/internal/refusal"
)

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

func serveOpenAPI(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(openapi.Document) // the reader may be gone
}
