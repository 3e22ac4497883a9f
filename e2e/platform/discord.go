package platform

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/stretchr/testify/assert"
)

// Guild holds all of Discord's rooms.
const Guild = "500"

func discordPlace(m Message) Place { return Place{Room: cmp.Or(m.Thread, m.Room, "77"+m.From)} }

// BotRole is the role that Discord has made for the bot, and SharedRole one that the bot and all people have.
const (
	BotRole    = "601"
	SharedRole = "600"
)

// ExpireSession makes Discord refuse to resume, and Feishu refuse the token that it gave out.
func (s *Server) ExpireSession() { s.change(func() { s.session++ }) }

// InvalidateSession makes Discord close every attempt to resume its present session, with code 4003.
func (s *Server) InvalidateSession() { s.change(func() { s.invalidated = fmt.Sprint(s.session) }) }

func (s *Server) discord() dialect {
	auth := "Bot " + s.token
	s.handle("GET /gateway/bot", auth, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, object{"url": s.socketURL()})
	})
	s.handle("/socket/", "", s.discordGateway)
	s.handle("GET /files/{id}", "", s.serveFile)
	s.handle("GET /guilds/{guild}/members/{user}", auth, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, object{"roles": []string{SharedRole}})
	})
	s.handle("GET /guilds/{guild}/roles", auth, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, []object{{"id": SharedRole}, {"id": BotRole, "tags": object{"bot_id": botID}}})
	})
	s.handle("GET /channels/{room}", auth, s.discordRoom)
	s.handle("GET /channels/{room}/messages", auth, func(w http.ResponseWriter, req *http.Request) {
		after, _ := strconv.Atoi(req.FormValue("after"))
		before, _ := strconv.Atoi(req.FormValue("before"))
		limit, _ := strconv.Atoi(req.FormValue("limit"))
		page := []object{}
		for _, m := range slices.Backward(s.written()) {
			if m.id > after && (before == 0 || m.id < before) && discordPlace(m).Room == req.PathValue("room") {
				page = append(page, s.discordMessage(m))
			}
		}
		reply(w, page[:min(len(page), limit)])
	})
	s.handle("GET /channels/{room}/messages/{id}", auth, func(w http.ResponseWriter, req *http.Request) {
		m, found := s.find(req.PathValue("id"))
		if !found || discordPlace(m).Room != req.PathValue("room") {
			discordError(w, http.StatusNotFound, 10008, "Unknown Message")
			return
		}
		reply(w, s.discordMessage(m))
	})
	s.handle("POST /channels/{room}/messages/{id}/threads", auth, func(w http.ResponseWriter, req *http.Request) {
		var in struct{ Name string }
		s.decode(req, &in)
		assert.NotEmpty(s.t, in.Name)
		if _, existed := s.threads.LoadOrStore(req.PathValue("id"), req.PathValue("room")); existed {
			discordError(w, http.StatusBadRequest, 160004, "A thread has already been created for this message")
			return
		}
		reply(w, object{"id": req.PathValue("id"), "type": 11})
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
	s.handle("POST /channels/{room}/messages", auth, s.discordPost)
	return dialect{
		keys: fmt.Sprintf("token: %q", s.token), limit: 2000, place: discordPlace,
		fail: func(w http.ResponseWriter, limited bool) {
			if limited {
				w.WriteHeader(http.StatusTooManyRequests)
				reply(w, object{
					"message":     "You are being rate limited.",
					"retry_after": limitSeconds + 0.01,
					"global":      s.limitsAll(),
				})
				return
			}
			discordError(w, http.StatusForbidden, 50013, "Missing Permissions")
		},
	}
}

func discordError(w http.ResponseWriter, status, code int, message string) {
	w.WriteHeader(status)
	reply(w, object{"message": message, "code": code})
}

func (s *Server) discordRoom(w http.ResponseWriter, req *http.Request) {
	id := req.PathValue("room")
	said := s.messages()
	i := slices.IndexFunc(said, func(m Message) bool { return discordPlace(m).Room == id })
	parent, isOpened := s.threads.Load(id)
	switch {
	case isOpened:
		reply(w, object{"type": 11, "guild_id": Guild, "parent_id": parent})
	case i < 0:
		discordError(w, http.StatusNotFound, 10003, "Unknown Channel")
	case said[i].Thread != "":
		reply(w, object{"type": 11, "guild_id": Guild, "parent_id": said[i].Room})
	case said[i].Room != "":
		reply(w, object{"type": 0, "guild_id": Guild, "parent_id": nil})
	default:
		reply(w, object{"type": 1})
	}
}

func (s *Server) discordPost(w http.ResponseWriter, req *http.Request) {
	var in struct {
		Content, Nonce string
		Enforce        bool                     `json:"enforce_nonce"`
		Mentions       struct{ Parse []string } `json:"allowed_mentions"`
	}
	post := Post{Place: Place{Room: req.PathValue("room")}}
	if strings.HasPrefix(req.Header.Get("Content-Type"), "multipart/form-data") {
		post.File = s.formFile(req, "files[0]")
		assert.NoError(s.t, json.Unmarshal([]byte(req.FormValue("payload_json")), &in))
	} else {
		s.decode(req, &in)
	}
	assert.Equal(s.t, []string{}, in.Mentions.Parse, "a message may ping")
	assert.True(s.t, in.Enforce && len(in.Nonce) <= 25)
	post.Text = in.Content
	s.post(w, post, in.Nonce, object{"id": s.ThreadUnder(post)})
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
		case greeting.Op == 6 && greeting.D.Session == s.invalidated:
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
	if first == nil {
		_ = conn.Close(4003, "Not authenticated.")
		return
	}
	if send(first) != nil {
		return
	}
	if first["op"] == 0 {
		go s.stream(ctx, from, func(at int, m Message) error {
			event := s.discordMessage(m)
			if m.Room != "" {
				event["guild_id"] = Guild
				event["member"] = object{"roles": []string{SharedRole}}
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
		"author":     object{"id": m.From, "username": "Person " + m.From, "global_name": nil, "bot": m.isBots()},
	}
	if m.Mention {
		out["content"] = "<@" + botID + "> " + m.Text
		out["mentions"] = []object{{"id": botID, "username": "brood"}}
	}
	if m.Link != "" {
		before, word := lastWord(fmt.Sprint(out["content"]))
		out["content"] = fmt.Sprintf("%s[%s](%s)", before, word, m.Link)
	}
	if name, mediaType, size := m.file(); size > 0 {
		out["attachments"] = []object{{"url": s.fileURL(m), "filename": name, "content_type": mediaType, "size": size}}
	}
	if m.Quote != nil {
		out["type"] = 19
		out["referenced_message"] = s.discordMessage(m.inner())
	}
	if m.Forward != nil {
		snapshot := s.discordMessage(m.inner())
		delete(snapshot, "author")
		out["message_reference"] = object{"type": 1}
		out["message_snapshots"] = []object{{"message": snapshot}}
	}
	return overlaid(out, m)
}
