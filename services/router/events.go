package router

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/grpc-ecosystem/grpc-gateway/v2/utilities"
	"google.golang.org/grpc/status"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/refusal"
)

const (
	eventsPattern   = "GET /v1/runs/{id}/events"
	eventStreamType = "text/event-stream"

	// A resumed stream may have nothing to send. The first keep-alive comes soon, so that its client sees it open.
	firstKeepAlive = time.Second
	keepAliveEvery = 15 * time.Second
)

// serveEvents is Watch over plain HTTP, in lines of JSON or as server-sent events.
func (r *Router) serveEvents(w http.ResponseWriter, req *http.Request) {
	watch, err := r.readWatch(req)
	if err != nil {
		r.writeError(w, req, err)
		return
	}
	w.Header().Add("Vary", "Accept")
	stream := &eventStream{w: w, serverSent: strings.Contains(req.Header.Get("Accept"), eventStreamType)}
	if stream.serverSent {
		watch.Cursor = cmp.Or(req.Header.Get("Last-Event-ID"), watch.GetCursor())
		stream.keepAlive()
	}
	defer stream.stopKeepingAlive()
	err = r.trees.Watch(req.Context(), watch, stream.sendEvent)
	stream.stopKeepingAlive()
	// The reader may be gone, so the last write's error means nothing.
	switch {
	case err != nil && stream.started:
		_ = stream.sendError(status.Convert(r.statusOf(req.Context(), err)))
	case err != nil:
		r.writeError(w, req, err)
	case stream.serverSent && stream.started:
		_ = stream.write("event: end\ndata: {}", nil, "\n\n")
	case stream.serverSent:
		w.WriteHeader(http.StatusNoContent) // which tells an EventSource not to connect again
	}
}

func (r *Router) readWatch(req *http.Request) (*broodv1.WatchRequest, error) {
	query, err := checkKeyInQuery(req)
	if err != nil {
		return nil, err
	}
	err = r.jsonRoutes[eventsPattern].checkQuery(query)
	if err != nil {
		return nil, err
	}
	values, _ := url.ParseQuery(query) // it has been checked
	watch := &broodv1.WatchRequest{}
	err = runtime.PopulateQueryParameters(watch, values, &utilities.DoubleArray{})
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "%v", err)
	}
	watch.Id = req.PathValue("id")
	return watch, nil
}

// An eventStream writes one answer of Watch.
type eventStream struct {
	w          http.ResponseWriter
	serverSent bool

	mu      sync.Mutex  // guards the rest, and w while keep-alives are on
	timer   *time.Timer // of the next keep-alive; nil if there is to be none
	started bool
}

func (s *eventStream) sendEvent(event *broodv1.WatchResponse) error {
	switch {
	case !s.serverSent:
		return s.writeJSON(`{"result":`, event, "}\n")
	case event.GetCursor() == "":
		return s.writeJSON("data: ", event, "\n\n")
	default:
		return s.writeJSON("id: "+event.GetCursor()+"\ndata: ", event, "\n\n")
	}
}

// sendError does not name its event "error", which to an EventSource means a lost connection.
func (s *eventStream) sendError(told *status.Status) error {
	if s.serverSent {
		return s.writeJSON("event: failure\ndata: ", told.Proto(), "\n\n")
	}
	return s.writeJSON(`{"error":`, told.Proto(), "}\n")
}

func (s *eventStream) writeJSON(before string, value any, after string) error {
	data, err := jsonForm.Marshal(value)
	if err != nil {
		return err
	}
	return s.write(before, data, after)
}

func (s *eventStream) write(before string, data []byte, after string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writeLocked([]byte(before), data, []byte(after))
}

// writeLocked writes each part by itself, so as not to copy a large one.
func (s *eventStream) writeLocked(parts ...[]byte) error {
	if !s.started {
		s.started = true
		s.setHeaders()
	}
	for _, part := range parts {
		_, err := s.w.Write(part)
		if err != nil {
			return err
		}
	}
	return http.NewResponseController(s.w).Flush()
}

func (s *eventStream) setHeaders() {
	header := s.w.Header()
	header.Set("Content-Type", "application/x-ndjson")
	if s.serverSent {
		header.Set("Content-Type", eventStreamType)
		header.Set("Cache-Control", "no-store")
		header.Set("X-Accel-Buffering", "no") // for nginx
	}
}

// keepAlive sends comments, so that no proxy takes a quiet tree for a dead connection.
func (s *eventStream) keepAlive() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer = time.AfterFunc(firstKeepAlive, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.timer != nil {
			_ = s.writeLocked([]byte(": keep-alive\n\n")) // a failed write ends the request's context
			s.timer.Reset(keepAliveEvery)
		}
	})
}

func (s *eventStream) stopKeepingAlive() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
}
