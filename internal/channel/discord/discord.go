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

// Bot is a channel.Channel and a channel.Listener.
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
	}
	err := json.Unmarshal(body, &answer)
	if err != nil || answer.Message == "" {
		return false
	}
	e.Message += ": " + answer.Message
	e.RetryAfter = max(e.RetryAfter, retryafter.Number(answer.RetryAfter.String(), time.Second))
	return true
}

// Style is Discord's Markdown.
func (*Bot) Style() *markup.Style {
	var pairs []string
	for _, sign := range "\\*_~`|<>[]#" {
		pairs = append(pairs, string(sign), `\`+string(sign))
	}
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
		Escape:   strings.NewReplacer(pairs...).Replace,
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
	digest := sha256.Sum256([]byte(key))
	out := outgoing{
		Content:      text,
		Nonce:        hex.EncodeToString(digest[:nonceBytes]),
		EnforceNonce: true,
		Flags:        suppressEmbeds,
	}
	out.AllowedMentions.Parse = []string{}
	return b.api.Call(ctx, roomPath(roomID)+"/messages", out, nil)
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
