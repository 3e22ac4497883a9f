package slack

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/channel/backlog"
)

const (
	pageSize = 200
	maxPages = backlog.MaxMessages / pageSize
	// overlap allows for events of different conversations that Slack sends out of order.
	overlap = time.Minute
)

// A timestamp is a message's id within its conversation: seconds, with six digits after the point.
type timestamp = backlog.Position

func timestampOf(t time.Time) timestamp { return timestamp(fmt.Sprintf("%d.000000", t.Unix())) }

func timeOf(ts timestamp) time.Time {
	seconds, _ := strconv.ParseFloat(string(ts), 64)
	return time.Unix(int64(seconds), 0)
}

// A bookmark is stored as JSON, so its fields keep their names.
type bookmark struct {
	// Heard is the latest message of any conversation before which nothing is missing.
	Heard timestamp
	Marks backlog.Marks
}

// workspace stands in the backlog for the list of the bot's conversations.
var workspace = backlog.Conversation{}

// openBookmark lines up what there is to read back. An account's first connection has missed nothing.
func (s *socket) openBookmark(ctx context.Context) error {
	var saved bookmark
	_ = json.Unmarshal(s.receiver.Bookmark, &saved) // a new account has none
	s.backlog = backlog.NewReader(saved.Marks, s.readBack)
	if saved.Heard == "" {
		s.heard = timestampOf(time.Now())
		return s.saveBookmark(ctx)
	}
	s.heard = saved.Heard
	s.gapFrom = backlog.Latest(timestampOf(timeOf(s.heard).Add(-overlap)), tooOld())
	s.backlog.Add(workspace)
	return nil
}

func tooOld() timestamp { return timestampOf(time.Now().Add(-backlog.MaxAge)) }

func (s *socket) saveBookmark(ctx context.Context) error {
	saved, err := json.Marshal(bookmark{s.heard, s.backlog.Marks})
	if err != nil {
		return err
	}
	return s.receiver.Save(ctx, saved)
}

func (s *socket) missedAfter(c backlog.Conversation) timestamp {
	return backlog.Latest(s.gapFrom, s.backlog.Marks.Of(c))
}

func (s *socket) readBack(ctx context.Context, c backlog.Conversation) error {
	if c == workspace {
		return s.findRooms(ctx)
	}
	listed, err := s.recent(ctx, c)
	if err != nil {
		return err
	}
	after := s.missedAfter(c)
	for _, in := range listed {
		if in.Subtype == subtypeJoin && in.User == s.me.ID {
			after = backlog.Latest(after, in.TS) // what was said before the bot came was not said to it
		}
	}
	for _, in := range listed {
		thread := backlog.Conversation{Room: c.Room, Thread: string(in.Thread)}
		if in.Thread != "" && backlog.Latest(in.TS, in.LatestReply).After(s.missedAfter(thread)) {
			s.backlog.Add(thread)
		}
		if in.conversation() != c || !in.TS.After(after) {
			continue
		}
		err := s.accept(ctx, in, s.me.Team)
		if err != nil {
			return err
		}
	}
	return nil
}

// recent lists a room's whole last day, since a new reply shows there only on the message that it hangs on.
func (s *socket) recent(ctx context.Context, c backlog.Conversation) ([]message, error) {
	if c.Thread != "" {
		return s.replies(ctx, c, url.Values{"oldest": {string(s.missedAfter(c))}})
	}
	return s.messages(ctx, "/conversations.history", url.Values{"channel": {c.Room}, "oldest": {string(tooOld())}})
}

// findRooms adds the conversations that have no mark, such as a direct chat that began during the gap.
func (s *socket) findRooms(ctx context.Context) error {
	query := url.Values{"types": {"public_channel,private_channel,mpim,im"}, "exclude_archived": {"true"}}
	err := s.eachPage(ctx, "/users.conversations", query, func(p page) {
		for _, room := range p.Channels {
			s.backlog.Add(backlog.Conversation{Room: room.ID})
		}
	})
	if err != nil && !channel.AsError(err).Temporary {
		s.receiver.Warn("after an outage only known conversations are read back: " + err.Error())
	}
	return err
}

// replies lists a thread, with the message that it hangs on.
func (a *App) replies(ctx context.Context, thread backlog.Conversation, query url.Values) ([]message, error) {
	query.Set("channel", thread.Room)
	query.Set("ts", thread.Thread)
	return a.messages(ctx, "/conversations.replies", query)
}

// messages lists a conversation, oldest first.
func (a *App) messages(ctx context.Context, method string, query url.Values) (listed []message, _ error) {
	err := a.eachPage(ctx, method, query, func(p page) { listed = append(listed, p.Messages...) })
	for i := range listed {
		listed[i].Channel = query.Get("channel")
	}
	slices.SortFunc(listed, func(a, b message) int { return a.TS.Compare(b.TS) })
	// Each page of a thread repeats its first message.
	return slices.CompactFunc(listed, func(a, b message) bool { return a.TS == b.TS }), err
}

type page struct {
	Messages []message
	Channels []struct{ ID string }
	Metadata struct {
		Next string `json:"next_cursor"`
	} `json:"response_metadata"`
}

func (a *App) eachPage(ctx context.Context, method string, query url.Values, take func(page)) error {
	query.Set("limit", strconv.Itoa(pageSize))
	for range maxPages {
		var answer json.RawMessage
		err := a.api.Call(ctx, method+"?"+query.Encode(), nil, &answer)
		if err != nil {
			return err
		}
		var p page
		_ = json.Unmarshal(answer, &p) // a field of an unexpected type leaves the others to be read
		take(p)
		if p.Metadata.Next == "" {
			break
		}
		query.Set("cursor", p.Metadata.Next)
	}
	return nil
}
