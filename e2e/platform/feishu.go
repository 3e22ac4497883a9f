package platform

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
)

const (
	feishuAppID   = "cli_1"
	feishuMaxBody = 30_000
	// threadPrefix turns the id of a thread's first message into that of the thread.
	threadPrefix = "omt_"
)

// feishuPlace names a direct chat by its person.
func feishuPlace(m Message) Place { return Place{cmp.Or(m.Room, m.From), m.Thread} }

// TokensIssued counts how often Feishu has been asked for a token.
func (s *Server) TokensIssued() (count int) {
	s.change(func() { count = s.tokensIssued })
	return count
}

// AwaitNoTyping returns once the bot's reaction in a place on Feishu is gone.
func (s *Server) AwaitNoTyping(ctx context.Context, at Place) {
	s.t.Helper()
	if !s.await(ctx, func() bool { return !s.typing[at] }) {
		s.t.Fatalf("typing still shows in %v", at)
	}
}

func feishuOK(data object) object { return object{"code": 0, "msg": "success", "data": data} }

func feishuError(w http.ResponseWriter, status, code int, message string) {
	w.WriteHeader(status)
	reply(w, object{"code": code, "msg": message})
}

func (s *Server) feishu() dialect {
	const messages = "/open-apis/im/v1/messages"
	s.feishuCredentials()
	s.handle("/socket", "", s.feishuSocket)
	s.asTenant("GET /open-apis/bot/v3/info", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, object{"code": 0, "bot": object{"open_id": botID, "app_name": "brood"}})
	})
	s.asTenant("GET /open-apis/contact/v3/users/{id}", func(w http.ResponseWriter, req *http.Request) {
		reply(w, feishuOK(object{"user": object{"name": "Person " + req.PathValue("id")}}))
	})
	s.asTenant("POST "+messages, s.feishuPost)
	s.asTenant("POST "+messages+"/{id}/reply", s.feishuPost)
	s.asTenant("GET "+messages, s.feishuList)
	s.asTenant("GET "+messages+"/{id}", s.feishuGet)
	s.asTenant("GET "+messages+"/{id}/resources/{key}", func(w http.ResponseWriter, req *http.Request) {
		assert.Equal(s.t, req.FormValue("type")+"_"+req.PathValue("id"), req.PathValue("key"))
		s.serveFile(w, req)
	})
	s.asTenant("POST "+messages+"/{id}/reactions", s.feishuReaction)
	s.asTenant("DELETE "+messages+"/{id}/reactions/r1", s.feishuReaction)
	for _, kind := range []string{"image", "file"} {
		s.asTenant("POST /open-apis/im/v1/"+kind+"s", func(w http.ResponseWriter, req *http.Request) {
			file := s.formFile(req, kind)
			assert.NotEmpty(s.t, req.FormValue(kind+"_type"))
			s.uploads.Store(kind+"_"+file.Name, file)
			reply(w, feishuOK(object{kind + "_key": kind + "_" + file.Name}))
		})
	}
	return dialect{
		keys: fmt.Sprintf("appId: %q, appSecret: %q", feishuAppID, s.token), limit: 4000, place: feishuPlace,
		fail: s.feishuFail,
	}
}

func (s *Server) feishuFail(w http.ResponseWriter, limited bool) {
	if !limited {
		feishuError(w, http.StatusBadRequest, 230002, "Bot/User can NOT be out of the chat.")
		return
	}
	w.Header().Set("X-Ogw-Ratelimit-Reset", fmt.Sprint(limitSeconds))
	if s.limitsAll() {
		feishuError(w, http.StatusTooManyRequests, 99991400, "request trigger frequency limit")
		return
	}
	feishuError(w, http.StatusBadRequest, 230020, "This operation triggers the frequency limit.")
}

func (s *Server) tenantToken() (token string) {
	s.change(func() { token = fmt.Sprint("t-", s.token, "-", s.session) })
	return token
}

func (s *Server) feishuCredentials() {
	const tokens = "POST /open-apis/auth/v3/tenant_access_token/internal"
	s.handle(tokens, "", func(w http.ResponseWriter, req *http.Request) {
		var in map[string]string
		s.decode(req, &in)
		assert.Equal(s.t, map[string]string{"app_id": feishuAppID, "app_secret": s.token}, in)
		s.change(func() { s.tokensIssued++ })
		reply(w, object{"code": 0, "tenant_access_token": s.tenantToken(), "expire": 7200})
	})
	s.handle("POST /callback/ws/endpoint", "", func(w http.ResponseWriter, req *http.Request) {
		var in map[string]string
		s.decode(req, &in)
		assert.Equal(s.t, map[string]string{"AppID": feishuAppID, "AppSecret": s.token}, in)
		reply(w, feishuOK(object{
			"URL":          fmt.Sprint(s.socketURL(), "?device_id=1&service_id=", feishuService, "&ticket=", s.token),
			"ClientConfig": object{"PingInterval": 90},
		}))
	})
}

// asTenant serves a route that needs the present token.
func (s *Server) asTenant(pattern string, handler http.HandlerFunc) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization") != "Bearer "+s.tenantToken() {
			feishuError(w, http.StatusBadRequest, 99991663, "Invalid access token for authorization.")
			return
		}
		handler(w, req)
	})
}

func (s *Server) feishuReaction(w http.ResponseWriter, req *http.Request) {
	m, _ := s.find(req.PathValue("id"))
	s.change(func() { s.typing[feishuPlace(m)] = req.Method == http.MethodPost })
	reply(w, feishuOK(object{"reaction_id": "r1"}))
}

// feishuRoomOf returns the room of a thread.
func (s *Server) feishuRoomOf(thread string) string {
	for _, m := range s.everything() {
		if m.Thread == thread || s.idOf(m) == thread {
			return feishuPlace(m).Room
		}
	}
	return ""
}

func (s *Server) feishuPost(w http.ResponseWriter, req *http.Request) {
	var in struct {
		Receiver      string `json:"receive_id"`
		Kind          string `json:"msg_type"`
		InThread      bool   `json:"reply_in_thread"`
		Content, UUID string
	}
	assert.LessOrEqual(s.t, req.ContentLength, int64(feishuMaxBody))
	s.decode(req, &in)
	assert.True(s.t, in.UUID != "" && len(in.UUID) <= 50)
	post := s.feishuShown(in.Kind, in.Content)
	post.Place = Place{Room: in.Receiver}
	if thread := req.PathValue("id"); thread != "" {
		assert.True(s.t, in.InThread)
		post.Place = Place{s.feishuRoomOf(thread), thread}
	} else {
		isGroup := slices.ContainsFunc(s.messages(), func(m Message) bool { return m.Room == in.Receiver })
		assert.Equal(s.t, map[bool]string{true: "chat_id", false: "open_id"}[isGroup], req.FormValue("receive_id_type"))
	}
	s.post(w, post, in.UUID, feishuOK(object{"message_id": s.ThreadUnder(post)}))
}

// feishuShown reads a message's content. As CommonMark does, it joins lines that have no hard break between them.
func (s *Server) feishuShown(kind, content string) Post {
	if kind != "post" {
		var keys map[string]string
		assert.NoError(s.t, json.Unmarshal([]byte(content), &keys))
		uploaded, _ := s.uploads.Load(keys[kind+"_key"])
		file, _ := uploaded.(File)
		return Post{File: file}
	}
	var byLanguage map[string]struct {
		Content [1][1]struct{ Tag, Text string }
	}
	assert.NoError(s.t, json.Unmarshal([]byte(content), &byLanguage))
	element := byLanguage["zh_cn"].Content[0][0]
	assert.Equal(s.t, "md", element.Tag)
	assert.NotRegexp(s.t, `(?i)<at\b`, element.Text, "a message pings")
	stretches := strings.Split(element.Text, "```")
	for i := 0; i < len(stretches); i += 2 {
		stretches[i] = strings.NewReplacer("  \n", "\n", "\n\n", "\n\n", "\n", " ").Replace(stretches[i])
	}
	return Post{Text: strings.Join(stretches, "```")}
}

func (s *Server) feishuGet(w http.ResponseWriter, req *http.Request) {
	m, found := s.find(req.PathValue("id"))
	items := []object{s.feishuItem(m)}
	if !found {
		items[0] = object{"message_id": req.PathValue("id"), "deleted": true}
	}
	if m.Forward != nil {
		part := s.feishuItem(m.inner())
		part["upper_message_id"] = s.idOf(m)
		items = append(items, part)
	}
	reply(w, feishuOK(object{"items": items}))
}

// feishuList lists a chat without its threads' replies, or one thread.
func (s *Server) feishuList(w http.ResponseWriter, req *http.Request) {
	assert.Equal(s.t, "ByCreateTimeDesc", req.FormValue("sort_type"))
	var items []object
	for _, m := range slices.Backward(s.everything()) {
		item := s.feishuItem(m)
		container := cmp.Or(item["thread_id"], item["chat_id"])
		isThread := req.FormValue("container_id_type") == "thread"
		if container == req.FormValue("container_id") && isThread == (m.Thread != "") {
			items = append(items, item)
		}
	}
	page, next := pageOf(items, req.FormValue("page_token"))
	reply(w, feishuOK(object{"items": page, "has_more": next != "", "page_token": next}))
}

// feishuMessage is what an event and a list have alike, with the event's names for the type and the content.
func (s *Server) feishuMessage(m Message) object {
	kind, content := s.feishuContent(m)
	encoded, _ := json.Marshal(content)
	out := object{
		"message_id":   s.idOf(m),
		"chat_id":      cmp.Or(m.Room, "oc_with_"+m.From),
		"create_time":  fmt.Sprint(m.at.UnixMilli()),
		"message_type": kind,
		"content":      string(encoded),
	}
	if m.Quote != nil {
		out["root_id"] = s.idOf(m.inner())
		out["parent_id"] = s.idOf(m.inner())
	}
	if m.Thread != "" {
		out["root_id"] = m.Thread
		out["parent_id"] = m.Thread
		out["thread_id"] = threadPrefix + m.Thread
	}
	return overlaid(out, m)
}

func (s *Server) feishuContent(m Message) (kind string, content object) {
	var row []object
	text := m.Text
	if m.Mention {
		row = append(row, object{"tag": "at", "user_id": "@_user_1", "user_name": "brood"})
		text = "@_user_1 " + text
	}
	switch {
	case m.Forward != nil:
		return "merge_forward", object{"content": "Merged and Forwarded Message"}
	case m.Document.Name != "":
		return "file", object{"file_key": "file_" + s.idOf(m), "file_name": m.Document.Name}
	case m.Image != nil && text == "":
		return "image", object{"image_key": "image_" + s.idOf(m)}
	case m.Image != nil:
		image := object{"tag": "img", "image_key": "image_" + s.idOf(m)}
		row = append(row, object{"tag": "text", "text": m.Text}, image)
	case m.Link != "":
		before, word := lastWord(m.Text)
		row = append(row, object{"tag": "text", "text": before}, object{"tag": "a", "text": word, "href": m.Link})
	default:
		return "text", object{"text": text}
	}
	return "post", object{"title": "", "content": [][]object{row}}
}

func (s *Server) feishuItem(m Message) object {
	out := s.feishuMessage(m)
	out["msg_type"] = out["message_type"]
	out["body"] = object{"content": out["content"]}
	delete(out, "message_type")
	delete(out, "content")
	switch {
	case m.From == botID:
		out["sender"] = object{"id": feishuAppID, "id_type": "app_id", "sender_type": "app"}
	case m.Bot:
		out["sender"] = object{"id": "cli_other", "id_type": "app_id", "sender_type": "app"}
	default:
		out["sender"] = object{"id": m.From, "id_type": "open_id", "sender_type": "user"}
	}
	if m.Mention {
		out["mentions"] = []object{{"key": "@_user_1", "id": botID, "id_type": "open_id", "name": "brood"}}
	}
	return out
}

func (s *Server) feishuEvent(at int, m Message) object {
	message := s.feishuMessage(m)
	message["chat_type"] = map[bool]string{true: "p2p", false: "group"}[m.Room == ""]
	if m.Mention {
		message["mentions"] = []object{{"key": "@_user_1", "id": object{"open_id": botID}, "name": "brood"}}
	}
	sender := object{
		"sender_id":   object{"open_id": m.From, "union_id": "on_" + m.From},
		"sender_type": map[bool]string{true: "bot", false: "user"}[m.Bot],
	}
	return object{
		"schema": "2.0",
		"header": object{"event_id": fmt.Sprint("e", at), "event_type": "im.message.receive_v1", "app_id": feishuAppID},
		"event":  object{"sender": sender, "message": message},
	}
}
