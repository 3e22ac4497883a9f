package platform

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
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
	s.handle("GET /files/{id}", auth, s.serveImage)
	s.handle("POST /"+numberID+"/messages", auth, func(w http.ResponseWriter, req *http.Request) {
		var in struct {
			Product string `json:"messaging_product"`
			To      string
			Text    struct{ Body string }
			Message string    `json:"message_id"`
			Typing  *struct{} `json:"typing_indicator"`
		}
		s.decode(req, &in)
		assert.Equal(s.t, "whatsapp", in.Product)
		if in.Typing == nil {
			s.post(w, Post{Place: Place{Room: strings.TrimPrefix(in.To, "+")}, Text: in.Text.Body}, "", object{
				"messages": []object{{"id": "wamid.out"}},
			})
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
		for !s.notify(ctx, m) && ctx.Err() == nil {
			time.Sleep(50 * time.Millisecond)
		}
		return ctx.Err()
	})
	return dialect{
		keys: fmt.Sprintf(`accessToken: %q, phoneNumberId: %s, appSecret: "secret-%[1]s", verifyToken: %[3]q`,
			s.token, numberID, VerifyToken),
		limit: 4096, place: func(m Message) Place { return Place{Room: m.From} },
		fail: func(w http.ResponseWriter, limited bool) {
			w.WriteHeader(http.StatusBadRequest)
			reply(w, object{
				"error": object{"message": "not sent", "code": map[bool]int{true: 130429, false: 131026}[limited]},
			})
		},
	}
}

// notify makes one call of the webhook, and reports whether it was taken.
func (s *Server) notify(ctx context.Context, m Message) bool {
	var url string
	if !s.await(ctx, func() bool {
		url = s.webhook
		return url != "" && s.up.Err() == nil
	}) {
		return false
	}
	message := object{"id": fmt.Sprint("wamid.", m.id), "from": m.From, "type": "text", "text": object{"body": m.Text}}
	if m.Image != nil {
		message = object{
			"id":    message["id"],
			"from":  m.From,
			"type":  "image",
			"image": object{"id": fmt.Sprint(m.id), "caption": m.Text},
		}
	}
	body, _ := json.Marshal(object{"object": "whatsapp_business_account",
		"entry": []object{{"changes": []object{{"field": "messages", "value": object{
			"metadata": object{"phone_number_id": numberID}, "messages": []object{overlaid(message, m)},
			"contacts": []object{{"wa_id": m.From, "profile": object{"name": "Person " + m.From}}},
		}}}}}})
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
