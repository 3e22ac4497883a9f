package feishu

import (
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/channel/backlog"
)

const (
	eventMessage = "im.message.receive_v1"
	// maxCached bounds the names and the authors that a listener remembers.
	maxCached = 4096
	// nameTimeout leaves time to acknowledge an event within Feishu's three seconds.
	nameTimeout = time.Second
)

// A listener passes on the messages of one connection.
type listener struct {
	*App
	receiver channel.Receiver
	socket   *socket
	backlog  *backlog.Reader
	me       bot
	names    *lru.Cache[string, string] // by open id
	mine     *lru.Cache[string, bool]   // by message id: whether this bot wrote it
}

type bot struct {
	ID   string `json:"open_id"`
	Name string `json:"app_name"`
}

// A bookmark is stored as JSON, so its fields keep their names.
type bookmark struct{ Marks backlog.Marks }

func (a *App) newListener(receiver channel.Receiver, me bot) *listener {
	l := &listener{App: a, receiver: receiver, me: me}
	l.names, _ = lru.New[string, string](maxCached) // fails only for a size below 1
	l.mine, _ = lru.New[string, bool](maxCached)
	var saved bookmark
	_ = json.Unmarshal(receiver.Bookmark, &saved) // a new account has none
	l.backlog = backlog.NewReader(saved.Marks, l.readBack)
	return l
}

// Listen acknowledges an event once its message is stored. Feishu sends the others again, but
// after 15 seconds, 5 minutes, an hour and 6 hours, so known conversations are read back too.
func (a *App) Listen(ctx context.Context, receiver channel.Receiver) error {
	var info struct{ Bot bot }
	err := a.call(ctx, "/open-apis/bot/v3/info", nil, &info)
	if err != nil {
		return err
	}
	l := a.newListener(receiver, info.Bot)
	l.socket, err = a.dial(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = l.socket.conn.CloseNow() }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go l.socket.keepAlive(ctx)
	receiver.Up(l.me.Name)
	return backlog.Follow(ctx, l.backlog, l.socket.nextEvent, l.handle)
}

func (l *listener) handle(ctx context.Context, event frame) error {
	began := time.Now()
	in, isMessage := messageIn(event.payload)
	if isMessage {
		l.backlog.ReadFirst(ctx, in.conversation())
		err := l.accept(ctx, in)
		if err != nil {
			return err
		}
	}
	return l.socket.acknowledge(ctx, event, time.Since(began))
}

func (l *listener) accept(ctx context.Context, in message) error {
	m, err := l.convert(ctx, in)
	if err != nil {
		return err
	}
	err = l.receiver.Accept(ctx, m)
	if err != nil {
		return err
	}
	l.backlog.Stored(in.conversation(), in.Time)
	if in.startsThread() {
		l.backlog.Stored(in.chat(), in.Time)
	}
	saved, err := json.Marshal(bookmark{l.backlog.Marks})
	if err != nil {
		return err
	}
	return l.receiver.Save(ctx, saved)
}

// readBack passes on what a conversation has had since its mark.
func (l *listener) readBack(ctx context.Context, c backlog.Conversation) error {
	mark := l.backlog.Marks.Of(c)
	if mark == "" {
		return nil
	}
	tooOld := backlog.Position(strconv.FormatInt(time.Now().Add(-backlog.MaxAge).UnixMilli(), 10))
	missed, err := l.list(ctx, c, backlog.Latest(mark, tooOld), backlog.MaxMessages)
	if err != nil {
		return err
	}
	// A chat's list may hold replies in its threads. Those are left to the threads' own lists, which hold them all.
	missed = slices.DeleteFunc(missed, func(in message) bool { return in.conversation() != c && !in.startsThread() })
	for _, in := range missed {
		err := l.accept(ctx, in)
		if err != nil {
			return err
		}
		l.backlog.Add(in.conversation())
	}
	return nil
}

// nameOf returns a person's name, or "" if the app may not read it.
func (l *listener) nameOf(ctx context.Context, openID string) string {
	name, isKnown := l.names.Get(openID)
	if isKnown || l.api.NoNames {
		return name
	}
	ctx, cancel := context.WithTimeout(ctx, nameTimeout)
	defer cancel()
	var found data[struct{ User struct{ Name string } }]
	err := l.call(ctx, "/open-apis/contact/v3/users/"+url.PathEscape(openID)+"?user_id_type=open_id", nil, &found)
	if err == nil || !channel.AsError(err).Temporary {
		l.names.Add(openID, found.Data.User.Name)
	}
	return found.Data.User.Name
}

// isMine says whether this bot wrote a message. One that it may not read is not its own.
func (l *listener) isMine(ctx context.Context, id string) (bool, error) {
	mine, isKnown := l.mine.Get(id)
	if isKnown {
		return mine, nil
	}
	found, err := l.get(ctx, id)
	if err != nil && channel.AsError(err).Temporary {
		return false, err
	}
	mine = slices.ContainsFunc(found, func(m message) bool { return m.ID == id && l.isMe(m.sender) })
	l.mine.Add(id, mine)
	return mine, nil
}

// isMe knows both of the bot's ids: listed messages name it by its app.
func (l *listener) isMe(id string) bool { return id == l.me.ID || id == l.api.AppID }
