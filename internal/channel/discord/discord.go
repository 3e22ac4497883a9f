// Package discord speaks version 10 of Discord's REST API and gateway.
package discord

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"strings"
	"time"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/channel/markup"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/retryafter"
)

// Bot is a channel.Channel, a channel.FileSender, a channel.ThreadOpener and a channel.Listener.
type Bot struct{ api channel.API }

// New returns the bot of an account.
func New(c config.Connection) *Bot {
	c.Token = config.Secret(strings.TrimPrefix(string(c.Token), "Bot "))
	return &Bot{channel.API{Connection: c, Authorization: "Bot " + string(c.Token), Explain: explain}}
}

func explain(body []byte, e *channel.Error) bool {
	var answer struct {
		Message    string
		RetryAfter json.Number `json:"retry_after"`
		Global     bool
	}
	err := json.Unmarshal(body, &answer)
	if err != nil || answer.Message == "" {
		return false
	}
	e.Message += ": " + answer.Message
	e.RetryAfter = max(e.RetryAfter, retryafter.Number(answer.RetryAfter.String(), time.Second))
	e.OneChat = answer.RetryAfter != "" && !answer.Global // any other limit is for a route, and so for its channel
	return true
}

// Style is Discord's Markdown.
func (*Bot) Style() *markup.Style {
	return &markup.Style{
		Limit:  2000,
		Bold:   markup.Around("**"),
		Italic: markup.Around("*"),
		Strike: markup.Around("~~"),
		Code:   markup.Around("`"),
		Block: func(language string) markup.Mark {
			return markup.Mark{Open: "```" + language + "\n", Close: "\n```"}
		},
		Link:     func(url string) markup.Mark { return markup.Mark{Open: "[", Close: "](<" + url + ">)"} },
		Escape:   markup.Backslashed("\\*_~`|<>[]#"),
		Verbatim: markup.BreakFences,
	}
}

const (
	nonceBytes     = 12 // a nonce has at most 25 characters
	suppressEmbeds = 1 << 2
)

// Send pings nobody. For some minutes Discord answers a repeated key with the first message.
func (b *Bot) Send(ctx context.Context, to *storev1.ChatAddress, text, key string) error {
	roomID, err := b.roomFor(ctx, to.GetPeerId(), to.GetThreadId())
	if err != nil {
		return err
	}
	return b.api.Call(ctx, roomPath(roomID)+"/messages", newOutgoing(text, key), nil)
}

// SendFile is guarded against a repeat as Send is.
func (b *Bot) SendFile(ctx context.Context, to *storev1.ChatAddress, file channel.File, key string) error {
	roomID, err := b.roomFor(ctx, to.GetPeerId(), to.GetThreadId())
	if err != nil {
		return err
	}
	out, err := json.Marshal(newOutgoing("", key))
	if err != nil {
		return err
	}
	fields := url.Values{"payload_json": {string(out)}}
	return b.api.Upload(ctx, roomPath(roomID)+"/messages", fields, "files[0]", file, nil)
}

// OpenThread sends the title and starts a thread on it. The thread takes the id of that message,
// so a repeat finds the one that is there.
func (b *Bot) OpenThread(
	ctx context.Context, in *storev1.ChatAddress, title, key string,
) (*storev1.ChatAddress, error) {
	if in.GetThreadId() != "" || strings.HasPrefix(in.GetPeerId(), config.UserPrefix) {
		return nil, nil
	}
	path := roomPath(in.GetPeerId())
	var where room
	err := b.api.Call(ctx, path, nil, &where)
	if err != nil || !where.takesThreads() {
		return nil, err
	}
	var first struct{ ID string }
	err = b.api.Call(ctx, path+"/messages", newOutgoing(b.Style().Escape(title), key), &first)
	if err != nil {
		return nil, err
	}
	thread := struct {
		Name string `json:"name"`
	}{title}
	err = b.api.Call(ctx, path+"/messages/"+url.PathEscape(first.ID)+"/threads", thread, nil)
	if err != nil && b.api.Call(ctx, roomPath(first.ID), nil, nil) != nil {
		return nil, err
	}
	return b.api.Chat(first.ID, ""), nil
}

func newOutgoing(text, key string) outgoing {
	digest := sha256.Sum256([]byte(key))
	out := outgoing{
		Content:      text,
		Nonce:        hex.EncodeToString(digest[:nonceBytes]),
		EnforceNonce: true,
		Flags:        suppressEmbeds,
	}
	out.AllowedMentions.Parse = []string{}
	return out
}

type outgoing struct {
	Content         string `json:"content"`
	Nonce           string `json:"nonce"`
	EnforceNonce    bool   `json:"enforce_nonce"`
	Flags           int    `json:"flags"`
	AllowedMentions struct {
		Parse []string `json:"parse"`
	} `json:"allowed_mentions"`
}

// roomFor returns the id of the conversation to write to. For a user it opens the direct one.
func (b *Bot) roomFor(ctx context.Context, peerID, threadID string) (string, error) {
	if threadID != "" {
		return threadID, nil
	}
	userID, isUser := strings.CutPrefix(peerID, config.UserPrefix)
	if !isUser {
		return peerID, nil
	}
	request := struct {
		Recipient string `json:"recipient_id"`
	}{userID}
	var opened struct{ ID string }
	err := b.api.Call(ctx, "/users/@me/channels", request, &opened)
	return opened.ID, err
}

func roomPath(id string) string { return "/channels/" + url.PathEscape(id) }

// Typing shows for ten seconds.
func (b *Bot) Typing(ctx context.Context, m *channel.Message) (time.Duration, error) {
	return 8 * time.Second, b.api.Call(ctx, roomPath(m.ReplyTo.GetPeerId())+"/typing", struct{}{}, nil)
}
