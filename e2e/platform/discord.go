package platform

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/stretchr/testify/assert"
)

// Guild holds all of Discord's rooms.
const Guild = "500"

func discordPlace(m Message) Place { return Place{Room: cmp.Or(m.Thread, m.Room, "77"+m.From)} }

// ExpireSession makes Discord refuse to resume.
func (s *Server) ExpireSession() { s.change(func() { s.session++ }) }

func (s *Server) discord() dialect {
	auth := "Bot " + s.token
	s.handle("GET /gateway/bot", auth, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, object{"url": s.socketURL()})
	})
	s.handle("/socket/", "", s.discordGateway)
	s.handle("GET /files/{id}", "", s.serveImage)
	s.handle("GET /guilds/{guild}/members/{user}", auth, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, object{"roles": []string{"600"}})
	})
	s.handle("GET /channels/{room}", auth, func(w http.ResponseWriter, req *http.Request) {
		said := s.messages()
		switch m := said[slices.IndexFunc(said, func(m Message) bool {
			return discordPlace(m).Room == req.PathValue("room")
		})]; {
		case m.Thread != "":
			reply(w, object{"type": 11, "guild_id": Guild, "parent_id": m.Room})
		case m.Room != "":
			reply(w, object{"type": 0, "guild_id": Guild, "parent_id": nil})
		default:
			reply(w, object{"type": 1})
		}
	})
	s.handle("GET /channels/{room}/messages", auth, func(w http.ResponseWriter, req *http.Request) {
		after, _ := strconv.Atoi(req.FormValue("after"))
		page := []object{}
		for _, m := range slices.Backward(s.messages()) {
			if m.id > after && discordPlace(m).Room == req.PathValue("room") {
				page = append(page, s.discordMessage(m))
			}
		}
		reply(w, page)
	})
	s.handle("POST /users/@me/channels", auth, func(w http.ResponseWriter, req *http.Request) {
		var in struct {
			User string `json:"recipient_id"`
		}
		s.decode(req, &in)
		reply(w, object{"id": discordPlace(Message{From: in.User}).Room, "type": 1})
	})
	s.handle("POST /channels/{room}/typing", auth, func(w http.ResponseWriter, req *http.Request) {
		s.change(func() { s.typing[Place{Room: req.PathValue("room")}] = true })
		w.WriteHeader(http.StatusNoContent)
	})
	s.handle("POST /channels/{room}/messages", auth, func(w http.ResponseWriter, req *http.Request) {
		var in struct {
			Content, Nonce string
			Enforce        bool                     `json:"enforce_nonce"`
			Mentions       struct{ Parse []string } `json:"allowed_mentions"`
		}
		s.decode(req, &in)
		assert.Equal(s.t, []string{}, in.Mentions.Parse, "a message may ping")
		assert.True(s.t, in.Enforce && len(in.Nonce) <= 25)
		post := Post{Place: Place{Room: req.PathValue("room")}, Text: in.Content}
		s.post(w, post, in.Nonce, object{"id": "1"})
	})
	return dialect{
		keys: fmt.Sprintf("token: %q", s.token), limit: 2000, place: discordPlace,
		fail: func(w http.ResponseWriter, limited bool) {
			if limited {
				w.WriteHeader(http.StatusTooManyRequests)
				reply(w, object{
					"message": "You are being rate limited.", "retry_after": limitSeconds + 0.01, "global": false,
				})
				return
			}
			w.WriteHeader(http.StatusForbidden)
			reply(w, object{"message": "Missing Permissions", "code": 50013})
		},
	}
}

// discordGateway numbers the message at position n as n+2. A new session hears nothing from before it.
func (s *Server) discordGateway(w http.ResponseWriter, req *http.Request) {
	conn, err := websocket.Accept(w, req, nil)
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	ctx := req.Context()
	send := func(frame object) error { return wsjson.Write(ctx, conn, frame) }
	var greeting struct {
		Op int
		D  struct {
			Token   string
			Session string `json:"session_id"`
			Seq     int
		}
	}
	if send(object{"op": 10, "d": object{"heartbeat_interval": 5000}}) != nil ||
		wsjson.Read(ctx, conn, &greeting) != nil {
		return
	}
	assert.Equal(s.t, s.token, greeting.D.Token)
	var first object
	from := greeting.D.Seq - 1
	s.change(func() {
		switch {
		case greeting.Op == 2:
			s.session = s.session + 1
			from = len(s.said)
			first = object{"op": 0, "t": "READY", "s": from + 1, "d": object{
				"session_id":         fmt.Sprint(s.session),
				"resume_gateway_url": s.socketURL(),
				"user":               object{"id": botID, "username": "brood", "bot": true},
			}}
		case greeting.Op == 6 && greeting.D.Session == fmt.Sprint(s.session):
			first = object{"op": 0, "t": "RESUMED", "d": nil}
		default:
			first = object{"op": 9, "d": false}
		}
	})
	if send(first) != nil {
		return
	}
	if first["op"] == 0 {
		go s.stream(ctx, from, func(at int, m Message) error {
			event := s.discordMessage(m)
			if m.Room != "" {
				event["guild_id"] = Guild
				event["member"] = object{"roles": []string{"600"}}
			}
			return send(object{"op": 0, "t": "MESSAGE_CREATE", "s": at + 2, "d": event})
		})
	}
	for beat := (struct{ Op int }{}); wsjson.Read(ctx, conn, &beat) == nil && send(object{"op": 11}) == nil; {
		assert.Equal(s.t, 1, beat.Op)
	}
}

func (s *Server) discordMessage(m Message) object {
	out := object{
		"id":         fmt.Sprint(m.id),
		"type":       0,
		"timestamp":  time.Now(),
		"channel_id": discordPlace(m).Room,
		"content":    m.Text,
		"author":     object{"id": m.From, "username": "Person " + m.From, "global_name": nil, "bot": m.Bot},
	}
	if m.Mention {
		out["content"] = "<@" + botID + "> " + m.Text
		out["mentions"] = []object{{"id": botID}}
	}
	if m.Image != nil {
		out["attachments"] = []object{{"url": fmt.Sprint(s.http.URL, "/files/", m.id), "content_type": "image/png"}}
	}
	return out
}
