package platform

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/stretchr/testify/assert"
)

func slackPlace(m Message) Place { return Place{cmp.Or(m.Room, "D"+m.From), m.Thread} }

func (s *Server) slack() dialect {
	auth := "Bearer xoxb-" + s.token
	s.handle("POST /auth.test", auth, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, object{"ok": true, "user_id": botID, "user": "brood"})
	})
	s.handle("POST /apps.connections.open", "Bearer xapp-"+s.token, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, object{"ok": true, "url": s.socketURL()})
	})
	s.handle("/socket", "", s.slackSocket)
	s.handle("GET /files/{id}", auth, s.serveImage)
	s.handle("POST /assistant.threads.setStatus", auth, func(w http.ResponseWriter, req *http.Request) {
		var in map[string]string
		s.decode(req, &in)
		s.change(func() { s.typing[Place{in["channel_id"], in["thread_ts"]}] = true })
		reply(w, object{"ok": true})
	})
	s.handle("POST /chat.postMessage", auth, func(w http.ResponseWriter, req *http.Request) {
		var in struct {
			Channel, Text string
			Thread        string `json:"thread_ts"`
			LinkNames     bool   `json:"link_names"`
		}
		s.decode(req, &in)
		assert.False(s.t, in.LinkNames)
		assert.NotRegexp(s.t, `<[!@]`, in.Text, "a message pings")
		s.post(w, Post{Place: Place{in.Channel, in.Thread}, Text: in.Text}, "", object{"ok": true})
	})
	return dialect{
		keys: fmt.Sprintf(`botToken: "xoxb-%s", appToken: "xapp-%[1]s"`, s.token), limit: 4000, place: slackPlace,
		fail: func(w http.ResponseWriter, limited bool) {
			code := "not_in_channel"
			if limited {
				code = "ratelimited"
				w.Header().Set("Retry-After", fmt.Sprint(limitSeconds))
				w.WriteHeader(http.StatusTooManyRequests)
			}
			reply(w, object{"ok": false, "error": code})
		},
	}
}

// slackSocket sends each new connection what has not been acknowledged. A mention is two events.
func (s *Server) slackSocket(w http.ResponseWriter, req *http.Request) {
	conn, err := websocket.Accept(w, req, nil)
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	ctx := req.Context()
	err = wsjson.Write(ctx, conn, object{"type": "hello"})
	go s.stream(ctx, 0, func(at int, m Message) error {
		if m.Slash {
			return wsjson.Write(ctx, conn, object{"type": "slash_commands", "envelope_id": fmt.Sprint(at),
				"payload": object{
					"command":    "/brood",
					"text":       m.Text,
					"user_id":    m.From,
					"channel_id": slackPlace(m).Room,
					"trigger_id": fmt.Sprint(m.id),
				}})
		}
		event := object{
			"user":      m.From,
			"channel":   slackPlace(m).Room,
			"ts":        fmt.Sprint(m.id, ".000100"),
			"text":      m.Text,
			"thread_ts": m.Thread,
		}
		send := func(kind, id string) error {
			event["type"] = kind
			return wsjson.Write(ctx, conn, object{
				"type": "events_api", "envelope_id": id, "payload": object{"team_id": "T1", "event": event},
			})
		}
		if m.Bot {
			event["bot_id"] = "B1"
		}
		if m.Image != nil {
			event["subtype"] = "file_share"
			event["files"] = []object{{"mimetype": "image/png", "url_private": fmt.Sprint(s.http.URL, "/files/", m.id)}}
		}
		if m.Mention {
			event["text"] = "<@" + botID + "> " + m.Text
			if err := send("app_mention", "-1"); err != nil {
				return err
			}
		}
		return send("message", fmt.Sprint(at))
	})
	for err == nil {
		var ack struct {
			At int `json:"envelope_id,string"`
		}
		if err = wsjson.Read(ctx, conn, &ack); err == nil {
			s.change(func() { s.acked[ack.At] = true })
		}
	}
}
