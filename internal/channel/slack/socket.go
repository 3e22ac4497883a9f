package slack

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/config"
)

// pingEvery finds a connection that has died in silence.
const pingEvery = 30 * time.Second

type envelope struct {
	Type    string
	ID      string `json:"envelope_id"`
	Payload json.RawMessage
}

type payload struct {
	Team  string `json:"team_id"`
	Event event
	// The rest is for a slash command.
	Command, Text string
	Trigger       string `json:"trigger_id"`
	User          string `json:"user_id"`
	Channel       string `json:"channel_id"`
}

type event struct {
	Type, Subtype, User, Text, Channel, TS string

	ChannelType string `json:"channel_type"`
	Thread      string `json:"thread_ts"`
	ParentUser  string `json:"parent_user_id"`
	Bot         string `json:"bot_id"`
	Files       []struct {
		Mimetype string
		URL      string `json:"url_private"`
	}
}

// A socket is one connection.
type socket struct {
	*App
	me struct {
		ID   string `json:"user_id"`
		User string
	}
}

type acknowledgement struct {
	EnvelopeID string `json:"envelope_id"`
}

// Listen acknowledges an envelope once its message is stored. Slack sends the others again.
func (a *App) Listen(ctx context.Context, receiver channel.Receiver) error {
	s := &socket{App: a}
	err := a.api.Call(ctx, "/auth.test", struct{}{}, &s.me)
	if err != nil {
		return err
	}
	conn, err := a.dial(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.CloseNow() }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go keepAlive(ctx, conn)
	for {
		var e envelope
		err := wsjson.Read(ctx, conn, &e)
		if err != nil {
			return err
		}
		switch e.Type {
		case "hello":
			receiver.Up(s.me.User)
		case "disconnect":
			return nil
		}
		m := s.messageIn(e)
		if m != nil {
			err = receiver.Accept(ctx, m)
		}
		if err == nil && e.ID != "" {
			err = wsjson.Write(ctx, conn, acknowledgement{e.ID})
		}
		if err != nil {
			return err
		}
	}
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

// messageIn returns nil for an envelope that holds no message.
func (s *socket) messageIn(e envelope) *channel.Message {
	var p payload
	err := json.Unmarshal(e.Payload, &p)
	if err != nil {
		return nil
	}
	in := p.Event
	if e.Type == "slash_commands" {
		in = p.commandAsMention()
	}
	if !in.isNewMessage() {
		return nil
	}
	m := s.convert(in)
	m.Origin.TeamId = p.Team
	return m
}

func (p payload) commandAsMention() event {
	text := p.Command + " " + p.Text
	// Slack keeps some names to itself, so "/brood status" stands for "/status".
	if p.Command == "/brood" {
		text = "/" + cmp.Or(strings.TrimSpace(p.Text), "help")
	}
	return event{Type: "app_mention", User: p.User, Channel: p.Channel, TS: p.Trigger, Text: text}
}

// isNewMessage leaves out edits, joins and the like.
func (e event) isNewMessage() bool {
	isMessage := e.Type == "message" || e.Type == "app_mention"
	return isMessage && slices.Contains([]string{"", "file_share", "thread_broadcast"}, e.Subtype)
}

var unescape = strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">").Replace

func (s *socket) convert(in event) *channel.Message {
	mention := "<@" + s.me.ID + ">"
	text := cmp.Or(strings.TrimSpace(strings.TrimPrefix(in.Text, mention)), in.Text)
	m := &channel.Message{
		ID:        in.Channel + ":" + in.TS, // a mention comes as two events, which share this id
		Origin:    channel.Origin(s.api.Connection, config.PeerDirect, in.User),
		ReplyTo:   s.api.Chat(in.Channel, in.Thread),
		SenderID:  in.User,
		FromBot:   in.Bot != "" || in.User == s.me.ID,
		Mentioned: in.Type == "app_mention" || strings.Contains(in.Text, mention) || in.ParentUser == s.me.ID,
		Content:   channel.Content{Text: unescape(text)},
	}
	isDirect := in.ChannelType == "im" || strings.HasPrefix(in.Channel, "D")
	if !isDirect {
		m.Origin = channel.Origin(s.api.Connection, config.PeerChannel, in.Channel)
		m.Rooms = [][]string{{in.Channel}}
		if in.Thread != "" {
			m.EnterThread(in.Channel + ":thread:" + in.Thread)
		}
	}
	for _, file := range in.Files {
		if !strings.HasPrefix(file.Mimetype, "image/") || !s.isOwnFile(file.URL) {
			m.Unreadable = append(m.Unreadable, "a file")
			continue
		}
		fetch := func(ctx context.Context) ([]byte, error) { return s.api.Download(ctx, file.URL) }
		m.Images = append(m.Images, fetch)
	}
	return m
}

// isOwnFile says whether Slack hosts a file. A shared file can lie anywhere, and the token must not follow it there.
func (a *App) isOwnFile(address string) bool {
	file, fileErr := url.Parse(address)
	api, apiErr := url.Parse(a.api.APIURL)
	if fileErr != nil || apiErr != nil {
		return false
	}
	return file.Scheme == api.Scheme && (file.Host == api.Host || file.Host == "files."+api.Host)
}
