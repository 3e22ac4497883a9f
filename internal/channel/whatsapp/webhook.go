package whatsapp

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/config"
)

type status struct {
	Status    string
	Timestamp json.Number
	Key       string `json:"biz_opaque_callback_data"`
	Errors    []struct {
		Code  int
		Title string
		Data  struct{ Details string } `json:"error_data"`
	}
}

type change struct {
	Metadata struct {
		Number string `json:"phone_number_id"`
	}
	Contacts []struct {
		ID      string `json:"wa_id"`
		UserID  string `json:"user_id"`
		Profile struct{ Name, Username string }
	}
	Messages []message
	Statuses []status
}

type notification struct {
	Entry []struct{ Changes []struct{ Value change } }
}

// Serve answers 200 only once every message and failure is stored. Meta repeats any other call for days.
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
	// A field whose form has changed is skipped, and the rest still counts.
	if _, isPartlyRead := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !isPartlyRead {
		http.Error(w, "the body is not a WhatsApp notification", http.StatusBadRequest)
		return
	}
	var messages []*channel.Message
	var failures []channel.Failure
	for _, entry := range call.Entry {
		for _, c := range entry.Changes {
			if recipient := n.recipientOf(c.Value, accounts); recipient != nil {
				messages = append(messages, recipient.messagesIn(c.Value)...)
				failures = append(failures, recipient.failuresIn(c.Value)...)
			}
		}
	}
	err = passOn(req.Context(), inbox, messages, failures)
	if err != nil {
		http.Error(w, "the notification could not be stored", http.StatusServiceUnavailable)
	}
}

// passOn takes the messages first, since a failure may have to wait for a later call.
func passOn(ctx context.Context, inbox channel.Inbox, messages []*channel.Message, failures []channel.Failure) error {
	for _, m := range messages {
		err := inbox.Accept(ctx, m)
		if err != nil {
			return err
		}
	}
	for _, failure := range failures {
		err := inbox.Fail(ctx, failure)
		if err != nil {
			return err
		}
	}
	return nil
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

// recipientOf finds the account by its number, or nil, since an app has one webhook for all that share its secret.
func (n *Number) recipientOf(c change, accounts []*config.Account) *Number {
	i := slices.IndexFunc(accounts, func(account *config.Account) bool {
		return account.AppSecret == n.api.AppSecret && account.PhoneNumberID == c.Metadata.Number
	})
	if i < 0 {
		return nil
	}
	return New(accounts[i].Connection)
}

func (n *Number) messagesIn(c change) (messages []*channel.Message) {
	names := map[string]string{}
	for _, contact := range c.Contacts {
		name := cmp.Or(contact.Profile.Name, contact.Profile.Username)
		names[contact.ID] = name
		names[contact.UserID] = name
	}
	for _, in := range c.Messages {
		if !in.saysNothing() {
			messages = append(messages, n.convert(in, names[in.sender()]))
		}
	}
	return messages
}

func (n *Number) failuresIn(c change) (failures []channel.Failure) {
	for _, s := range c.Statuses {
		if s.Status != "failed" {
			continue
		}
		seconds, _ := s.Timestamp.Int64()
		failure := channel.Failure{Account: n.api.Name(), Key: s.Key, At: time.Unix(seconds, 0)}
		failure.Reason = "WhatsApp took it, and later said that it did not arrive"
		for _, e := range s.Errors {
			failure.Reason += fmt.Sprintf(": %s (code %d)", cmp.Or(e.Data.Details, e.Title), e.Code)
		}
		failures = append(failures, failure)
	}
	return failures
}
