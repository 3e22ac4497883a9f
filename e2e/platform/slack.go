package platform

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/stretchr/testify/assert"
)

// shortPage is how many entries Slack and Feishu list at a time, so that a few messages take several pages.
const shortPage = 3

func slackPlace(m Message) Place { return Place{cmp.Or(m.Room, "D"+m.From), m.Thread} }

// WithholdScopes makes Slack refuse to list the bot's conversations.
func (s *Server) WithholdScopes() { s.change(func() { s.lacksScopes = true }) }

func (s *Server) slack() dialect {
	auth := "Bearer xoxb-" + s.token
	s.handle("POST /auth.test", auth, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, object{"ok": true, "user_id": botID, "user": "brood", "team_id": "T1", "bot_id": "B999"})
	})
	s.handle("POST /apps.connections.open", "Bearer xapp-"+s.token, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, object{"ok": true, "url": s.socketURL()})
	})
	s.handle("/socket", "", s.slackSocket)
	s.handle("GET /files/{id}", auth, s.serveFile)
	s.handle("GET /users.conversations", auth, s.slackRooms)
	s.handle("GET /conversations.history", auth, s.slackHistory)
	s.handle("GET /conversations.replies", auth, s.slackReplies)
	s.slackUploads(auth)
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
		post := Post{Place: Place{in.Channel, in.Thread}, Text: in.Text}
		s.post(w, post, "", object{"ok": true, "channel": in.Channel, "ts": s.ThreadUnder(post)})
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

// slackUploads uses a file's name as its id.
func (s *Server) slackUploads(auth string) {
	s.handle("POST /conversations.open", auth, func(w http.ResponseWriter, req *http.Request) {
		var in struct{ Users string }
		s.decode(req, &in)
		reply(w, object{"ok": true, "channel": object{"id": "D" + in.Users}})
	})
	s.handle("GET /files.getUploadURLExternal", auth, func(w http.ResponseWriter, req *http.Request) {
		reply(w, object{
			"ok":         true,
			"file_id":    req.FormValue("filename"),
			"upload_url": s.http.URL + "/upload?" + req.URL.RawQuery,
		})
	})
	s.handle("POST /upload", "", func(_ http.ResponseWriter, req *http.Request) {
		content, _ := io.ReadAll(req.Body)
		assert.Equal(s.t, req.FormValue("length"), fmt.Sprint(len(content)))
		s.uploads.Store(req.FormValue("filename"), File{req.FormValue("filename"), string(content)})
	})
	s.handle("POST /files.completeUploadExternal", auth, func(w http.ResponseWriter, req *http.Request) {
		var in struct {
			Files   [1]struct{ ID string }
			Channel string `json:"channel_id"`
			Thread  string `json:"thread_ts"`
		}
		s.decode(req, &in)
		assert.NotRegexp(s.t, "^U", in.Channel, "a file is shared with a conversation, not a person")
		uploaded, _ := s.uploads.LoadAndDelete(in.Files[0].ID)
		file, _ := uploaded.(File)
		s.post(w, Post{Place: Place{in.Channel, in.Thread}, File: file}, "", object{"ok": true})
	})
}

// pageOf returns the page that a cursor names, and the cursor of the next if there is one.
func pageOf(all []object, cursor string) (page []object, next string) {
	from, _ := strconv.Atoi(cursor)
	to := min(from+shortPage, len(all))
	if to < len(all) {
		next = fmt.Sprint(to)
	}
	return all[from:to], next
}

func slackList(w http.ResponseWriter, req *http.Request, field string, all []object) {
	page, next := pageOf(all, req.FormValue("cursor"))
	reply(w, object{"ok": true, field: page, "response_metadata": object{"next_cursor": next}})
}

func (s *Server) slackRooms(w http.ResponseWriter, req *http.Request) {
	var lacksScopes bool
	s.change(func() { lacksScopes = s.lacksScopes })
	if lacksScopes {
		reply(w, object{"ok": false, "error": "missing_scope", "needed": "channels:read"})
		return
	}
	var rooms []object
	for _, m := range s.written() {
		id := slackPlace(m).Room
		if !slices.ContainsFunc(rooms, func(room object) bool { return room["id"] == id }) {
			rooms = append(rooms, object{"id": id})
		}
	}
	slackList(w, req, "channels", rooms)
}

// slackListed returns the messages of the room and the times that a request names. A slash command leaves none.
func (s *Server) slackListed(req *http.Request) []Message {
	oldest, latest := req.FormValue("oldest"), cmp.Or(req.FormValue("latest"), "9")
	return slices.DeleteFunc(s.everything(), func(m Message) bool {
		isInTime := s.idOf(m) > oldest && s.idOf(m) < latest || s.idOf(m) == req.FormValue("ts")
		return m.Slash || slackPlace(m).Room != req.FormValue("channel") || !isInTime
	})
}

// slackHistory lists a room, newest first and without replies.
func (s *Server) slackHistory(w http.ResponseWriter, req *http.Request) {
	var messages []object
	latestReply := map[string]string{}
	for _, m := range slices.Backward(s.slackListed(req)) {
		if m.Thread != "" {
			latestReply[m.Thread] = cmp.Or(latestReply[m.Thread], s.idOf(m))
			continue
		}
		written := s.slackMessage(m)
		if latest, hasThread := latestReply[s.idOf(m)]; hasThread {
			written["thread_ts"] = s.idOf(m)
			written["latest_reply"] = latest
		}
		messages = append(messages, written)
	}
	slackList(w, req, "messages", messages)
}

func (s *Server) slackReplies(w http.ResponseWriter, req *http.Request) {
	var messages []object
	for _, m := range s.slackListed(req) {
		if thread := req.FormValue("ts"); m.Thread == thread || s.idOf(m) == thread {
			written := s.slackMessage(m)
			written["thread_ts"] = thread
			messages = append(messages, written)
		}
	}
	slackList(w, req, "messages", messages)
}

// slackMessage is a message as history has it, with no channel.
func (s *Server) slackMessage(m Message) object {
	text := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(m.Text)
	if m.Link != "" {
		before, word := lastWord(text)
		text = fmt.Sprintf("%s<%s|%s>", before, m.Link, word)
	}
	if m.Mention {
		text = "<@" + botID + "> " + text
	}
	out := object{"type": "message", "user": m.From, "ts": s.idOf(m), "text": text}
	if m.Thread != "" {
		first, _ := s.find(m.Thread)
		out["thread_ts"] = m.Thread
		out["parent_user_id"] = first.From
	}
	if m.isBots() {
		out["bot_id"] = "B" + m.From
	}
	if name, mediaType, size := m.file(); size > 0 {
		out["subtype"] = "file_share"
		out["files"] = []object{{"name": name, "mimetype": mediaType, "size": size, "url_private": s.fileURL(m)}}
	}
	if m.Quote != nil || m.Forward != nil { // Slack's only way to quote is to share
		shared := s.slackMessage(m.inner())
		out["attachments"] = []object{{
			"is_share": true, "is_msg_unfurl": true, "from_url": "https://team.slack.test/archives/C1/p1",
			"author_id": m.inner().From, "author_name": "Person " + m.inner().From,
			"text": shared["text"], "files": shared["files"],
		}}
	}
	return overlaid(out, m)
}

// slackEnvelopes returns what the socket carries for a message. A mention is two events.
func (s *Server) slackEnvelopes(at int, m Message) []object {
	if m.Slash {
		return []object{{"type": "slash_commands", "envelope_id": fmt.Sprint(at), "payload": object{
			"command":    "/brood",
			"text":       m.Text,
			"user_id":    m.From,
			"channel_id": slackPlace(m).Room,
			"trigger_id": fmt.Sprint(m.id),
		}}}
	}
	envelope := func(kind string, id int) object {
		event := s.slackMessage(m)
		event["type"] = kind
		event["channel"] = slackPlace(m).Room
		payload := object{"team_id": "T1", "event": event}
		return object{"type": "events_api", "envelope_id": fmt.Sprint(id), "payload": payload}
	}
	if m.Mention {
		return []object{envelope("app_mention", -1), envelope("message", at)}
	}
	return []object{envelope("message", at)}
}

// slackSocket sends each new connection what has not been acknowledged.
func (s *Server) slackSocket(w http.ResponseWriter, req *http.Request) {
	conn, err := websocket.Accept(w, req, nil)
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	ctx := req.Context()
	err = wsjson.Write(ctx, conn, object{"type": "hello"})
	go s.stream(ctx, 0, func(at int, m Message) error {
		for _, envelope := range s.slackEnvelopes(at, m) {
			if err := wsjson.Write(ctx, conn, envelope); err != nil {
				return err
			}
		}
		return nil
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
