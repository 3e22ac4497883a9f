package platform

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
)

// VerifyToken is what WhatsApp's check of a webhook must bring.
const VerifyToken = "words-of-the-check"

const numberID = "4000"

func (s *Server) whatsapp() dialect {
	auth := "Bearer " + s.token
	s.handle("GET /{id}", auth, func(w http.ResponseWriter, req *http.Request) {
		reply(w, object{"url": s.http.URL + "/files/" + req.PathValue("id")})
	})
	s.handle("GET /files/{id}", auth, s.serveFile)
	var uploads sync.Map // from an id to the content
	s.handle("POST /"+numberID+"/media", auth, func(w http.ResponseWriter, req *http.Request) {
		assert.Equal(s.t, "whatsapp", req.FormValue("messaging_product"))
		assert.Contains(s.t, []string{"text/plain", "application/pdf", "image/png"}, req.FormValue("type"))
		file := s.formFile(req, "file")
		id := rand.Text()
		uploads.Store(id, file)
		reply(w, object{"id": id})
	})
	s.handle("POST /"+numberID+"/messages", auth, func(w http.ResponseWriter, req *http.Request) {
		var in struct {
			Product         string `json:"messaging_product"`
			To, Recipient   string
			Key             string `json:"biz_opaque_callback_data"`
			Text            struct{ Body string }
			Image, Document struct{ ID, Filename string }
			Message         string    `json:"message_id"`
			Typing          *struct{} `json:"typing_indicator"`
		}
		s.decode(req, &in)
		assert.Equal(s.t, "whatsapp", in.Product)
		assert.NotContains(s.t, in.To, ".", "only a phone number goes in to")
		if in.Typing == nil {
			post := Post{Place: Place{Room: strings.TrimPrefix(in.To, "+") + in.Recipient}, Text: in.Text.Body}
			if file, isUploaded := uploads.Load(in.Image.ID + in.Document.ID); isUploaded {
				post.File = file.(File)
			}
			if in.Document.ID != "" {
				post.File.Name = in.Document.Filename
			}
			s.change(func() { s.lastKey = in.Key })
			s.post(w, post, "", object{"messages": []object{{"id": "wamid.out"}}})
			return
		}
		s.change(func() {
			for _, m := range s.said {
				s.typing[s.place(m)] = s.typing[s.place(m)] || in.Message == fmt.Sprint("wamid.", m.id)
			}
		})
		reply(w, object{"success": true})
	})
	ctx := s.t.Context()
	go s.stream(ctx, 0, func(_ int, m Message) error {
		s.notifyUntilTaken(ctx, whatsappMessage(m))
		return ctx.Err()
	})
	return dialect{
		keys: fmt.Sprintf(`accessToken: %q, phoneNumberId: %s, appSecret: "secret-%[1]s", verifyToken: %[3]q`,
			s.token, numberID, VerifyToken),
		limit: 4096, place: func(m Message) Place { return Place{Room: m.From} },
		fail: func(w http.ResponseWriter, limited bool) {
			s.mu.Lock()
			defer s.mu.Unlock()
			code := 131026
			switch {
			case limited && s.limitedRoom != "":
				code = 131056
			case limited:
				code = 130429
			}
			w.WriteHeader(http.StatusBadRequest)
			reply(w, object{"error": object{"message": "not sent", "code": code}})
		},
	}
}

// whatsappMessage takes a sender with a dot for one who hides their number.
func whatsappMessage(m Message) object {
	out := object{"id": fmt.Sprint("wamid.", m.id), "from": m.From}
	contact := object{"wa_id": m.From, "profile": object{"name": "Person " + m.From}}
	if strings.Contains(m.From, ".") {
		out = object{"id": out["id"], "from_user_id": m.From}
		contact = object{"user_id": m.From, "profile": contact["profile"]}
	}
	if m.Quote != nil {
		out["context"] = object{"id": "wamid.quoted", "from": m.Quote.From}
	}
	if m.Forward != nil {
		out["context"] = object{"forwarded": true}
		m.Text = m.Forward.Text
	}
	switch {
	case m.Image != nil:
		out["type"] = "image"
		out["image"] = object{"id": fmt.Sprint(m.id), "caption": m.Text}
	case m.Document.Name != "":
		out["type"] = "document"
		out["document"] = object{"id": fmt.Sprint(m.id), "caption": m.Text, "filename": m.Document.Name}
	case m.Text != "":
		out["type"] = "text"
		out["text"] = object{"body": m.Text}
	}
	return object{"messages": []object{overlaid(out, m)}, "contacts": []object{contact}}
}

// ReportFailure has WhatsApp say that the bot's last message failed at some time. It returns once that is taken.
func (s *Server) ReportFailure(ctx context.Context, at time.Time) {
	s.mu.Lock()
	key := s.lastKey
	s.mu.Unlock()
	s.notifyUntilTaken(ctx, object{"statuses": []object{{
		"id": "wamid.out", "status": "failed", "timestamp": fmt.Sprint(at.Unix()), "biz_opaque_callback_data": key,
		"errors": []object{{"code": 131047, "title": "Re-engagement message"}},
	}}})
}

func (s *Server) notifyUntilTaken(ctx context.Context, value object) {
	for !s.notify(ctx, value) && ctx.Err() == nil {
		time.Sleep(50 * time.Millisecond)
	}
}

// notify makes one call of the webhook, and reports whether it was taken.
func (s *Server) notify(ctx context.Context, value object) bool {
	var url string
	if !s.await(ctx, func() bool {
		url = s.webhook
		return url != "" && s.up.Err() == nil
	}) {
		return false
	}
	value["metadata"] = object{"phone_number_id": numberID}
	body, _ := json.Marshal(object{
		"object": "whatsapp_business_account",
		"entry":  []object{{"changes": []object{{"field": "messages", "value": value}}}},
	})
	mac := hmac.New(sha256.New, []byte("secret-"+s.token))
	mac.Write(body)
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	req.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}
