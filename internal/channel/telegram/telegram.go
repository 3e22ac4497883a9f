// Package telegram speaks the Telegram Bot API, and hears messages by long polling.
package telegram

import (
	"context"
	"encoding/json"
	"html"
	"net/http"
	"net/url"
	"strconv"
	"time"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/channel/markup"
	"github.com/brood-agents/brood/internal/config"
)

// Bot is a channel.Channel, Listener, FileSender and ThreadOpener.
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
	// Telegram does not say which limit was reached. A chat's is far lower than the bot's, so it is the usual one.
	e.OneChat = true
	return true
}

func (b *Bot) call(ctx context.Context, method string, in, result any) error {
	return b.api.Call(ctx, b.pathOf(method), in, &struct{ Result any }{result})
}

func (b *Bot) pathOf(method string) string { return "/bot" + string(b.api.Token) + "/" + method }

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
		Link: func(address string) markup.Mark {
			return markup.Mark{Open: `<a href="` + html.EscapeString(address) + `">`, Close: "</a>"}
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

// SendFile shows a picture in the chat. One that Telegram refuses as such, for its size or shape, goes as a document.
func (b *Bot) SendFile(ctx context.Context, to *storev1.ChatAddress, file channel.File, _ string) error {
	fields := url.Values{"chat_id": {to.GetPeerId()}}
	if to.GetThreadId() != "" {
		fields.Set("message_thread_id", to.GetThreadId())
	}
	if file.IsPicture() {
		err := b.api.Upload(ctx, b.pathOf("sendPhoto"), fields, "photo", file, nil)
		if err == nil || channel.AsError(err).Temporary {
			return err
		}
	}
	return b.api.Upload(ctx, b.pathOf("sendDocument"), fields, "document", file, nil)
}

// OpenThread makes a topic in a group. Telegram refuses unless the group has topics and the bot may manage them.
func (b *Bot) OpenThread(ctx context.Context, in *storev1.ChatAddress, title, _ string) (*storev1.ChatAddress, error) {
	if in.GetThreadId() != "" || config.PersonOf(in) != "" {
		return nil, nil
	}
	request := struct {
		Chat string `json:"chat_id"`
		Name string `json:"name"`
	}{in.GetPeerId(), title}
	var topic struct {
		ID json.Number `json:"message_thread_id"`
	}
	err := b.call(ctx, "createForumTopic", request, &topic)
	if err != nil {
		return nil, err
	}
	return b.api.Chat(in.GetPeerId(), topic.ID.String()), nil
}

// Typing shows for five seconds.
func (b *Bot) Typing(ctx context.Context, m *channel.Message) (time.Duration, error) {
	out := addressed(m.ReplyTo)
	out.Action = "typing"
	return 4 * time.Second, b.call(ctx, "sendChatAction", out, nil)
}
