package feishu

import (
	"context"
	"slices"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/config"
)

func (l *listener) convert(ctx context.Context, in message) (*channel.Message, error) {
	m := &channel.Message{
		ID:        in.ID,
		Origin:    channel.Origin(l.api.Connection, config.PeerDirect, in.sender),
		ReplyTo:   l.api.DirectChat(in.sender),
		SenderID:  in.sender,
		FromBot:   in.fromBot,
		Mentioned: slices.ContainsFunc(in.Mentions, func(who mention) bool { return l.isMe(string(who.ID)) }),
	}
	m.ReplyTo.ThreadId = in.firstOfThread()
	if in.kind == kindBundle {
		m.Forwarded = l.excerptsOf(in.ID)
	} else {
		m.Content = l.contentOf(in)
	}
	switch {
	case in.Thread == "" && in.Parent != "":
		m.Quoted = l.excerptsOf(in.Parent)
	case in.Thread != "" && !in.startsThread():
		m.Earlier = func(ctx context.Context, limit int) ([]channel.Excerpt, error) { return l.earlier(ctx, in, limit) }
	}
	if in.direct || in.fromBot {
		return m, nil
	}
	return m, l.placeInGroup(ctx, m, in)
}

func (l *listener) placeInGroup(ctx context.Context, m *channel.Message, in message) (err error) {
	first := in.firstOfThread()
	m.Origin = channel.Origin(l.api.Connection, config.PeerGroup, in.Chat)
	m.ReplyTo = l.api.Chat(in.Chat, first)
	m.Rooms = [][]string{{in.Chat}}
	m.SenderName = l.nameOf(ctx, in.sender)
	if first != "" {
		m.EnterThread(in.Chat + ":topic:" + first)
		m.Rooms = append(m.Rooms, []string{first})
	}
	if !m.Mentioned && in.Parent != "" {
		m.Mentioned, err = l.isMine(ctx, in.Parent)
	}
	return err
}

// excerptsOf gives a message, or the parts of a merged forward.
func (l *listener) excerptsOf(id string) channel.Excerpts {
	return func(ctx context.Context) ([]channel.Excerpt, error) {
		found, err := l.get(ctx, id)
		if err != nil {
			return nil, err
		}
		found = slices.DeleteFunc(found, func(m message) bool { return m.kind == kindBundle })
		if len(found) == 0 {
			return nil, &channel.Error{Message: "it has been recalled"}
		}
		slices.SortStableFunc(found, func(a, b message) int { return a.Time.Compare(b.Time) })
		return l.excerpts(found), nil
	}
}

// earlier gives a thread's first message, and the latest of those between that and in.
func (l *listener) earlier(ctx context.Context, in message, limit int) ([]channel.Excerpt, error) {
	if limit < 1 {
		return nil, nil
	}
	first, err := l.get(ctx, in.Root)
	if err != nil {
		return nil, err
	}
	first = slices.DeleteFunc(first, func(m message) bool { return m.ID != in.Root })
	// Listing a group's messages takes a permission that many apps lack. The first message alone is then all there is.
	others, err := l.list(ctx, in.conversation(), "", limit+1)
	if err != nil && channel.AsError(err).Temporary {
		return nil, err
	}
	others = slices.DeleteFunc(others, func(m message) bool { return m.ID == in.Root || !in.Time.After(m.Time) })
	others = others[max(len(first)+len(others)-limit, 0):]
	return l.excerpts(append(first, others...)), nil
}

func (l *listener) excerpts(messages []message) (excerpts []channel.Excerpt) {
	for _, m := range messages {
		name, _ := l.names.Peek(m.sender)
		excerpts = append(excerpts, channel.Excerpt{
			SenderID:   m.sender,
			SenderName: name,
			FromMe:     l.isMe(m.sender),
			FromBot:    m.fromBot,
			Content:    l.contentOf(m),
		})
	}
	return excerpts
}
