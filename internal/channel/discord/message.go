package discord

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/channel/backlog"
	"github.com/brood-agents/brood/internal/config"
)

// The types of message that a person writes.
const (
	typeDefault = 0
	typeReply   = 19
)

// A snowflake is an id, in decimal. A later one is larger.
type snowflake = backlog.Position

type user struct {
	ID, Username string
	Name         string `json:"global_name"`
	Bot          bool
}

func (u user) shownName() string { return cmp.Or(u.Name, u.Username) }

type message struct {
	body
	ID             snowflake
	Type           int
	Timestamp      time.Time
	Room           string `json:"channel_id"`
	Guild          string `json:"guild_id"`
	Webhook        string `json:"webhook_id"`
	Author         user
	Member         member
	MentionedRoles []string `json:"mention_roles"`
	// RepliesTo is nil in a reply to a message that has been deleted.
	RepliesTo *message `json:"referenced_message"`
	// Snapshots are what the message forwards. Discord leaves their authors out.
	Snapshots []struct{ Message body } `json:"message_snapshots"`
}

// isWritten leaves out Discord's own notices.
func (m *message) isWritten() bool { return m.Type == typeDefault || m.Type == typeReply }

func (m *message) isFromBot() bool { return m.Author.Bot || m.Webhook != "" }

func (g *gateway) accept(ctx context.Context, in *message) error {
	if !in.isWritten() {
		return nil
	}
	role, err := g.mentionedRole(ctx, in)
	if err != nil {
		return err
	}
	m := g.convert(in, role)
	if in.Guild != "" {
		where, err := g.room(ctx, in.Room)
		if err != nil {
			return err
		}
		g.placeInGuild(m, in, where)
	}
	err = g.receiver.Accept(ctx, m)
	if err != nil {
		return err
	}
	g.noteStored(in.Room, in.ID)
	return nil
}

// convert reads a message as a direct one. The role is the bot's own, if the message mentions it.
func (g *gateway) convert(in *message, role string) *channel.Message {
	own := in.body
	for _, mention := range []string{"<@" + g.Me.ID + ">", "<@!" + g.Me.ID + ">", "<@&" + role + ">"} {
		own.Content = strings.TrimSpace(strings.TrimPrefix(own.Content, mention))
	}
	own.Content = cmp.Or(own.Content, in.Content)
	mentionsMe := role != "" || slices.ContainsFunc(in.Mentions, func(u user) bool { return u.ID == g.Me.ID })
	repliesToMe := in.RepliesTo != nil && in.RepliesTo.Author.ID == g.Me.ID
	m := &channel.Message{
		ID:         string(in.ID),
		Origin:     channel.Origin(g.api.Connection, config.PeerDirect, in.Author.ID),
		ReplyTo:    g.api.Chat(in.Room, ""),
		SenderID:   in.Author.ID,
		SenderName: in.Author.shownName(),
		FromBot:    in.isFromBot(),
		Mentioned:  mentionsMe || repliesToMe,
		Content:    g.sendersContent(own),
	}
	if in.Type == typeReply {
		m.Quoted = func(context.Context) ([]channel.Excerpt, error) {
			if in.RepliesTo == nil {
				return nil, &channel.Error{Message: "Discord did not pass it on, and it may have been deleted"}
			}
			return []channel.Excerpt{g.excerpt(in.RepliesTo)}, nil
		}
	}
	if len(in.Snapshots) > 0 {
		var forwarded []channel.Excerpt
		for _, snapshot := range in.Snapshots {
			forwarded = append(forwarded, channel.Excerpt{Content: g.contentOf(snapshot.Message)})
		}
		m.Forwarded = channel.Given(forwarded...)
	} else if m.IsEmpty() {
		m.Unreadable = []string{"a message that cannot be read"}
	}
	return m
}

func (g *gateway) placeInGuild(m *channel.Message, in *message, where room) {
	m.Origin = channel.Origin(g.api.Connection, config.PeerChannel, in.Room)
	m.Origin.GuildId = in.Guild
	m.Origin.Roles = in.Member.Roles
	m.Rooms = [][]string{{in.Guild}, {in.Room}}
	if !where.isThread() {
		return
	}
	m.Origin.Peer.Id = where.Parent
	m.EnterThread(in.Room)
	m.Rooms = [][]string{{in.Guild}, {in.Room, where.Parent}}
	m.Earlier = func(ctx context.Context, limit int) ([]channel.Excerpt, error) {
		return g.earlier(ctx, in, where.Parent, limit)
	}
}

// excerpt gives another message. If that is a forward, it gives what was forwarded, under the forwarder's name.
func (g *gateway) excerpt(m *message) channel.Excerpt {
	shown := m.body
	if len(m.Snapshots) > 0 { // a forward has one, and nothing of its own
		shown = m.Snapshots[0].Message
	}
	return channel.Excerpt{
		SenderID:   m.Author.ID,
		SenderName: m.Author.shownName(),
		Roles:      m.Member.Roles,
		FromMe:     m.Author.ID == g.Me.ID,
		FromBot:    m.isFromBot(),
		Content:    g.contentOf(shown),
	}
}
