package slack

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/channel/backlog"
)

// pingEvery finds a connection that has died in silence.
const pingEvery = 30 * time.Second

type envelope struct {
	Type    string
	ID      string `json:"envelope_id"`
	Payload json.RawMessage
}

type acknowledgement struct {
	EnvelopeID string `json:"envelope_id"`
}

// A socket is one connection.
type socket struct {
	*App
	me struct {
		ID   string `json:"user_id"`
		Bot  string `json:"bot_id"`
		Team string `json:"team_id"`
		User string
	}
	receiver channel.Receiver
	conn     *websocket.Conn

	backlog *backlog.Reader
	heard   timestamp // as in the bookmark
	gapFrom timestamp // what this connection has missed is later than this
}

var errReconnect = errors.New("a new connection is asked for")

// Listen acknowledges an envelope once its message is stored. Slack sends the others again for some minutes,
// and what it has given up on is read back.
func (a *App) Listen(ctx context.Context, receiver channel.Receiver) error {
	s := &socket{App: a, receiver: receiver}
	err := a.api.Call(ctx, "/auth.test", struct{}{}, &s.me)
	if err != nil {
		return err
	}
	err = s.openBookmark(ctx)
	if err != nil {
		return err
	}
	s.conn, err = a.dial(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = s.conn.CloseNow() }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go keepAlive(ctx, s.conn)
	err = backlog.Follow(ctx, s.backlog, s.nextEnvelope, s.handle)
	if errors.Is(err, errReconnect) {
		return nil
	}
	return err
}

func (a *App) dial(ctx context.Context) (*websocket.Conn, error) {
	asApp := a.api
	asApp.Authorization = "Bearer " + string(a.api.AppToken)
	var opened struct{ URL string }
	err := asApp.Call(ctx, "/apps.connections.open", struct{}{}, &opened)
	if err != nil {
		return nil, err
	}
	return channel.Dial(ctx, opened.URL)
}

// keepAlive closes a connection that answers no ping, which its reader then reports.
func keepAlive(ctx context.Context, conn *websocket.Conn) {
	defer func() { _ = conn.CloseNow() }()
	for channel.Sleep(ctx, pingEvery) {
		pingCtx, cancel := context.WithTimeout(ctx, 2*pingEvery)
		err := conn.Ping(pingCtx)
		cancel()
		if err != nil {
			return
		}
	}
}

func (s *socket) nextEnvelope(ctx context.Context) (e envelope, err error) {
	err = wsjson.Read(ctx, s.conn, &e)
	return e, err
}

func (s *socket) handle(ctx context.Context, e envelope) (err error) {
	var p payload
	_ = json.Unmarshal(e.Payload, &p) // a field of an unexpected type leaves the others to be read
	switch e.Type {
	case "hello":
		s.receiver.Up(s.me.User)
	case "disconnect":
		return errReconnect
	case "slash_commands":
		err = s.receiver.Accept(ctx, s.convert(p.commandAsMention(), p.Team))
	case "events_api":
		if p.Event.Type == eventMessage || p.Event.Type == eventMention {
			err = s.acceptLive(ctx, p.Event, p.Team)
		}
	}
	if err != nil || e.ID == "" {
		return err
	}
	return wsjson.Write(ctx, s.conn, acknowledgement{e.ID})
}

func (s *socket) acceptLive(ctx context.Context, in message, team string) error {
	s.backlog.ReadFirst(ctx, in.conversation())
	if !s.backlog.IsBehind() {
		s.heard = backlog.Latest(s.heard, in.TS) // saved only if the message is stored
	}
	return s.accept(ctx, in, team)
}

// accept passes a message on if it is a new one, and moves the bookmark past it.
func (s *socket) accept(ctx context.Context, in message, team string) error {
	if in.isNew() {
		err := s.receiver.Accept(ctx, s.convert(in, team))
		if err != nil {
			return err
		}
	}
	s.backlog.Stored(in.conversation(), in.TS)
	return s.saveBookmark(ctx)
}
