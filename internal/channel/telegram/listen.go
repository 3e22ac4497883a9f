package telegram

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/config"
)

const pollSeconds = 25

type user struct {
	ID        json.Number
	IsBot     bool   `json:"is_bot"`
	FirstName string `json:"first_name"`
	LastName  string `json:"last_name"`
	Username  string
}

type file struct {
	ID       string `json:"file_id"`
	Size     int64  `json:"file_size"`
	MimeType string `json:"mime_type"`
}

type message struct {
	ID      json.Number `json:"message_id"`
	Thread  json.Number `json:"message_thread_id"`
	InTopic bool        `json:"is_topic_message"`
	From    user
	// SenderChat is set if someone writes in a group's or a channel's name. From is then a stand-in.
	SenderChat *struct{} `json:"sender_chat"`
	Chat       struct {
		ID   json.Number
		Type string
	}
	Text, Caption                 string
	Photo                         []file // one picture, in rising sizes
	Document, Voice, Audio, Video *file
	ReplyTo                       *message  `json:"reply_to_message"`
	TopicCreated                  *struct{} `json:"forum_topic_created"`
}

type update struct {
	ID      int64 `json:"update_id"`
	Message *message
}

type pollRequest struct {
	Offset  int64    `json:"offset,omitempty"`
	Timeout int      `json:"timeout"`
	Kinds   []string `json:"allowed_updates"`
}

// A reader converts the messages that one bot hears.
type reader struct {
	*Bot
	me      user
	mention *regexp.Regexp
}

func newReader(b *Bot, me user) reader {
	return reader{b, me, regexp.MustCompile(`(?i)@` + regexp.QuoteMeta(me.Username) + `\b`)}
}

// Listen polls. Telegram keeps an update until a poll asks for a later one, so no bookmark is needed.
func (b *Bot) Listen(ctx context.Context, receiver channel.Receiver) error {
	var me user
	err := b.call(ctx, "getMe", nil, &me)
	if err != nil {
		return err
	}
	r := newReader(b, me)
	// The first poll does not wait, so that it soon shows whether polling works.
	poll := pollRequest{Kinds: []string{"message"}}
	for {
		var updates []update
		err := b.call(ctx, "getUpdates", poll, &updates)
		if err != nil {
			return err
		}
		if poll.Timeout == 0 {
			poll.Timeout = pollSeconds
			receiver.Up("@" + me.Username)
		}
		for _, u := range updates {
			if u.Message != nil && !r.isForOtherBot(u.Message.Text) {
				err := receiver.Accept(ctx, r.convert(u.Message))
				if err != nil {
					return err
				}
			}
			poll.Offset = u.ID + 1
		}
	}
}

// isForOtherBot recognises "/command@other_bot".
func (r reader) isForOtherBot(text string) bool {
	firstWord, _, _ := strings.Cut(strings.ReplaceAll(text, "\n", " "), " ")
	command, name, _ := strings.Cut(firstWord, "@")
	namesABot := strings.HasPrefix(command, "/") && strings.HasSuffix(strings.ToLower(name), "bot")
	return namesABot && !strings.EqualFold(name, r.me.Username)
}

func (r reader) convert(in *message) *channel.Message {
	chat := in.Chat.ID.String()
	text := cmp.Or(in.Text, in.Caption)
	// Every message in a topic counts as a reply to the topic's first.
	repliesToMe := in.ReplyTo != nil && in.ReplyTo.From.ID == r.me.ID && in.ReplyTo.TopicCreated == nil
	m := &channel.Message{
		// The id names the bot, as an account's token can change and two bots number their messages alike.
		ID:         fmt.Sprint(r.me.ID, ":", chat, ":", in.ID),
		Origin:     channel.Origin(r.api.Connection, config.PeerDirect, chat),
		ReplyTo:    r.api.Chat(chat, ""),
		SenderID:   in.From.ID.String(),
		SenderName: strings.TrimSpace(in.From.FirstName + " " + in.From.LastName),
		FromBot:    in.From.IsBot || in.SenderChat != nil,
		Mentioned:  r.mention.MatchString(text) || repliesToMe,
		Content:    channel.Content{Text: r.withoutMention(text)},
	}
	if in.InTopic {
		m.ReplyTo.ThreadId = in.Thread.String()
	}
	if in.Chat.Type != "private" {
		m.Origin.Peer.Kind = string(config.PeerGroup)
		m.Rooms = [][]string{{chat}}
		if in.InTopic {
			m.EnterThread(chat + ":topic:" + in.Thread.String())
			m.Rooms = append(m.Rooms, []string{in.Thread.String()})
		}
	}
	r.addAttachments(m, in)
	return m
}

// withoutMention removes the bot's name from the start of a text, or from a command, unless nothing would be left.
func (r reader) withoutMention(text string) string {
	span := r.mention.FindStringIndex(text)
	if span == nil || span[0] > 0 && !strings.HasPrefix(text, "/") {
		return text
	}
	return cmp.Or(strings.TrimSpace(text[:span[0]]+text[span[1]:]), text)
}

func (r reader) addAttachments(m *channel.Message, in *message) {
	// It takes the largest size that is within the limit, or else the smallest.
	for i, size := range slices.Backward(in.Photo) {
		if size.Size <= channel.MaxImageBytes || i == 0 {
			m.Images = append(m.Images, r.fetch(size))
			break
		}
	}
	other := cmp.Or(in.Document, in.Voice, in.Audio, in.Video)
	switch {
	case other == nil:
	case strings.HasPrefix(other.MimeType, "image/"):
		m.Images = append(m.Images, r.fetch(*other))
	default:
		m.Unreadable = append(m.Unreadable, "a file")
	}
}

func (b *Bot) fetch(f file) channel.Fetch {
	return func(ctx context.Context) ([]byte, error) {
		var found struct {
			Path string `json:"file_path"`
		}
		err := b.call(ctx, "getFile?file_id="+url.QueryEscape(f.ID), nil, &found)
		if err != nil {
			return nil, err
		}
		return b.api.Download(ctx, b.api.APIURL+"/file/bot"+string(b.api.Token)+"/"+found.Path)
	}
}
