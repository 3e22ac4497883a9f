package platform

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
)

// Forum is the group on Telegram that has topics, and NewTopic the id of one that the bot makes there.
const (
	Forum    = "-1001"
	NewTopic = "55"
)

// SayAndStall is Say on Telegram. It returns once the bot has had the message and
// has polled again. From then on no poll is answered, until Resume.
func (s *Server) SayAndStall(ctx context.Context, m Message) {
	s.t.Helper()
	s.change(func() { s.stalledAfter = firstID + len(s.said) })
	s.Say(m)
	if !s.await(ctx, func() bool { return s.stalledAfter == 0 }) {
		s.t.Fatal("the bot did not poll again")
	}
}

// Resume ends a stall.
func (s *Server) Resume() { s.change(func() { s.isStalled = false }) }

func (s *Server) telegram() dialect {
	api := "/bot" + s.token + "/"
	result := func(value any) object { return object{"ok": true, "result": value} }
	s.handle(api+"getMe", "", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, result(object{"id": json.Number(botID), "is_bot": true, "username": "brood_bot"}))
	})
	s.handle(api+"getUpdates", "", func(w http.ResponseWriter, req *http.Request) {
		var poll struct{ Offset, Timeout int }
		s.decode(req, &poll)
		s.change(func() {
			if s.isStalled {
				s.stalledAfter = 0
			}
			for at := range poll.Offset - 1 {
				s.acked[at] = true
			}
		})
		ctx, cancel := context.WithTimeout(req.Context(), time.Duration(poll.Timeout)*time.Second)
		defer cancel()
		updates := []object{}
		var stalls bool
		s.await(ctx, func() bool {
			for at, m := range s.said {
				if !s.acked[at] && !s.isStalled && req.Context().Err() == nil {
					updates = append(updates, object{"update_id": at + 1, "message": telegramMessage(m)})
					stalls = stalls || m.id == s.stalledAfter
				}
			}
			return len(updates) > 0
		})
		if stalls {
			s.change(func() { s.isStalled = true })
		}
		reply(w, result(updates))
	})
	s.handle(api+"getFile", "", func(w http.ResponseWriter, req *http.Request) {
		reply(w, result(object{"file_path": "photos/" + req.FormValue("file_id")}))
	})
	s.handle("/file"+api+"photos/{id}", "", s.serveFile)
	for method, field := range map[string]string{"sendPhoto": "photo", "sendDocument": "document"} {
		s.handle(api+method, "", func(w http.ResponseWriter, req *http.Request) {
			at := Place{req.FormValue("chat_id"), req.FormValue("message_thread_id")}
			s.post(w, Post{Place: at, File: s.formFile(req, field)}, "", result(object{"message_id": 1}))
		})
	}
	s.handle(api+"createForumTopic", "", func(w http.ResponseWriter, req *http.Request) {
		var in struct {
			Chat string `json:"chat_id"`
			Name string
		}
		s.decode(req, &in)
		assert.NotEmpty(s.t, in.Name)
		if in.Chat != Forum {
			w.WriteHeader(http.StatusBadRequest)
			reply(w, object{"ok": false, "description": "Bad Request: the chat is not a forum"})
			return
		}
		reply(w, result(object{"message_thread_id": json.Number(NewTopic), "name": in.Name}))
	})
	s.handle(api+"{method}", "", func(w http.ResponseWriter, req *http.Request) {
		var in struct {
			Chat         string      `json:"chat_id"`
			Thread       json.Number `json:"message_thread_id"`
			Mode         string      `json:"parse_mode"`
			Text, Action string
		}
		s.decode(req, &in)
		at := Place{in.Chat, in.Thread.String()}
		if req.PathValue("method") == "sendChatAction" {
			s.change(func() { s.typing[at] = in.Action == "typing" })
			reply(w, result(true))
			return
		}
		assert.Equal(s.t, "sendMessage HTML", req.PathValue("method")+" "+in.Mode)
		s.post(w, Post{Place: at, Text: in.Text}, "", result(object{"message_id": 1}))
	})
	return dialect{
		keys: fmt.Sprintf("botToken: %q", s.token), limit: 4096,
		place: func(m Message) Place { return Place{cmp.Or(m.Room, m.From), m.Thread} },
		fail: func(w http.ResponseWriter, limited bool) {
			if limited {
				w.WriteHeader(http.StatusTooManyRequests)
				reply(w, object{
					"ok": false, "description": "Too Many Requests", "parameters": object{"retry_after": limitSeconds},
				})
				return
			}
			w.WriteHeader(http.StatusForbidden)
			reply(w, object{"ok": false, "description": "Forbidden: bot was blocked by the user"})
		},
	}
}

func telegramMessage(m Message) object {
	out := object{
		"message_id": m.id, "date": 1_800_000_000, "chat": object{"id": json.Number(m.From), "type": "private"},
		"from": object{"id": json.Number(m.From), "is_bot": m.Bot, "first_name": "Person " + m.From},
	}
	if m.Room != "" {
		out["chat"] = object{"id": json.Number(m.Room), "type": "supergroup"}
	}
	if m.Thread != "" {
		out["message_thread_id"] = json.Number(m.Thread)
		out["is_topic_message"] = true
	}
	if m.Quote != nil {
		out["reply_to_message"] = telegramMessage(*m.Quote)
	}
	if m.Forward != nil {
		out["forward_origin"] = object{"type": "user", "sender_user": telegramMessage(*m.Forward)["from"]}
		m.Text = m.Forward.Text
	}
	if m.Mention {
		m.Text = "@brood_bot " + m.Text
	}
	switch {
	case m.Image != nil:
		out["caption"] = m.Text
		out["photo"] = []object{
			{"file_id": "thumbnail", "file_size": 1}, {"file_id": fmt.Sprint(m.id), "file_size": len(m.Image)},
		}
	case m.Document.Name != "":
		out["caption"] = m.Text
		out["document"] = object{"file_id": fmt.Sprint(m.id), "file_name": m.Document.Name}
	case m.Text != "":
		out["text"] = m.Text
	}
	if m.Link != "" {
		length := func(text string) int { return len(utf16.Encode([]rune(text))) }
		offset := length(m.Text[:strings.LastIndex(m.Text, " ")+1])
		out["entities"] = []object{
			{"type": "text_link", "offset": offset, "length": length(m.Text) - offset, "url": m.Link},
		}
	}
	return overlaid(out, m)
}
