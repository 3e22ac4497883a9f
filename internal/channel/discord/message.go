package discord

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/config"
)

const (
	// maxFollowed is how many conversations a bookmark keeps, and maxPages how far each is read after a gap.
	maxFollowed = 200
	maxPages    = 10
	pageSize    = 100
	// maxAge keeps an account that was off for long from answering its backlog.
	maxAge = 24 * time.Hour

	// The types of message that a person writes.
	typeDefault = 0
	typeReply   = 19
)

// A snowflake is an id, in decimal. A later one is larger.
type snowflake string

func (a snowflake) compare(b snowflake) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }

type user struct {
	ID, Username string
	Name         string `json:"global_name"`
	Bot          bool
}

type member struct{ Roles []string }

type message struct {
	ID          snowflake
	Type        int
	Timestamp   time.Time
	Room        string `json:"channel_id"`
	Guild       string `json:"guild_id"`
	Webhook     string `json:"webhook_id"`
	Author      user
	Member      member
	Content     string
	Mentions    []user
	RepliesTo   *struct{ Author user } `json:"referenced_message"`
	Attachments []struct {
		URL  string
		Type string `json:"content_type"`
	}
}

type room struct {
	Type   int
	Guild  string `json:"guild_id"`
	Parent string `json:"parent_id"`
}

// isThread knows the types of a thread in an announcement channel, of a public one and of a private one.
func (r room) isThread() bool { return r.Type == 10 || r.Type == 11 || r.Type == 12 }

// lookUp makes a GET, and waits out rate limits. If the bot may not see what it asks for, out stays as it is.
func (g *gateway) lookUp(ctx context.Context, path string, out any) error {
	for {
		err := g.api.Call(ctx, path, nil, out)
		if err == nil || !channel.AsError(err).Temporary {
			return nil
		}
		wait := channel.AsError(err).RetryAfter
		if wait == 0 {
			return err
		}
		lasted := channel.Sleep(ctx, wait)
		if !lasted {
			return err
		}
	}
}

// room returns the zero room for one that the bot may not see.
func (g *gateway) room(ctx context.Context, id string) (room, error) {
	found, known := g.rooms[id]
	if known {
		return found, nil
	}
	err := g.lookUp(ctx, roomPath(id), &found)
	if err != nil {
		return found, err
	}
	g.rooms[id] = found
	return found, nil
}

// catchUp reads what was said in known conversations while no session was open.
func (g *gateway) catchUp(ctx context.Context) error {
	if !g.Behind {
		return nil
	}
	for roomID, last := range maps.Clone(g.Last) {
		err := g.catchUpRoom(ctx, roomID, last)
		if err != nil {
			return err
		}
	}
	g.Behind = false
	return g.saveBookmark(ctx)
}

func (g *gateway) catchUpRoom(ctx context.Context, roomID string, after snowflake) error {
	for range maxPages {
		var page []*message
		err := g.lookUp(ctx, fmt.Sprintf("%s/messages?limit=%d&after=%s", roomPath(roomID), pageSize, after), &page)
		if err != nil {
			return err
		}
		slices.SortFunc(page, func(a, b *message) int { return a.ID.compare(b.ID) })
		for _, m := range page {
			err := g.acceptMissed(ctx, m)
			if err != nil {
				return err
			}
			after = m.ID
		}
		if len(page) < pageSize {
			break
		}
	}
	return nil
}

// acceptMissed adds the guild and the roles, which only the gateway sends along.
func (g *gateway) acceptMissed(ctx context.Context, m *message) error {
	where, err := g.room(ctx, m.Room)
	if err != nil {
		return err
	}
	if m.Author.Bot || where == (room{}) || time.Since(m.Timestamp) > maxAge {
		return nil
	}
	m.Guild = where.Guild
	if m.Guild != "" {
		err := g.lookUp(ctx, "/guilds/"+url.PathEscape(m.Guild)+"/members/"+url.PathEscape(m.Author.ID), &m.Member)
		if err != nil {
			return err
		}
	}
	return g.accept(ctx, m)
}

func (g *gateway) accept(ctx context.Context, in *message) error {
	if in.Type != typeDefault && in.Type != typeReply {
		return nil
	}
	m := g.convert(in)
	if in.Guild != "" {
		where, err := g.room(ctx, in.Room)
		if err != nil {
			return err
		}
		g.placeInGuild(m, in, where)
	}
	err := g.receiver.Accept(ctx, m)
	if err != nil {
		return err
	}
	g.noteStored(in.Room, in.ID)
	return nil
}

func (g *gateway) placeInGuild(m *channel.Message, in *message, where room) {
	m.Origin = channel.Origin(g.api.Connection, config.PeerChannel, in.Room)
	m.Origin.GuildId = in.Guild
	m.Origin.Roles = in.Member.Roles
	m.Rooms = [][]string{{in.Guild}, {in.Room}}
	if where.isThread() {
		m.Origin.Peer.Id = where.Parent
		m.EnterThread(in.Room)
		m.Rooms = [][]string{{in.Guild}, {in.Room, where.Parent}}
	}
}

// noteStored moves a conversation on. If there are too many, it drops the one that has been quiet for longest.
func (b *bookmark) noteStored(roomID string, id snowflake) {
	if id.compare(b.Last[roomID]) > 0 {
		b.Last[roomID] = id
	}
	if len(b.Last) > maxFollowed {
		byLastMessage := func(x, y string) int { return b.Last[x].compare(b.Last[y]) }
		delete(b.Last, slices.MinFunc(slices.Collect(maps.Keys(b.Last)), byLastMessage))
	}
}

// convert reads a message as a direct one.
func (g *gateway) convert(in *message) *channel.Message {
	text := strings.TrimPrefix(in.Content, "<@"+g.Me.ID+">")
	text = strings.TrimPrefix(text, "<@!"+g.Me.ID+">")
	mentionsMe := slices.ContainsFunc(in.Mentions, func(u user) bool { return u.ID == g.Me.ID })
	repliesToMe := in.RepliesTo != nil && in.RepliesTo.Author.ID == g.Me.ID
	m := &channel.Message{
		ID:         string(in.ID),
		Origin:     channel.Origin(g.api.Connection, config.PeerDirect, in.Author.ID),
		ReplyTo:    g.api.Chat(in.Room, ""),
		SenderID:   in.Author.ID,
		SenderName: cmp.Or(in.Author.Name, in.Author.Username),
		FromBot:    in.Author.Bot || in.Webhook != "",
		Mentioned:  mentionsMe || repliesToMe,
		Content:    channel.Content{Text: cmp.Or(strings.TrimSpace(text), in.Content)},
	}
	files := g.api
	files.Authorization = "" // an attachment's URL is signed
	for _, attachment := range in.Attachments {
		if !strings.HasPrefix(attachment.Type, "image/") {
			m.Unreadable = append(m.Unreadable, "a file")
			continue
		}
		fetch := func(ctx context.Context) ([]byte, error) { return files.Download(ctx, attachment.URL) }
		m.Images = append(m.Images, fetch)
	}
	return m
}
