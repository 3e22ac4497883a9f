// Package openai serves agents as the models of OpenAI's API: responses and chat completions, with
// conversations and files.
//
// Both kinds of request become a [request], and one engine answers it with a stored response. A response is one
// stretch of a tree: up to its end, or up to calls of the caller's functions. The request that brings their results
// gets the next stretch of the same tree. Routers keep nothing: whichever is asked for a response brings it up to
// date from its tree.
//
//   - exchange.go decides what a request is: a repeat, the results for a waiting tree, or the start of a new one.
//   - start.go acts on that, with the input that history.go and transcript.go make.
//   - settle.go makes a response's output from its tree.
//   - answer.go sends it, whole or as a stream, in the form of responses.go or completions.go.
package openai

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/config/reload"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/services/router/api"
	"github.com/brood-agents/brood/services/router/auth"
	"github.com/brood-agents/brood/services/router/trees"
)

// Server is safe for concurrent use.
type Server struct {
	Config *reload.Source
	DB     *store.Store
	Trees  *trees.Trees
	API    *api.Server
	// Explain gives an error's HTTP status and the words that are safe to show.
	Explain func(*http.Request, error) (status int, message string)

	visits visits
}

// An endpoint is a group of routes that the config can switch off.
type endpoint string

const (
	completionsEndpoint endpoint = "chatCompletions"
	responsesEndpoint   endpoint = "responses"
	eitherEndpoint      endpoint = ""
)

type route struct {
	endpoint endpoint
	serve    func(*Server, http.ResponseWriter, *http.Request) error
	// query lists its parameters, besides user.
	query []string
}

var (
	pageParameters     = []string{"after", "limit", "order"}
	fileListParameters = append([]string{"purpose"}, pageParameters...)
	streamParameters   = []string{"stream", "starting_after"}
)

var routes = map[string]route{
	"GET /v1/models":            {eitherEndpoint, (*Server).listModels, nil},
	"GET /v1/models/{id...}":    {eitherEndpoint, (*Server).getModel, nil},
	"POST /v1/chat/completions": {completionsEndpoint, (*Server).createCompletion, nil},

	"POST /v1/responses":                 {responsesEndpoint, (*Server).createResponse, nil},
	"GET /v1/responses/{id}":             {responsesEndpoint, (*Server).getResponse, streamParameters},
	"DELETE /v1/responses/{id}":          {responsesEndpoint, (*Server).deleteResponse, nil},
	"POST /v1/responses/{id}/cancel":     {responsesEndpoint, (*Server).cancelResponse, nil},
	"GET /v1/responses/{id}/input_items": {responsesEndpoint, (*Server).listInputItems, pageParameters},

	"POST /v1/conversations":                     {responsesEndpoint, (*Server).createConversation, nil},
	"GET /v1/conversations/{id}":                 {responsesEndpoint, (*Server).getConversation, nil},
	"POST /v1/conversations/{id}":                {responsesEndpoint, (*Server).updateConversation, nil},
	"DELETE /v1/conversations/{id}":              {responsesEndpoint, (*Server).deleteConversation, nil},
	"POST /v1/conversations/{id}/items":          {responsesEndpoint, (*Server).addItems, nil},
	"GET /v1/conversations/{id}/items":           {responsesEndpoint, (*Server).listItems, pageParameters},
	"GET /v1/conversations/{id}/items/{item}":    {responsesEndpoint, (*Server).getItem, nil},
	"DELETE /v1/conversations/{id}/items/{item}": {responsesEndpoint, (*Server).deleteItem, nil},

	"POST /v1/files":             {responsesEndpoint, (*Server).createFile, nil},
	"GET /v1/files":              {responsesEndpoint, (*Server).listFiles, fileListParameters},
	"GET /v1/files/{id}":         {responsesEndpoint, (*Server).getFile, nil},
	"GET /v1/files/{id}/content": {responsesEndpoint, (*Server).getFileContent, nil},
	"DELETE /v1/files/{id}":      {responsesEndpoint, (*Server).deleteFile, nil},
}

// Serves reports whether a route is one of this package's, whose errors have OpenAI's shape.
func Serves(pattern string) bool {
	_, served := routes[pattern]
	return served
}

// Register adds the routes. Until ctx ends, it also tells other routers which requests this one is answering.
func (s *Server) Register(ctx context.Context, mux *http.ServeMux) error {
	for pattern, route := range routes {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, req *http.Request) {
			err := s.checkRoute(route, req)
			if err == nil {
				err = route.serve(s, w, req)
			}
			if err != nil {
				s.WriteError(w, req, err)
			}
		})
	}
	return s.visits.listen(ctx, s.Trees.Bus)
}

func (s *Server) checkRoute(route route, req *http.Request) error {
	gateway := s.Config.Current().Gateway
	const off = "this endpoint is off (gateway.http.endpoints.%s.enabled)"
	switch {
	case route.endpoint == responsesEndpoint && gateway.NoResponses:
		return refusal.New(refusal.NotFound, off, responsesEndpoint)
	case gateway.NoChatCompletions && (route.endpoint == completionsEndpoint || gateway.NoResponses):
		return refusal.New(refusal.NotFound, off, completionsEndpoint)
	}
	for name := range req.URL.Query() {
		if name != "user" && !slices.Contains(route.query, name) {
			return invalid("this call has no query parameter %.64q", name)
		}
	}
	return nil
}

// namedUser is the user in a request's query. OpenAI's calls on conversations and files have no field for one.
func namedUser(req *http.Request) string { return req.URL.Query().Get("user") }

// lookupContext returns a context that shows only what belongs to the user in a request's query, if it names one.
func (s *Server) lookupContext(req *http.Request) (context.Context, error) {
	return auth.Narrow(req.Context(), s.DB, "", namedUser(req))
}

func invalid(format string, args ...any) error { return refusal.New(refusal.Invalid, format, args...) }

func notFound(kind, id string) error {
	return refusal.New(refusal.NotFound, "there is no %s %.100q", kind, id)
}

type failure struct {
	Error errorDetail `json:"error"`
}

type errorDetail struct {
	Message string  `json:"message"`
	Type    string  `json:"type"`
	Param   *string `json:"param"`
	Code    string  `json:"code"`
}

func failureOf(status int, code, message string) failure {
	detail := errorDetail{Message: message, Type: "invalid_request_error", Code: snakeCase(code)}
	switch {
	case status == http.StatusTooManyRequests:
		detail.Type = "rate_limit_error"
	case status == http.StatusFailedDependency:
		detail.Type = "run_error"
	case status >= http.StatusInternalServerError:
		detail.Type = "server_error"
	}
	return failure{detail}
}

func snakeCase(word string) string { return strings.ReplaceAll(word, "-", "_") }

// runFailure goes with status 424, which clients do not retry as they do a 5xx.
func runFailure(end *storev1.ResponseEnd) failure {
	return failureOf(http.StatusFailedDependency, record.Word(end.GetReason()), end.GetError())
}

// WriteError answers with an error in OpenAI's shape.
func (s *Server) WriteError(w http.ResponseWriter, req *http.Request, err error) {
	status, body := s.failureFor(req, err)
	shouldRetry := status == http.StatusServiceUnavailable || refusal.Reason(err) == refusal.QueueFull
	w.Header().Set("X-Should-Retry", strconv.FormatBool(shouldRetry))
	writeJSON(w, status, body)
}

func (s *Server) failureFor(req *http.Request, err error) (status int, _ failure) {
	status, message := s.Explain(req, err)
	if refusal.Reason(err) == refusal.TooLarge { // which would be a 429, and be sent again
		status = http.StatusRequestEntityTooLarge
	}
	return status, failureOf(status, record.Word(refusal.Reason(err)), message)
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the caller may be gone
}

func writeDeleted(w http.ResponseWriter, object, id string) {
	writeJSON(w, http.StatusOK, struct {
		ID      string `json:"id"`
		Object  string `json:"object"`
		Deleted bool   `json:"deleted"`
	}{id, object, true})
}
