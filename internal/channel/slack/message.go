package slack

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/channel/backlog"
	"github.com/brood-agents/brood/internal/config"
)

const (
	eventMessage = "message"
	eventMention = "app_mention"
	subtypeJoin  = "channel_join"
	subtypeBot   = "bot_message"
)

type payload struct {
	Team  string `json:"team_id"`
	Event message
	// The rest is for a slash command.
	Command, Text string
	Trigger       string `json:"trigger_id"`
	User          string `json:"user_id"`
	Channel       string `json:"channel_id"`
}

// A message is an event, or an entry in a conversation's history.
type message struct {
	Type, Subtype, User, Text, Channel string

	TS          timestamp
	Thread      timestamp `json:"thread_ts"` // in history, the message that a thread hangs on has its own
	LatestReply timestamp `json:"latest_reply"`
	ChannelType string    `json:"channel_type"`
	ParentUser  string    `json:"parent_user_id"`
	Bot         string    `json:"bot_id"`
	Files       []file
	Attachments []attachment
	Blocks      []block
}

func (p payload) commandAsMention() message {
	text := p.Command + " " + p.Text
	if p.Command == appCommand { // "/brood status" stands for "/status"
		text = "/" + cmp.Or(strings.TrimPrefix(strings.TrimSpace(p.Text), "/"), "help")
	}
	return message{Type: eventMention, User: p.User, Channel: p.Channel, TS: timestamp(p.Trigger), Text: text}
}

// isNew leaves out edits, joins and the like.
func (m message) isNew() bool {
	return slices.Contains([]string{"", "file_share", "thread_broadcast", "me_message", subtypeBot}, m.Subtype)
}

func (m message) conversation() backlog.Conversation {
	if m.Thread == m.TS {
		return backlog.Conversation{Room: m.Channel}
	}
	return backlog.Conversation{Room: m.Channel, Thread: string(m.Thread)}
}

func (s *socket) convert(in message, team string) *channel.Message {
	mention := "<@" + s.me.ID + ">"
	isMentioned := in.Type == eventMention || strings.Contains(in.Text, mention) || in.ParentUser == s.me.ID
	in.Text = cmp.Or(strings.TrimSpace(strings.TrimPrefix(in.Text, mention)), in.Text)
	thread := in.conversation().Thread
	m := &channel.Message{
		ID:        in.Channel + ":" + string(in.TS), // a mention comes as two events, which share this id
		Origin:    channel.Origin(s.api.Connection, config.PeerDirect, in.User),
		ReplyTo:   s.api.Chat(in.Channel, thread),
		SenderID:  in.User,
		FromBot:   in.Bot != "" || in.User == s.me.ID,
		Mentioned: isMentioned,
		Content:   s.contentOf(in),
		Forwarded: s.sharedIn(in),
	}
	if m.IsEmpty() && m.Forwarded == nil {
		m.Unreadable = []string{"a message that cannot be read"}
	}
	if thread != "" {
		m.Earlier = func(ctx context.Context, limit int) ([]channel.Excerpt, error) { return s.earlier(ctx, in, limit) }
	}
	isDirect := in.ChannelType == "im" || strings.HasPrefix(in.Channel, "D")
	if !isDirect {
		m.Origin = channel.Origin(s.api.Connection, config.PeerChannel, in.Channel)
		m.Rooms = [][]string{{in.Channel}}
		if thread != "" {
			m.EnterThread(in.Channel + ":thread:" + thread)
		}
	}
	m.Origin.TeamId = team
	return m
}

// sharedIn gives the messages that one shares or links to, or nil if there are none.
func (s *socket) sharedIn(in message) channel.Excerpts {
	var shared []channel.Excerpt
	for _, a := range in.Attachments {
		if a.isMessage() {
			shared = append(shared, channel.Excerpt{
				SenderID:   a.AuthorID,
				SenderName: a.AuthorName,
				FromMe:     a.AuthorID == s.me.ID,
				Content:    s.contentOf(message{Text: cmp.Or(a.Text, a.Fallback), Files: a.Files}),
			})
		}
	}
	if shared == nil {
		return nil
	}
	return channel.Given(shared...)
}

// earlier gives the message that a thread hangs on, and the latest of those between that and in.
func (s *socket) earlier(ctx context.Context, in message, limit int) (excerpts []channel.Excerpt, _ error) {
	listed, err := s.replies(ctx, in.conversation(), url.Values{"latest": {string(in.TS)}})
	if err != nil || limit < 1 {
		return nil, err
	}
	listed = slices.DeleteFunc(listed, func(m message) bool { return !m.isNew() || !in.TS.After(m.TS) })
	if len(listed) > limit {
		listed = slices.Delete(listed, 1, len(listed)-limit+1)
	}
	for _, m := range listed {
		isMine := m.User == s.me.ID || m.Bot != "" && m.Bot == s.me.Bot
		excerpts = append(excerpts, channel.Excerpt{
			SenderID: cmp.Or(m.User, m.Bot),
			FromMe:   isMine,
			FromBot:  isMine || m.Bot != "",
			Content:  s.contentOf(m),
		})
	}
	return excerpts, nil
}
