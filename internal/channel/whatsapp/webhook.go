package whatsapp

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/config"
)

type media struct{ ID, Caption string }

type message struct {
	ID, From               string
	Text                   textBody
	Image                  *media
	Document, Audio, Video *media
}

type change struct {
	Metadata struct {
		Number string `json:"phone_number_id"`
	}
	Contacts []struct {
		ID      string `json:"wa_id"`
		Profile struct{ Name string }
	}
	Messages []message
}

type notification struct {
	Entry []struct{ Changes []struct{ Value change } }
}

// Serve answers 200 only once every message is stored. Meta repeats any other call for days.
func (n *Number) Serve(w http.ResponseWriter, req *http.Request, accounts []*config.Account, inbox channel.Inbox) {
	if req.Method == http.MethodGet {
		n.answerChallenge(w, req.URL.Query())
		return
	}
	body, err := io.ReadAll(req.Body)
	if err != nil || !n.isSigned(body, req.Header.Get("X-Hub-Signature-256")) {
		http.Error(w, "the signature does not match appSecret", http.StatusUnauthorized)
		return
	}
	var call notification
	err = json.Unmarshal(body, &call)
	if err != nil {
		http.Error(w, "the body is not a WhatsApp notification", http.StatusBadRequest)
		return
	}
	var messages []*channel.Message
	for _, entry := range call.Entry {
		for _, c := range entry.Changes {
			messages = append(messages, n.messagesIn(c.Value, accounts)...)
		}
	}
	for _, m := range messages {
		err := inbox.Accept(req.Context(), m)
		if err != nil {
			http.Error(w, "the message could not be stored", http.StatusServiceUnavailable)
			return
		}
	}
}

func (n *Number) isSigned(body []byte, signature string) bool {
	mac := hmac.New(sha256.New, []byte(n.api.AppSecret))
	mac.Write(body)
	return hmac.Equal([]byte(signature), []byte("sha256="+hex.EncodeToString(mac.Sum(nil))))
}

// answerChallenge is for the call by which Meta checks a webhook when it is set up.
func (n *Number) answerChallenge(w http.ResponseWriter, query url.Values) {
	tokenMatches := hmac.Equal([]byte(query.Get("hub.verify_token")), []byte(n.api.VerifyToken))
	if query.Get("hub.mode") != "subscribe" || !tokenMatches {
		http.Error(w, "hub.verify_token does not match verifyToken", http.StatusForbidden)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, query.Get("hub.challenge")) // the caller may be gone
}

// messagesIn finds the account by its number, since an app has one webhook for all that share its secret.
func (n *Number) messagesIn(c change, accounts []*config.Account) []*channel.Message {
	i := slices.IndexFunc(accounts, func(account *config.Account) bool {
		return account.AppSecret == n.api.AppSecret && account.PhoneNumberID == c.Metadata.Number
	})
	if i < 0 {
		return nil
	}
	recipient := New(accounts[i].Connection)
	names := map[string]string{}
	for _, contact := range c.Contacts {
		names[contact.ID] = contact.Profile.Name
	}
	var messages []*channel.Message
	for _, in := range c.Messages {
		messages = append(messages, recipient.convert(in, names[in.From]))
	}
	return messages
}

func (n *Number) convert(in message, senderName string) *channel.Message {
	from := strings.TrimPrefix(in.From, "+")
	m := &channel.Message{
		ID:         in.ID,
		Origin:     channel.Origin(n.api.Connection, config.PeerDirect, "+"+from),
		ReplyTo:    n.api.Chat(from, ""),
		SenderID:   from,
		SenderName: senderName,
		Content:    channel.Content{Text: in.Text.Body},
	}
	other := cmp.Or(in.Document, in.Audio, in.Video)
	switch {
	case in.Image != nil:
		m.Text = in.Image.Caption
		m.Images = []channel.Fetch{n.fetch(in.Image.ID)}
	case other != nil:
		m.Text = other.Caption
		m.Unreadable = append(m.Unreadable, "a file")
	}
	return m
}

func (n *Number) fetch(mediaID string) channel.Fetch {
	return func(ctx context.Context) ([]byte, error) {
		var found struct{ URL string }
		err := n.api.Call(ctx, "/"+url.PathEscape(mediaID), nil, &found)
		if err != nil {
			return nil, err
		}
		return n.api.Download(ctx, found.URL)
	}
}
