// Package openai serves agents as the models of OpenAI's chat completions API.
package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config/reload"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/services/router/auth"
	"github.com/brood-agents/brood/services/router/trees"
)

// keepAliveEvery is how often a stream that waits gets a comment.
const keepAliveEvery = 10 * time.Second

// Server is safe for concurrent use.
type Server struct {
	Config *reload.Source
	Trees  *trees.Trees
	// Explain gives an error's HTTP status and the words that are safe to show.
	Explain func(*http.Request, error) (status int, message string)
}

const (
	completePattern   = "POST /v1/chat/completions"
	listModelsPattern = "GET /v1/models"
	getModelPattern   = "GET /v1/models/{id...}"
)

// Serves reports whether a route is one of this package's, whose errors have OpenAI's shape.
func Serves(pattern string) bool {
	return pattern == completePattern || pattern == listModelsPattern || pattern == getModelPattern
}

// Register adds the routes.
func (s *Server) Register(mux *http.ServeMux) {
	mux.Handle(completePattern, s.handler(s.complete))
	mux.Handle(listModelsPattern, s.handler(s.listModels))
	mux.Handle(getModelPattern, s.handler(s.getModel))
}

func (s *Server) handler(serve func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		err := s.checkEndpoint(req)
		if err == nil {
			err = serve(w, req)
		}
		if err != nil {
			s.WriteError(w, req, err)
		}
	}
}

func (s *Server) checkEndpoint(req *http.Request) error {
	if s.Config.Current().Gateway.NoChatCompletions {
		return refusal.New(refusal.NotFound, "this endpoint is off (gateway.http.endpoints.chatCompletions.enabled)")
	}
	for name := range req.URL.Query() {
		return invalid("this call has no query parameter %.64q", name)
	}
	return nil
}

// WriteError answers with an error in OpenAI's shape.
func (s *Server) WriteError(w http.ResponseWriter, req *http.Request, err error) {
	status, body := s.failureFor(req, err)
	// A client that repeats any other request pays twice, or is refused again.
	safeToRepeat := status == http.StatusServiceUnavailable && req.Header.Get(keyHeader) != ""
	shouldRetry := safeToRepeat || refusal.Reason(err) == refusal.QueueFull
	w.Header().Set("X-Should-Retry", strconv.FormatBool(shouldRetry))
	writeJSON(w, status, body)
}

func (s *Server) failureFor(req *http.Request, err error) (status int, _ failure) {
	status, message := s.Explain(req, err)
	return status, failureOf(status, record.Word(refusal.Reason(err)), message)
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the caller may be gone
}

type model struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

func modelNamed(id string) model { return model{ID: id, Object: "model", OwnedBy: "brood"} }

func (s *Server) listModels(w http.ResponseWriter, req *http.Request) error {
	models := []model{modelNamed("brood")}
	for _, agent := range auth.From(req.Context()).Agents(s.Config.Current()) {
		models = append(models, modelNamed("brood/"+agent.ID))
	}
	writeJSON(w, http.StatusOK, struct {
		Object string  `json:"object"`
		Data   []model `json:"data"`
	}{"list", models})
	return nil
}

func (s *Server) getModel(w http.ResponseWriter, req *http.Request) error {
	_, err := agentOf(auth.From(req.Context()), s.Config.Current(), req.PathValue("id"))
	if err == nil {
		writeJSON(w, http.StatusOK, modelNamed(req.PathValue("id")))
	}
	return err
}

func (s *Server) complete(w http.ResponseWriter, req *http.Request) error {
	in, err := readRequest(req)
	if err != nil {
		return err
	}
	submission, err := s.submission(req, in)
	if err != nil {
		return err
	}
	key, err := s.keyFor(req, in, submission)
	if err != nil {
		return err
	}
	run, err := s.Trees.Start(req.Context(), key, submission, !in.Stream)
	if err != nil {
		return err
	}
	w.Header().Set("X-Request-Id", run.GetId())
	out := completion{
		ID:      "chatcmpl-" + run.GetId(),
		Object:  "chat.completion",
		Created: run.GetCreatedAt().GetSeconds(),
		Model:   cmp.Or(in.Model, "brood"),
	}
	switch {
	case in.Stream:
		s.stream(w, req, run, out, in.StreamOptions.IncludeUsage)
	case run.GetState() != record.OK:
		w.Header().Set("X-Should-Retry", "false")
		writeJSON(w, http.StatusFailedDependency, runFailure(run))
	default:
		out.Choices = []choice{{Message: &reply{"assistant", run.GetReply()}, FinishReason: new("stop")}}
		out.Usage = usageOf(run)
		writeJSON(w, http.StatusOK, out)
	}
	return nil
}

// stream sends the final reply alone: until a tree has ended, nobody knows which of its texts that is.
// It ignores errors of writing, since a caller that is gone also ends the request's context.
func (s *Server) stream(w http.ResponseWriter, req *http.Request, run *broodv1.Run, chunk completion, withUsage bool) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("X-Accel-Buffering", "no")
	run, err := s.waitKeepingAlive(req.Context(), w, run)
	if err != nil {
		_, body := s.failureFor(req, err)
		writeEvent(w, body)
		return
	}
	if run.GetState() != record.OK {
		writeEvent(w, runFailure(run))
		return
	}
	chunk.Object = "chat.completion.chunk"
	chunk.Choices = []choice{{Delta: &reply{"assistant", run.GetReply()}}}
	writeEvent(w, chunk)
	chunk.Choices = []choice{{Delta: &reply{}, FinishReason: new("stop")}}
	writeEvent(w, chunk)
	if withUsage {
		chunk.Choices = []choice{}
		chunk.Usage = usageOf(run)
		writeEvent(w, chunk)
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}

func writeEvent(w io.Writer, event any) {
	fmt.Fprint(w, "data: ")
	_ = json.NewEncoder(w).Encode(event) // it ends the line
	fmt.Fprint(w, "\n")
}

// waitKeepingAlive returns the run once it has ended, and meanwhile sends comments.
func (s *Server) waitKeepingAlive(ctx context.Context, w http.ResponseWriter, run *broodv1.Run) (*broodv1.Run, error) {
	for !record.Ended(run) {
		fmt.Fprint(w, ": working\n\n")
		_ = http.NewResponseController(w).Flush()
		untilNextComment, cancel := context.WithTimeout(ctx, keepAliveEvery)
		ended, err := s.Trees.Wait(untilNextComment, run)
		commentIsDue := untilNextComment.Err() != nil && ctx.Err() == nil
		cancel()
		if err == nil || !commentIsDue {
			return ended, err
		}
	}
	return run, nil
}
