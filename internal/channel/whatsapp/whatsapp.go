// Package whatsapp speaks WhatsApp's Cloud API, and hears messages by signed webhooks.
package whatsapp

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"time"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/channel/markup"
	"github.com/brood-agents/brood/internal/config"
)

// Number is a channel.Channel and a channel.Webhook.
type Number struct{ api channel.API }

// New returns the phone number of an account.
func New(c config.Connection) *Number {
	return &Number{channel.API{Connection: c, Authorization: "Bearer " + string(c.Token), Explain: explain}}
}

// rateLimitPause is how often one person may be written to, after a burst.
const rateLimitPause = 6 * time.Second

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
	case 4, 80007, 130429, 131056: // the limits of an app, an account, a number and a conversation
		e.Temporary = true
		e.RetryAfter = max(e.RetryAfter, rateLimitPause)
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
		Escape:   func(text string) string { return text },
		Verbatim: markup.BreakFences,
	}
}

type outgoing struct {
	Product string          `json:"messaging_product"`
	To      string          `json:"to,omitempty"`
	Type    string          `json:"type,omitempty"`
	Text    textBody        `json:"text,omitzero"`
	Status  string          `json:"status,omitempty"`
	Message string          `json:"message_id,omitempty"`
	Typing  typingIndicator `json:"typing_indicator,omitzero"`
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

// Send has no use for the key: WhatsApp takes none.
func (n *Number) Send(ctx context.Context, to *storev1.ChatAddress, text, _ string) error {
	return n.post(ctx, outgoing{To: "+" + to.GetPeerId(), Type: "text", Text: textBody{text}})
}

// Typing marks the message as read, and shows for 25 seconds.
func (n *Number) Typing(ctx context.Context, m *channel.Message) (time.Duration, error) {
	return 20 * time.Second, n.post(ctx, outgoing{Status: "read", Message: m.ID, Typing: typingIndicator{"text"}})
}
