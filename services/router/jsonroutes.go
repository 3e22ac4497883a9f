package router

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/services/router/auth"
)

// A jsonRoute is the JSON form of a gRPC method.
type jsonRoute struct {
	method string // its full name
	// parameters are the names that its query may have. That of a map is followed by a key in brackets.
	parameters map[string]bool
}

// jsonRoutes reads the routes of the API from its protos. The keys have the form "GET /v1/runs/{id}".
func jsonRoutes() map[string]jsonRoute {
	routes := map[string]jsonRoute{}
	protoregistry.GlobalFiles.RangeFilesByPackage("brood.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			methods := file.Services().Get(i).Methods()
			for j := range methods.Len() {
				if proto.HasExtension(methods.Get(j).Options(), annotations.E_Http) {
					pattern, route := jsonRouteOf(methods.Get(j))
					routes[pattern] = route
				}
			}
		}
		return true
	})
	return routes
}

func jsonRouteOf(method protoreflect.MethodDescriptor) (pattern string, _ jsonRoute) {
	rule := proto.GetExtension(method.Options(), annotations.E_Http).(*annotations.HttpRule).ProtoReflect()
	verb := rule.WhichOneof(rule.Descriptor().Oneofs().ByName("pattern"))
	path := rule.Get(verb).String()
	route := jsonRoute{
		method:     fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name()),
		parameters: map[string]bool{},
	}
	hasBody := rule.Has(rule.Descriptor().Fields().ByName("body"))
	fields := method.Input().Fields()
	for i := range fields.Len() {
		name := string(fields.Get(i).Name())
		if !hasBody && !strings.Contains(path, "{"+name+"}") {
			suffix := ""
			if fields.Get(i).IsMap() {
				suffix = "[]"
			}
			route.parameters[name+suffix] = true
			route.parameters[fields.Get(i).JSONName()+suffix] = true
		}
	}
	return strings.ToUpper(string(verb.Name())) + " " + path, route
}

// checkJSONRoute comes between the gateway and each of its handlers. Those call
// the services directly, so nothing that is set up on the gRPC server applies to them.
func (r *Router) checkJSONRoute(serve runtime.HandlerFunc) runtime.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request, pathParameters map[string]string) {
		pattern, _ := runtime.HTTPPattern(req.Context())
		route := r.jsonRoutes[req.Method+" "+strings.ReplaceAll(pattern.String(), "=*}", "}")]
		err := auth.Authorize(req.Context(), route.method)
		if err == nil {
			err = route.checkQuery(req.URL.RawQuery)
		}
		if err != nil {
			r.writeError(w, req, err)
			return
		}
		serve(w, req, pathParameters)
	}
}

var mapKey = regexp.MustCompile(`\[.*\]$`)

// checkQuery refuses a parameter that the call would not read, since a misspelt filter would list everything.
func (route jsonRoute) checkQuery(query string) error {
	if query == "" {
		return nil
	}
	values, err := url.ParseQuery(query)
	if err != nil {
		return refusal.New(refusal.Invalid, "the query is malformed: %v", err)
	}
	for name := range values {
		if !route.parameters[mapKey.ReplaceAllString(name, "[]")] {
			return refusal.New(refusal.Invalid, "this call has no query parameter %.64q", name)
		}
	}
	return nil
}
