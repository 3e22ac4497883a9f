package discord

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/channel/backlog"
)

const pageSize = 100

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
	for range backlog.MaxMessages / pageSize {
		var page []*message
		err := g.lookUp(ctx, fmt.Sprintf("%s/messages?limit=%d&after=%s", roomPath(roomID), pageSize, after), &page)
		if err != nil {
			return err
		}
		slices.SortFunc(page, func(a, b *message) int { return a.ID.Compare(b.ID) })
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
	if m.Author.Bot || where == (room{}) || time.Since(m.Timestamp) > backlog.MaxAge {
		return nil
	}
	m.Guild = where.Guild
	if m.Guild != "" {
		err := g.lookUp(ctx, memberPath(m.Guild, m.Author.ID), &m.Member)
		if err != nil {
			return err
		}
	}
	return g.accept(ctx, m)
}

// noteStored moves a conversation on. If there are too many, it drops the one that has been quiet for longest.
func (b *bookmark) noteStored(roomID string, id snowflake) {
	if id.After(b.Last[roomID]) {
		b.Last[roomID] = id
	}
	if len(b.Last) > backlog.MaxFollowed {
		byLastMessage := func(x, y string) int { return b.Last[x].Compare(b.Last[y]) }
		delete(b.Last, slices.MinFunc(slices.Collect(maps.Keys(b.Last)), byLastMessage))
	}
}

// earlier gives the message that a thread hangs on, and the latest of those between that and in.
func (g *gateway) earlier(ctx context.Context, in *message, parentID string, limit int) ([]channel.Excerpt, error) {
	if limit < 1 {
		return nil, nil
	}
	var listed []*message
	path := fmt.Sprintf("%s/messages?limit=%d&before=%s", roomPath(in.Room), min(limit, pageSize), in.ID)
	err := g.lookUp(ctx, path, &listed)
	if err != nil {
		return nil, err
	}
	first, err := g.firstOfThread(ctx, in.Room, parentID)
	if err != nil {
		return nil, err
	}
	listed = slices.DeleteFunc(listed, func(m *message) bool { return !m.isWritten() || m.ID == first.ID })
	slices.SortFunc(listed, func(a, b *message) int { return a.ID.Compare(b.ID) })
	if first.ID != "" && first.ID != in.ID {
		listed = append([]*message{first}, listed[max(len(listed)+1-limit, 0):]...)
	}
	return g.excerptsWithRoles(ctx, in.Guild, listed)
}

// firstOfThread returns the zero message if there is none. That message shares its id with
// the thread, and stands in the parent channel, or for a forum's post in the thread itself.
func (g *gateway) firstOfThread(ctx context.Context, threadID, parentID string) (*message, error) {
	first := &message{}
	for _, roomID := range []string{parentID, threadID} {
		err := g.lookUp(ctx, roomPath(roomID)+"/messages/"+threadID, first)
		if err != nil || first.ID != "" {
			return first, err
		}
	}
	return first, nil
}

// excerptsWithRoles looks each author's roles up, by which the config may let them be heard.
func (g *gateway) excerptsWithRoles(ctx context.Context, guild string, listed []*message) ([]channel.Excerpt, error) {
	var excerpts []channel.Excerpt
	members := map[string]member{}
	for _, m := range listed {
		author, isKnown := members[m.Author.ID]
		if !isKnown && !m.isFromBot() {
			err := g.lookUp(ctx, memberPath(guild, m.Author.ID), &author)
			if err != nil {
				return nil, err
			}
			members[m.Author.ID] = author
		}
		m.Member = author
		excerpts = append(excerpts, g.excerpt(m))
	}
	return excerpts, nil
}
