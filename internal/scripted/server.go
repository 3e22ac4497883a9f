// Package scripted is a model server whose answers come from a Go function.
// It streams in OpenAI's two formats, Anthropic's and Ollama's, and refuses the
// requests that they refuse. It shares no code with brood's model clients, so
// that it can catch their mistakes.
package scripted

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	maxRequest    = 64 << 20
	bytesPerToken = 4
	// maxChunks keeps a long text from taking a chunk a word.
	maxChunks = 256
)

// A format is one provider's side of the wire.
type format interface {
	// parse reads a request into call, or says why the provider would refuse it.
	parse(call *Call) error
	// stream renders a reply, whose ids are made from serial.
	stream(call *Call, r Response, serial int) []event
	refusal(reason error) string
}

// An event is one server-sent event with its closing blank line, or one of Ollama's lines.
type event struct {
	wire  string
	paced bool // it carries text
}

// namedEvent repeats an event's name in its data. Each of fields starts with a comma.
func namedEvent(name, fields string) event {
	return event{wire: "event: " + name + "\ndata: {\"type\":\"" + name + `"` + fields + "}\n\n"}
}

// A Server is an http.Handler for POST .../chat/completions, .../responses, .../v1/messages and .../api/chat.
type Server struct {
	script func(*Call) Response

	mu       sync.Mutex // guards all below
	calls    []*Call
	open     map[*Call]struct{}
	peak     int
	usage    Usage
	rejected []string
	changed  chan struct{} // closed and replaced at each change
}

// New returns a server that answers with script. The script runs on many
// goroutines at once, and may block to hold a call open.
func New(script func(*Call) Response) *Server {
	return &Server{script: script, open: map[*Call]struct{}{}, changed: make(chan struct{})}
}

// Calls returns the valid calls so far, in the order of their arrival.
func (s *Server) Calls() []*Call { return read(s, func() []*Call { return slices.Clone(s.calls) }) }

// Open counts the calls in progress. A call stops counting before its last
// bytes are written, or as soon as its client leaves.
func (s *Server) Open() int { return read(s, func() int { return len(s.open) }) }

// Peak is the most calls that were ever open at once.
func (s *Server) Peak() int { return read(s, func() int { return s.peak }) }

// Usage sums the tokens of the replies that were completed, Raw ones aside.
func (s *Server) Usage() Usage { return read(s, func() Usage { return s.usage }) }

// Rejected returns the reason for each request that was refused as invalid.
func (s *Server) Rejected() []string {
	return read(s, func() []string { return slices.Clone(s.rejected) })
}

// Await returns once done is true, or with ctx's error. It asks again whenever
// a call starts, ends or is refused. done may use the server's other methods.
func (s *Server) Await(ctx context.Context, done func() bool) error {
	for {
		changed := read(s, func() chan struct{} { return s.changed })
		if done() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func read[T any](s *Server, get func() T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return get()
}

func (s *Server) change(apply func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	apply()
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *Server) begin(call *Call) (serial int) {
	s.change(func() {
		s.calls = append(s.calls, call)
		serial = len(s.calls)
		s.open[call] = struct{}{}
		if len(s.open) > s.peak { // a client may have left a moment ago, unnoticed as yet
			maps.DeleteFunc(s.open, func(c *Call, _ struct{}) bool { return c.Context.Err() != nil })
			s.peak = max(s.peak, len(s.open))
		}
	})
	return serial
}

// end may be called more than once for a call.
func (s *Server) end(call *Call, used Usage) {
	s.change(func() {
		delete(s.open, call)
		s.usage = Usage{
			s.usage.Input + used.Input, s.usage.Output + used.Output,
			s.usage.CacheRead + used.CacheRead, s.usage.CacheWrite + used.CacheWrite,
		}
	})
}

// formatAt returns the format that is served at a path, or nil.
func formatAt(path string) format {
	switch {
	case strings.HasSuffix(path, "/chat/completions"):
		return &openAI{}
	case strings.HasSuffix(path, "/responses"):
		return &responses{}
	case strings.HasSuffix(path, "/v1/messages"):
		return anthropic{}
	case strings.HasSuffix(path, "/api/chat"):
		return ollama{}
	}
	return nil
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.URL.Path, "/api/show") {
		writeJSON(w, http.StatusOK, ollamaModel)
		return
	}
	api := formatAt(r.URL.Path)
	if api == nil || r.Method != http.MethodPost {
		http.NotFound(w, r)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if err != nil { // too large, or its client has left
		writeJSON(w, http.StatusRequestEntityTooLarge, api.refusal(err))
		return
	}
	call := &Call{Context: r.Context(), Header: r.Header, Body: body, URL: r.URL}
	call.Key = cmp.Or(r.Header.Get("X-Api-Key"), r.Header.Get("Api-Key"))
	if key, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
		call.Key = key
	}
	if err = api.parse(call); err == nil {
		err = check(call)
	}
	if err != nil {
		s.change(func() { s.rejected = append(s.rejected, err.Error()) })
		writeJSON(w, http.StatusBadRequest, api.refusal(err))
		return
	}
	call.Messages = slices.DeleteFunc(call.Messages, isFiller)
	call.setApartHeadings()
	serial := s.begin(call)
	context.AfterFunc(call.Context, func() { s.end(call, Usage{}) })
	s.answer(w, api, call, serial)
}

func writeJSON(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

func (s *Server) answer(w http.ResponseWriter, api format, call *Call, serial int) {
	r := s.script(call)
	for name, values := range r.Header {
		w.Header()[http.CanonicalHeaderKey(name)] = values
	}
	if r.Status != 0 {
		s.end(call, Usage{})
		writeJSON(w, r.Status, r.Body)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	if api == (ollama{}) {
		w.Header().Set("Content-Type", "application/x-ndjson")
	}
	flush := http.NewResponseController(w).Flush
	if r.Stall {
		_ = flush()
		<-call.Context.Done()
		return
	}

	r.Usage = usageOf(call, r)
	events, used := api.stream(call, r, serial), r.Usage
	if r.Raw != "" {
		events = []event{{wire: r.Raw}}
		used = Usage{}
	} else if r.Cut {
		events = events[:max(1, (len(events)-1)/2)]
		used = Usage{}
	}
	// What follows the last pause is held back until the call has stopped counting.
	var pending strings.Builder
	for _, e := range events {
		if e.paced && r.Pace > 0 {
			_, _ = io.WriteString(w, pending.String())
			_ = flush()
			pending.Reset()
			select {
			case <-time.After(r.Pace):
			case <-call.Context.Done():
				return
			}
		}
		pending.WriteString(e.wire)
	}
	if call.Context.Err() == nil {
		s.end(call, used)
		_, _ = io.WriteString(w, pending.String())
	}
}

func usageOf(call *Call, r Response) Usage {
	usage := r.Usage
	if usage == (Usage{}) {
		size := len(r.Text) + len(r.Thinking)
		for _, tool := range r.Calls {
			size += len(tool.Name) + len(tool.Arguments)
		}
		usage = Usage{Input: int64(len(call.Body)/bytesPerToken + 1), Output: int64(size/bytesPerToken + 1)}
	}
	if call.MaxTokens > 0 {
		usage.Output = min(usage.Output, int64(call.MaxTokens))
	}
	return usage
}

// chunks cuts text into words, or into longer pieces if it has very many.
func chunks(text string) []string {
	var pieces []string
	least := len(text) / maxChunks
	for text != "" {
		end := len(text)
		if from := min(least, end); strings.Contains(text[from:], " ") {
			end = from + strings.Index(text[from:], " ") + 1
		}
		pieces = append(pieces, text[:end])
		text = text[end:]
	}
	return pieces
}

func callID(prefix string, tool ToolCall, serial, position int) string {
	if tool.ID != "" {
		return tool.ID
	}
	return fmt.Sprintf("%s_%d_%d", prefix, serial, position)
}
