// Package platform plays chat platforms for tests, each over its own wire protocol.
package platform

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
)

// Token is part of every token that a server takes.
const Token = "token-of-the-platform"

// BotID is the bot's own id as a sender.
const BotID = botID

const (
	botID   = "999"
	firstID = 1000 // of a message
	// limitSeconds is longer than a retry would wait by itself.
	limitSeconds = 3
)

// A Message is what a person writes. Telegram needs ids that are numbers.
type Message struct {
	From         string
	Room, Thread string // no room is a direct chat; WhatsApp has nothing else
	Text         string
	Mention, Bot bool
	Slash        bool // sent through Slack's command /brood
	Image        []byte
	Document     File
	Link         string   // the address behind the text's last word
	Quote        *Message // what it replies to; From may be BotID
	Forward      *Message // what it passes on, in place of a text
	// Fields are laid over the message as the platform writes it. A nil value removes the field.
	Fields map[string]any

	id int
	at time.Time
}

// A File is a document that a person or the bot sends. With no name there is none.
type File struct{ Name, Content string }

// A Place is a conversation, as a platform's API names it.
type Place struct{ Room, Thread string }

// A Post is a message that the bot has sent.
type Post struct {
	Place
	Text string
	File File
}

// A Fault is how the platform treats one attempt to send.
type Fault int

// The faults.
const (
	None       Fault = iota
	RateLimit        // for limitSeconds
	ChatLimit        // the same, for one room; a dialect tells it from RateLimit by limitedRoom
	Refuse           // for good
	LoseAnswer       // it takes the message, and the connection breaks
)

// object is JSON that the server writes.
type object = map[string]any

// A dialect is what differs between platforms.
type dialect struct {
	keys  string // of the account's config
	limit int
	place func(Message) Place
	// fail writes a rate limit, or else a refusal.
	fail func(w http.ResponseWriter, limited bool)
}

// Server is one bot's view of a platform.
type Server struct {
	Name string
	dialect
	t     *testing.T
	http  *httptest.Server
	mux   *http.ServeMux
	token string
	history

	mu      sync.Mutex
	changed chan struct{}
	up      context.Context // ends when the platform goes down
	goDown  context.CancelFunc
	said    []Message // with repeats
	acked   map[int]bool
	posts   []Post
	keys    map[string]bool
	typing  map[Place]bool
	faults  []Fault
	limited time.Time // until when
	// limitedRoom is empty if the limit holds for the whole account.
	limitedRoom string
	// stalledAfter is the id of the message after which Telegram answers no poll, and isStalled says that it is out.
	stalledAfter int
	isStalled    bool
	lastKey      string // what WhatsApp was asked to send back with the status of the last message
	webhook      string
	session      int // Discord's; each is valid until the next
}

// Names lists the platforms.
var Names = []string{"telegram", "discord", "slack", "whatsapp", "feishu"}

// Start runs a platform until the test ends.
func Start(t *testing.T, name string) *Server {
	s := &Server{
		Name: name, t: t, mux: http.NewServeMux(), changed: make(chan struct{}),
		acked: map[int]bool{}, keys: map[string]bool{}, typing: map[Place]bool{},
	}
	s.started = time.Now()
	s.SetDown(false)
	s.http = httptest.NewServer(http.HandlerFunc(s.serve))
	s.token = Token + s.http.URL[strings.LastIndex(s.http.URL, ":")+1:]
	t.Cleanup(func() {
		s.SetDown(true)
		s.http.Close()
	})
	s.dialect = map[string]func() dialect{
		"telegram": s.telegram, "discord": s.discord, "slack": s.slack, "whatsapp": s.whatsapp,
		"feishu": s.feishu,
	}[name]()
	return s
}

func (s *Server) serve(w http.ResponseWriter, req *http.Request) {
	s.mu.Lock()
	up := s.up
	s.mu.Unlock()
	if up.Err() != nil {
		// As a proxy might, it quotes the request.
		w.WriteHeader(http.StatusServiceUnavailable)
		reply(w, object{"description": req.URL.Path, "message": req.Header.Get("Authorization")})
		return
	}
	ctx, cancel := context.WithCancel(req.Context())
	defer cancel()
	defer context.AfterFunc(up, cancel)()
	s.mux.ServeHTTP(w, req.WithContext(ctx))
}

// handle serves a route that needs this Authorization header.
func (s *Server) handle(pattern, authorization string, handler http.HandlerFunc) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, req *http.Request) {
		if assert.Equal(s.t, authorization, req.Header.Get("Authorization"), pattern) {
			handler(w, req)
		}
	})
}

func reply(w http.ResponseWriter, body any) { _ = json.NewEncoder(w).Encode(body) }

func (s *Server) decode(req *http.Request, into any) {
	assert.Contains(s.t, req.Header.Get("Content-Type"), "application/json")
	assert.NoError(s.t, json.NewDecoder(req.Body).Decode(into))
}

func (s *Server) socketURL() string { return "ws" + strings.TrimPrefix(s.http.URL, "http") + "/socket" }

func (s *Server) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
	close(s.changed)
	s.changed = make(chan struct{})
}

// await calls holds, under the lock, until it is true or ctx ends.
func (s *Server) await(ctx context.Context, holds func() bool) bool {
	for {
		s.mu.Lock()
		done, changed := holds(), s.changed
		s.mu.Unlock()
		if done {
			return true
		}
		select {
		case <-ctx.Done():
			return false
		case <-changed:
		}
	}
}

// stream passes on each message from a position that has not been acknowledged, until ctx ends or send fails.
func (s *Server) stream(ctx context.Context, from int, send func(position int, m Message) error) {
	for at := from; ; at++ {
		var m Message
		var acked bool
		if !s.await(ctx, func() bool {
			if at < len(s.said) {
				m = s.said[at]
				acked = s.acked[at]
			}
			return at < len(s.said)
		}) || !acked && send(at, m) != nil {
			return
		}
	}
}

func (s *Server) messages() []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.said)
}

// overlaid lays a message's Fields over what the platform writes of it.
func overlaid(written object, m Message) object {
	maps.Copy(written, m.Fields)
	maps.DeleteFunc(written, func(_ string, value any) bool { return value == nil })
	return written
}

// formFile reads a file from a multipart form.
func (s *Server) formFile(req *http.Request, field string) File {
	file, header, err := req.FormFile(field)
	if !assert.NoError(s.t, err) {
		return File{}
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	assert.NoError(s.t, err)
	return File{header.Filename, string(content)}
}

// post takes a message, unless its key has been used, and answers with ok.
func (s *Server) post(w http.ResponseWriter, p Post, key string, ok object) {
	assert.LessOrEqual(s.t, len(utf16.Encode([]rune(p.Text))), s.limit)
	assert.NotEmpty(s.t, strings.TrimSpace(p.Text+p.File.Name))
	fault := None
	s.change(func() {
		if len(s.faults) > 0 {
			fault = s.faults[0]
			s.faults = s.faults[1:]
		}
		isHeld := time.Now().Before(s.limited) && (s.limitedRoom == "" || s.limitedRoom == p.Room)
		assert.False(s.t, isHeld, "a rate limit was not waited out")
		if fault == RateLimit || fault == ChatLimit {
			s.limited = time.Now().Add(limitSeconds * time.Second)
			s.limitedRoom = map[Fault]string{ChatLimit: p.Room}[fault]
		}
		if (fault == None || fault == LoseAnswer) && !s.keys[key] {
			s.posts = append(s.posts, p)
			s.keys[key] = key != ""
		}
	})
	switch fault {
	case None:
		reply(w, ok)
	case LoseAnswer:
		panic(http.ErrAbortHandler)
	default:
		s.fail(w, fault != Refuse)
	}
}

// Account gives the keys of an account on this server, without braces.
func (s *Server) Account() string { return fmt.Sprintf("apiUrl: %q, %s", s.http.URL, s.dialect.keys) }

// CallAt gives WhatsApp its webhook.
func (s *Server) CallAt(url string) { s.change(func() { s.webhook = url }) }

// Say has a person write, and returns the message for Repeat.
func (s *Server) Say(m Message) Message {
	s.change(func() {
		m.id = firstID + len(s.said)
		m.at = s.tick()
		s.said = append(s.said, m)
	})
	return m
}

// Repeat passes a message on again, under its first id.
func (s *Server) Repeat(m Message) { s.change(func() { s.said = append(s.said, m) }) }

// PlaceOf returns where a reply to a message belongs.
func (s *Server) PlaceOf(m Message) Place { return s.place(m) }

// Fail lines up what happens to the next attempts to send.
func (s *Server) Fail(faults ...Fault) { s.change(func() { s.faults = faults }) }

// SetDown cuts every connection and answers 503, or ends that.
func (s *Server) SetDown(down bool) {
	s.change(func() {
		if down {
			s.goDown()
		} else {
			s.up, s.goDown = context.WithCancel(context.Background())
		}
	})
}

// Posts returns all that the bot has sent, once that is this many messages at least.
func (s *Server) Posts(ctx context.Context, least int) (posts []Post) {
	s.t.Helper()
	if !s.await(ctx, func() bool {
		posts = slices.Clone(s.posts)
		return len(posts) >= least
	}) {
		s.t.Fatalf("waited for %d posts, and got %v", least, posts)
	}
	return posts
}

// AwaitTyping returns once the bot has shown typing in a place.
func (s *Server) AwaitTyping(ctx context.Context, at Place) {
	s.t.Helper()
	if !s.await(ctx, func() bool { return s.typing[at] }) {
		s.t.Fatalf("no typing showed in %v", at)
	}
}
