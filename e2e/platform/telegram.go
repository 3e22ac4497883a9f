package platform

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/stretchr/testify/assert"
)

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
			for at := range poll.Offset - 1 {
				s.acked[at] = true
			}
		})
		ctx, cancel := context.WithTimeout(req.Context(), time.Duration(poll.Timeout)*time.Second)
		defer cancel()
		updates := []object{}
		s.await(ctx, func() bool {
			for at, m := range s.said {
				if !s.acked[at] {
					updates = append(updates, object{"update_id": at + 1, "message": telegramMessage(m)})
				}
			}
			return len(updates) > 0
		})
		reply(w, result(updates))
	})
	s.handle(api+"getFile", "", func(w http.ResponseWriter, req *http.Request) {
		reply(w, result(object{"file_path": "photos/" + req.FormValue("file_id")}))
	})
	s.handle("/file"+api+"photos/{id}", "", s.serveImage)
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
		"message_id": m.id, "chat": object{"id": json.Number(m.From), "type": "private"},
		"from": object{"id": json.Number(m.From), "is_bot": m.Bot, "first_name": "Person " + m.From},
	}
	if m.Room != "" {
		out["chat"] = object{"id": json.Number(m.Room), "type": "supergroup"}
	}
	if m.Thread != "" {
		out["message_thread_id"] = json.Number(m.Thread)
		out["is_topic_message"] = true
	}
	if m.Mention {
		m.Text = "@brood_bot " + m.Text
	}
	if m.Image == nil {
		out["text"] = m.Text
	} else {
		out["caption"] = m.Text
		out["photo"] = []object{
			{"file_id": "thumbnail", "file_size": 1}, {"file_id": fmt.Sprint(m.id), "file_size": len(m.Image)},
		}
	}
	return overlaid(out, m)
}
