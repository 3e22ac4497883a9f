// Package whatsapp speaks WhatsApp's Cloud API, and hears messages by signed webhooks.
package whatsapp

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"time"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/channel/markup"
	"github.com/brood-agents/brood/internal/config"
)

// Number is a channel.Channel, Webhook and FileSender.
type Number struct{ api channel.API }

// New returns the phone number of an account.
func New(c config.Connection) *Number {
	return &Number{channel.API{Connection: c, Authorization: "Bearer " + string(c.Token), Explain: explain}}
}

const (
	// rateLimitPause is how often one person may be written to, after a burst.
	rateLimitPause = 6 * time.Second
	// conversationLimit is the code of the error for such a burst.
	conversationLimit = 131056
)

// explain goes by the error's code, since a rate limit can come with status 400.
func explain(body []byte, e *channel.Error) bool {
	var answer struct {
		Error *struct {
			Message string
			Code    int
		}
	}
	err := json.Unmarshal(body, &answer)
	if err != nil || answer.Error == nil {
		return false
	}
	e.Message = fmt.Sprintf("WhatsApp says %s (code %d)", answer.Error.Message, answer.Error.Code)
	switch answer.Error.Code {
	case 4, 80007, 130429, conversationLimit: // the limits of an app, an account, a number and a conversation
		e.Temporary = true
		e.RetryAfter = max(e.RetryAfter, rateLimitPause)
		e.OneChat = answer.Error.Code == conversationLimit
	case 2, 131016: // down for a while
		e.Temporary = true
	}
	return true
}

// Style is WhatsApp's formatting, which has no links, no escapes and no mentions.
func (*Number) Style() *markup.Style {
	return &markup.Style{
		Limit:    4096,
		Bold:     markup.Around("*"),
		Italic:   markup.Around("_"),
		Strike:   markup.Around("~"),
		Code:     markup.Around("`"),
		Block:    markup.Fenced,
		Escape:   markup.Unchanged,
		Verbatim: markup.BreakFences,
	}
}

type outgoing struct {
	Product string `json:"messaging_product"`
	To      string `json:"to,omitempty"`
	// Recipient takes the place of To for a person who hides their number.
	Recipient     string `json:"recipient,omitempty"`
	RecipientType string `json:"recipient_type,omitempty"`
	// Key comes back in each notice of the message's status.
	Key      string          `json:"biz_opaque_callback_data,omitempty"`
	Type     string          `json:"type,omitempty"`
	Image    uploaded        `json:"image,omitzero"`
	Document uploaded        `json:"document,omitzero"`
	Text     textBody        `json:"text,omitzero"`
	Status   string          `json:"status,omitempty"`
	Message  string          `json:"message_id,omitempty"`
	Typing   typingIndicator `json:"typing_indicator,omitzero"`
}

type uploaded struct {
	ID       string `json:"id"`
	Filename string `json:"filename,omitempty"`
}

type textBody struct {
	Body string `json:"body"`
}

type typingIndicator struct {
	Type string `json:"type"`
}

func (n *Number) post(ctx context.Context, out outgoing) error {
	out.Product = "whatsapp"
	return n.api.Call(ctx, "/"+url.PathEscape(n.api.PhoneNumberID)+"/messages", out, nil)
}

func addressed(to *storev1.ChatAddress, key string) outgoing {
	if config.IsPhoneNumber(to.GetPeerId()) {
		return outgoing{To: "+" + to.GetPeerId(), Key: key}
	}
	return outgoing{Recipient: to.GetPeerId(), RecipientType: "individual", Key: key}
}

// Send passes the key on only to know a later notice by it. WhatsApp drops no repeat.
func (n *Number) Send(ctx context.Context, to *storev1.ChatAddress, text, key string) error {
	out := addressed(to, key)
	out.Type = "text"
	out.Text.Body = text
	return n.post(ctx, out)
}

// SendFile uploads a file, and then sends a message that names it.
func (n *Number) SendFile(ctx context.Context, to *storev1.ChatAddress, file channel.File, key string) error {
	if strings.HasPrefix(file.MediaType, "text/") || file.MediaType == "application/json" {
		file.MediaType = "text/plain" // the only type of text that WhatsApp takes
	}
	var stored uploaded
	fields := url.Values{"messaging_product": {"whatsapp"}, "type": {file.MediaType}}
	err := n.api.Upload(ctx, "/"+url.PathEscape(n.api.PhoneNumberID)+"/media", fields, "file", file, &stored)
	if err != nil {
		return err
	}
	out := addressed(to, key)
	if file.IsPicture() {
		out.Type = "image"
		out.Image = stored
	} else {
		out.Type = "document"
		out.Document = uploaded{stored.ID, file.Name}
	}
	return n.post(ctx, out)
}

// Typing marks the message as read, and shows for 25 seconds.
func (n *Number) Typing(ctx context.Context, m *channel.Message) (time.Duration, error) {
	return 20 * time.Second, n.post(ctx, outgoing{Status: "read", Message: m.ID, Typing: typingIndicator{"text"}})
}
