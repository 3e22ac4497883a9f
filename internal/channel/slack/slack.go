// Package slack speaks Slack's Web API, and hears messages in Socket Mode.
package slack

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/channel/markup"
	"github.com/brood-agents/brood/internal/config"
)

// appCommand is the one slash command that the app registers. Its text is any of brood's commands.
const appCommand = "/brood"

// App is a channel.Channel, a channel.FileSender, a channel.ThreadOpener and a channel.Listener.
type App struct{ api channel.API }

// New returns the app of an account.
func New(c config.Connection) *App {
	return &App{channel.API{Connection: c, Authorization: "Bearer " + string(c.Token), Explain: explain}}
}

// explain finds the errors that Slack sends with status 200.
func explain(body []byte, e *channel.Error) bool {
	var answer struct {
		OK     bool
		Error  string
		Needed string // the scopes, if one is missing
	}
	err := json.Unmarshal(body, &answer)
	if err != nil || answer.OK {
		return false
	}
	e.Message = "Slack says " + answer.Error
	switch answer.Error {
	case "missing_scope":
		e.Message += ": the app needs " + answer.Needed
	case "ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable", "request_timeout":
		e.Temporary = true
	}
	return true
}

// Style is Slack's mrkdwn. A mention needs angle brackets, so escaped text pings nobody.
func (*App) Style() *markup.Style {
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	return &markup.Style{
		Limit:    4000,
		Bold:     markup.Around("*"),
		Italic:   markup.Around("_"),
		Strike:   markup.Around("~"),
		Code:     markup.Around("`"),
		Block:    markup.Fenced,
		Link:     func(url string) markup.Mark { return markup.Mark{Open: "<" + escape(url) + "|", Close: ">"} },
		Escape:   escape,
		Verbatim: func(code string) string { return markup.BreakFences(escape(code)) },
		// Slack takes any text that starts with a slash as a command of its own, or of the app that has registered it.
		CommandPrefix: appCommand + " ",
	}
}

// Send has no use for the key: Slack documents none.
func (a *App) Send(ctx context.Context, to *storev1.ChatAddress, text, _ string) error {
	_, err := a.post(ctx, to, text)
	return err
}

// OpenThread posts the title, since any message can have a thread.
func (a *App) OpenThread(ctx context.Context, in *storev1.ChatAddress, title, _ string) (*storev1.ChatAddress, error) {
	if in.GetThreadId() != "" {
		return nil, nil
	}
	return a.post(ctx, in, a.Style().Escape(title))
}

// post returns the address of the thread under the new message.
func (a *App) post(ctx context.Context, to *storev1.ChatAddress, text string) (*storev1.ChatAddress, error) {
	out := struct {
		Channel     string `json:"channel"`
		Thread      string `json:"thread_ts,omitempty"`
		Text        string `json:"text"`
		LinkNames   bool   `json:"link_names"`
		UnfurlLinks bool   `json:"unfurl_links"`
		UnfurlMedia bool   `json:"unfurl_media"`
	}{Channel: to.GetPeerId(), Thread: to.GetThreadId(), Text: text}
	var posted struct{ Channel, TS string }
	err := a.api.Call(ctx, "/chat.postMessage", out, &posted)
	if err != nil {
		failure := channel.AsError(err)
		failure.OneChat = true // this method's limit is for each conversation
		return nil, failure
	}
	return a.api.Chat(posted.Channel, posted.TS), nil
}

// Typing sets a thread's status. Outside a thread Slack gives an app no way to show it.
func (a *App) Typing(ctx context.Context, m *channel.Message) (time.Duration, error) {
	if m.ReplyTo.GetThreadId() == "" {
		return 0, &channel.Error{Message: "a status shows only in a thread"}
	}
	status := struct {
		Channel string `json:"channel_id"`
		Thread  string `json:"thread_ts"`
		Status  string `json:"status"`
	}{m.ReplyTo.GetPeerId(), m.ReplyTo.GetThreadId(), "is working…"}
	return 30 * time.Second, a.api.Call(ctx, "/assistant.threads.setStatus", status, nil)
}
