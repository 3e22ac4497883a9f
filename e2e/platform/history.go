package platform

import (
	"context"
	"fmt"
	"hash/crc32"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// innerOffset is added to a message's id for that of the one that it quotes or forwards.
const innerOffset = 500_000

// history is the state of the platforms on which a bot can look messages up: Discord, Slack and Feishu.
type history struct {
	started, latest time.Time
	threads         sync.Map // the parent of each thread that the bot has opened on Discord
	uploads         sync.Map // each File that the bot has uploaded, by the id that it was given
	invalidated     string   // the session that Discord closes with 4003
	tokensIssued    int      // by Feishu
	lacksScopes     bool
}

// tick gives each message a later millisecond. It is called under the lock.
func (h *history) tick() time.Time {
	next := h.latest.Add(time.Millisecond)
	h.latest = time.Now()
	if h.latest.Before(next) {
		h.latest = next
	}
	return h.latest
}

// GiveUp makes Slack or Feishu stop trying to pass on what has been said so far. It stays in the history.
func (s *Server) GiveUp() {
	s.change(func() {
		for at := range s.said {
			s.acked[at] = true
		}
	})
}

// AwaitAcknowledged returns once the bot has acknowledged all that has been said on Slack or Feishu.
func (s *Server) AwaitAcknowledged(ctx context.Context) {
	s.t.Helper()
	if !s.await(ctx, func() bool { return s.acked[len(s.said)-1] }) {
		s.t.Fatal("the last message was not acknowledged")
	}
}

// Unacknowledged counts what Slack or Feishu would pass on again.
func (s *Server) Unacknowledged() (count int) {
	s.change(func() {
		for at := range s.said {
			if !s.acked[at] {
				count++
			}
		}
	})
	return count
}

// limitsAll says whether the present rate limit holds for the whole account.
func (s *Server) limitsAll() (all bool) {
	s.change(func() { all = s.limitedRoom == "" })
	return all
}

// ThreadOn returns the Thread of a message in the thread on one that Say has returned.
func (s *Server) ThreadOn(m Message) string { return s.idOf(m) }

// ThreadUnder returns the Thread of a message in the thread under one of the bot's.
func (s *Server) ThreadUnder(p Post) string { return s.idOf(s.asMessage(p)) }

// asMessage dates a post to before all that people say, and derives its id from what it holds.
func (s *Server) asMessage(p Post) Message {
	digest := int(crc32.ChecksumIEEE(fmt.Append(nil, p)) % 1e6)
	at := s.started.Truncate(time.Second).Add(-time.Second + time.Duration(digest)*time.Microsecond)
	return Message{From: botID, Room: p.Room, Thread: p.Thread, Text: p.Text, id: 2*innerOffset + digest, at: at}
}

// idOf returns a message's id as the platform writes it.
func (s *Server) idOf(m Message) string {
	if s.Name == "slack" {
		return fmt.Sprintf("%d.%06d", m.at.Unix(), m.at.Nanosecond()/1000)
	}
	return fmt.Sprint(m.id)
}

// written is what people have said, each message once.
func (s *Server) written() []Message {
	said := s.messages()
	slices.SortStableFunc(said, func(a, b Message) int { return a.id - b.id })
	return slices.CompactFunc(said, func(a, b Message) bool { return a.id == b.id })
}

// everything is the bot's posts, and then what people have said.
func (s *Server) everything() (all []Message) {
	s.change(func() {
		for _, p := range s.posts {
			all = append(all, s.asMessage(p))
		}
	})
	return append(all, s.written()...)
}

// find looks a message up by idOf, and also among those that others quote or forward.
func (s *Server) find(id string) (Message, bool) {
	for _, m := range s.everything() {
		if s.idOf(m) == id {
			return m, true
		}
		if (m.Quote != nil || m.Forward != nil) && s.idOf(m.inner()) == id {
			return m.inner(), true
		}
	}
	return Message{}, false
}

// inner returns what a message quotes or forwards.
func (m Message) inner() Message {
	inner := m.Quote
	if inner == nil {
		inner = m.Forward
	}
	copied := *inner
	copied.id = m.id + innerOffset
	copied.at = m.at.Add(-time.Hour)
	return copied
}

func (m Message) isBots() bool { return m.Bot || m.From == botID }

// file describes a message's image or document. Its size is 0 if there is neither.
func (m Message) file() (name, mediaType string, size int) {
	if m.Image != nil {
		return "image.png", "image/png", len(m.Image)
	}
	return m.Document.Name, "text/plain; charset=utf-8", len(m.Document.Content)
}

func (s *Server) fileURL(m Message) string { return s.http.URL + "/files/" + s.idOf(m) }

// serveFile serves the file of any message that find knows.
func (s *Server) serveFile(w http.ResponseWriter, req *http.Request) {
	m, _ := s.find(req.PathValue("id"))
	_, _ = w.Write(append([]byte(m.Document.Content), m.Image...))
}

func lastWord(text string) (before, word string) {
	at := strings.LastIndex(text, " ") + 1
	return text[:at], text[at:]
}
