// Package telegram speaks the Telegram Bot API, and hears messages by long polling.
package telegram

import (
	"context"
	"encoding/json"
	"html"
	"net/http"
	"strconv"
	"time"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/channel/markup"
	"github.com/brood-agents/brood/internal/config"
)

// Bot is a channel.Channel and a channel.Listener.
type Bot struct{ api channel.API }

// New returns the bot of an account.
func New(c config.Connection) *Bot { return &Bot{channel.API{Connection: c, Explain: explain}} }

func explain(body []byte, e *channel.Error) bool {
	var answer struct {
		Description string
		OK          bool
		Code        int `json:"error_code"`
		Parameters  struct {
			RetryAfter int32 `json:"retry_after"`
		}
	}
	err := json.Unmarshal(body, &answer)
	if err != nil || answer.OK {
		return false
	}
	e.Message += ": " + answer.Description
	e.Temporary = e.Temporary || answer.Code == http.StatusConflict // two polls met, as they can in a takeover
	e.RetryAfter = max(e.RetryAfter, time.Duration(answer.Parameters.RetryAfter)*time.Second)
	return true
}

func (b *Bot) call(ctx context.Context, method string, in, result any) error {
	return b.api.Call(ctx, "/bot"+string(b.api.Token)+"/"+method, in, &struct{ Result any }{result})
}

func tag(name string) markup.Mark {
	return markup.Mark{Open: "<" + name + ">", Close: "</" + name + ">"}
}

// Style is Telegram's subset of HTML.
func (*Bot) Style() *markup.Style {
	return &markup.Style{
		Limit:  4096,
		Bold:   tag("b"),
		Italic: tag("i"),
		Strike: tag("s"),
		Code:   tag("code"),
		Quote:  tag("blockquote"),
		Block: func(language string) markup.Mark {
			if language == "" {
				return tag("pre")
			}
			return markup.Mark{Open: `<pre><code class="language-` + language + `">`, Close: "</code></pre>"}
		},
		Link: func(url string) markup.Mark {
			return markup.Mark{Open: `<a href="` + html.EscapeString(url) + `">`, Close: "</a>"}
		},
		Escape:   html.EscapeString,
		Verbatim: html.EscapeString,
	}
}

type outgoing struct {
	Chat      string `json:"chat_id"`
	Thread    int64  `json:"message_thread_id,omitempty"`
	Text      string `json:"text,omitempty"`
	ParseMode string `json:"parse_mode,omitempty"`
	Action    string `json:"action,omitempty"`
	Preview   struct {
		Off bool `json:"is_disabled"`
	} `json:"link_preview_options,omitzero"`
}

func addressed(to *storev1.ChatAddress) outgoing {
	thread, _ := strconv.ParseInt(to.GetThreadId(), 10, 64) // none is 0
	return outgoing{Chat: to.GetPeerId(), Thread: thread}
}

// Send has no use for the key: Telegram takes none. Previews are off, since one would fetch a URL that a model chose.
func (b *Bot) Send(ctx context.Context, to *storev1.ChatAddress, text, _ string) error {
	out := addressed(to)
	out.Text = text
	out.ParseMode = "HTML"
	out.Preview.Off = true
	return b.call(ctx, "sendMessage", out, nil)
}

// Typing shows for five seconds.
func (b *Bot) Typing(ctx context.Context, m *channel.Message) (time.Duration, error) {
	out := addressed(m.ReplyTo)
	out.Action = "typing"
	return 4 * time.Second, b.call(ctx, "sendChatAction", out, nil)
}
