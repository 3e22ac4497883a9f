package discord

import (
	"context"
	"net/url"
	"slices"

	"github.com/brood-agents/brood/internal/channel"
)

type roomType int

const (
	roomText               roomType = 0
	roomAnnouncements      roomType = 5
	roomAnnouncementThread roomType = 10
	roomPublicThread       roomType = 11
	roomPrivateThread      roomType = 12
)

type room struct {
	Type   roomType
	Guild  string `json:"guild_id"`
	Parent string `json:"parent_id"`
}

func (r room) isThread() bool {
	return slices.Contains([]roomType{roomAnnouncementThread, roomPublicThread, roomPrivateThread}, r.Type)
}

func (r room) takesThreads() bool { return r.Type == roomText || r.Type == roomAnnouncements }

type member struct{ Roles []string }

func guildPath(id string) string { return "/guilds/" + url.PathEscape(id) }

func memberPath(guild, user string) string {
	return guildPath(guild) + "/members/" + url.PathEscape(user)
}

// lookUp makes a GET, and waits out rate limits. If the bot may not see what it asks for, out stays as it is.
func (b *Bot) lookUp(ctx context.Context, path string, out any) error {
	for {
		err := b.api.Call(ctx, path, nil, out)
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

// mentionedRole returns the bot's own role if a message mentions it, and otherwise "". A guild makes that role when
// the bot joins and gives it the bot's name, so people pick it for the bot. A role that others share does not count.
func (g *gateway) mentionedRole(ctx context.Context, in *message) (string, error) {
	if len(in.MentionedRoles) == 0 {
		return "", nil
	}
	own, isKnown := g.ownRoles[in.Guild]
	if !isKnown {
		var roles []struct {
			ID   string
			Tags struct {
				Bot string `json:"bot_id"`
			}
		}
		err := g.lookUp(ctx, guildPath(in.Guild)+"/roles", &roles)
		if err != nil {
			return "", err
		}
		for _, role := range roles {
			if role.Tags.Bot == g.Me.ID {
				own = role.ID
			}
		}
		g.ownRoles[in.Guild] = own
	}
	if !slices.Contains(in.MentionedRoles, own) {
		return "", nil
	}
	return own, nil
}
