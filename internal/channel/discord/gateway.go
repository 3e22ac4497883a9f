package discord

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"golang.org/x/sync/errgroup"

	"github.com/brood-agents/brood/internal/channel"
)

type opcode int

// Discord's documentation calls a ping a heartbeat.
const (
	opDispatch       opcode = 0
	opPing           opcode = 1
	opIdentify       opcode = 2
	opResume         opcode = 6
	opReconnect      opcode = 7
	opInvalidSession opcode = 9
	opHello          opcode = 10
	opPingAck        opcode = 11
)

// The codes with which the gateway closes a connection.
const (
	closeSessionInvalid    websocket.StatusCode = 4003
	closeBadToken          websocket.StatusCode = 4004
	closeBadSequence       websocket.StatusCode = 4007
	closeSessionTimedOut   websocket.StatusCode = 4009
	closeBadShard          websocket.StatusCode = 4010
	closeShardingRequired  websocket.StatusCode = 4011
	closeBadVersion        websocket.StatusCode = 4012
	closeBadIntents        websocket.StatusCode = 4013
	closeIntentsNotAllowed websocket.StatusCode = 4014
)

const (
	// intents asks for guilds, their messages, direct messages, and the content of messages.
	intents = 1<<0 | 1<<9 | 1<<12 | 1<<15
	// eventBacklog is how many events may wait while one is stored, with pings still being answered.
	eventBacklog     = 1024
	handshakeTimeout = 30 * time.Second
)

type frame struct {
	Op   opcode          `json:"op"`
	Data json.RawMessage `json:"d"`
	Seq  int64           `json:"s,omitempty"`
	Type string          `json:"t,omitempty"`
}

// A bookmark lets another router resume the gateway's session, or read what a dead one has missed.
// It moves past a message only once that is stored. It is stored as JSON, so its fields keep their names.
type bookmark struct {
	Session, URL string
	Seq          int64
	Me           user
	// Last is the newest message stored from each conversation.
	Last map[string]snowflake
	// Behind is set from the start of a new session until the gap before it has been read.
	Behind bool
}

// A gateway is one connection to Discord's gateway.
type gateway struct {
	*Bot
	bookmark
	receiver channel.Receiver
	conn     *websocket.Conn
	rooms    map[string]room
	ownRoles map[string]string // by guild

	latestSeq    atomic.Int64 // that has been read, whether or not its event is stored yet
	pingAnswered atomic.Bool
}

var errReconnect = errors.New("the gateway asks for a new connection")

// Listen resumes the bookmark's session if there is one.
func (b *Bot) Listen(ctx context.Context, receiver channel.Receiver) (err error) {
	g := &gateway{Bot: b, receiver: receiver, rooms: map[string]room{}, ownRoles: map[string]string{}}
	err = json.Unmarshal(receiver.Bookmark, &g.bookmark)
	if err != nil || g.Last == nil {
		g.bookmark = bookmark{Last: map[string]snowflake{}}
	}
	g.conn, err = g.dial(ctx)
	if err != nil {
		return err
	}
	// Closing in good order would end the session, which the next router needs.
	defer func() { _ = g.conn.CloseNow() }()
	err = g.run(ctx)
	if errors.Is(err, errReconnect) {
		return nil
	}
	code := websocket.CloseStatus(err)
	switch code {
	case closeSessionInvalid, closeBadSequence, closeSessionTimedOut:
		return g.forgetSession(ctx)
	case closeIntentsNotAllowed:
		return &channel.Error{Message: "switch on the bot's Message Content intent in Discord's developer portal"}
	case closeBadToken, closeBadShard, closeShardingRequired, closeBadVersion, closeBadIntents:
		return &channel.Error{Message: fmt.Sprintf("the gateway refused the bot with code %d; check its token", code)}
	default:
		return err
	}
}

// dial falls back on the gateway's own address, since a session's host can be gone for good.
func (g *gateway) dial(ctx context.Context) (*websocket.Conn, error) {
	dial := func(url string) (*websocket.Conn, error) {
		return channel.Dial(ctx, strings.TrimRight(url, "/")+"/?v=10&encoding=json")
	}
	if g.Session != "" {
		conn, err := dial(g.URL)
		if err == nil {
			return conn, nil
		}
	}
	var found struct{ URL string }
	err := g.api.Call(ctx, "/gateway/bot", nil, &found)
	if err != nil {
		return nil, err
	}
	return dial(found.URL)
}

func (g *gateway) saveBookmark(ctx context.Context) error {
	data, err := json.Marshal(g.bookmark)
	if err != nil {
		return err
	}
	return g.receiver.Save(ctx, data)
}

func (g *gateway) forgetSession(ctx context.Context) error {
	g.Session = ""
	g.Seq = 0
	return g.saveBookmark(ctx)
}

func (g *gateway) send(ctx context.Context, op opcode, data any) error {
	raw, err := json.Marshal(data)
	if err != nil {
		return err
	}
	return wsjson.Write(ctx, g.conn, frame{Op: op, Data: raw})
}

func (g *gateway) run(ctx context.Context) error {
	pingEvery, err := g.handshake(ctx)
	if err != nil {
		return err
	}
	g.latestSeq.Store(g.Seq)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return g.keepAlive(ctx, pingEvery) })
	group.Go(func() error { return g.handleEvents(ctx) })
	return group.Wait()
}

func (g *gateway) handshake(ctx context.Context) (pingEvery time.Duration, _ error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	var hello struct {
		Op opcode
		D  struct {
			Millis float64 `json:"heartbeat_interval"`
		}
	}
	err := wsjson.Read(ctx, g.conn, &hello)
	if err != nil {
		return 0, err
	}
	if hello.Op != opHello || hello.D.Millis < 1 {
		return 0, errors.New("the gateway did not say hello")
	}
	pingEvery = time.Duration(hello.D.Millis) * time.Millisecond
	token := string(g.api.Token)
	if g.Session != "" {
		return pingEvery, g.send(ctx, opResume, resume{token, g.Session, g.Seq})
	}
	return pingEvery, g.send(ctx, opIdentify, identify{token, intents, properties{runtime.GOOS, "brood", "brood"}})
}

type resume struct {
	Token   string `json:"token"`
	Session string `json:"session_id"`
	Seq     int64  `json:"seq"`
}

type identify struct {
	Token      string     `json:"token"`
	Intents    int        `json:"intents"`
	Properties properties `json:"properties"`
}

type properties struct {
	OS      string `json:"os"`
	Browser string `json:"browser"`
	Device  string `json:"device"`
}

func (g *gateway) ping(ctx context.Context) error {
	seq := g.latestSeq.Load()
	if seq == 0 {
		return g.send(ctx, opPing, nil)
	}
	return g.send(ctx, opPing, seq)
}

func (g *gateway) keepAlive(ctx context.Context, interval time.Duration) error {
	g.pingAnswered.Store(true)
	wait := rand.N(interval) // Discord asks for the first ping at a random time
	for channel.Sleep(ctx, wait) {
		answered := g.pingAnswered.Swap(false)
		if !answered {
			return errors.New("the gateway stopped answering")
		}
		err := g.ping(ctx)
		if err != nil {
			return err
		}
		wait = interval
	}
	return ctx.Err()
}

// handleEvents works through what has been read before it reports a broken connection.
func (g *gateway) handleEvents(ctx context.Context) error {
	events := make(chan frame, eventBacklog)
	readErr := make(chan error, 1)
	go func() {
		readErr <- g.readFrames(ctx, events)
		close(events)
	}()
	for event := range events {
		err := g.handle(ctx, event)
		if err != nil {
			return err
		}
	}
	return <-readErr
}

// readFrames deals with pings itself, and passes all else on.
func (g *gateway) readFrames(ctx context.Context, events chan<- frame) error {
	for {
		var f frame
		err := wsjson.Read(ctx, g.conn, &f)
		if err != nil {
			return err
		}
		switch f.Op {
		case opPingAck:
			g.pingAnswered.Store(true)
		case opPing:
			err = g.ping(ctx)
			if err != nil {
				return err
			}
		default:
			g.latestSeq.Store(max(g.latestSeq.Load(), f.Seq))
			select {
			case events <- f:
			case <-ctx.Done():
			}
		}
	}
}

func (g *gateway) handle(ctx context.Context, f frame) error {
	resumable := string(f.Data) == "true"
	switch {
	case f.Op == opInvalidSession && !resumable:
		return errors.Join(g.forgetSession(ctx), errReconnect)
	case f.Op == opInvalidSession, f.Op == opReconnect:
		return errReconnect
	case f.Op != opDispatch:
		return nil
	}
	switch f.Type {
	case "READY":
		return g.onReady(ctx, f)
	case "RESUMED":
		return g.onConnected(ctx)
	case "GUILD_CREATE": // a bot that joins again has a new role
		clear(g.ownRoles)
		return nil
	case "MESSAGE_CREATE":
		return g.onMessage(ctx, f)
	default:
		return nil
	}
}

func (g *gateway) onReady(ctx context.Context, f frame) error {
	var ready struct {
		User    user
		Session string `json:"session_id"`
		URL     string `json:"resume_gateway_url"`
	}
	err := json.Unmarshal(f.Data, &ready)
	if err != nil {
		return err
	}
	g.bookmark = bookmark{
		Session: ready.Session,
		URL:     ready.URL,
		Seq:     f.Seq,
		Me:      ready.User,
		Last:    g.Last,
		Behind:  true,
	}
	// A bot may open only so many sessions a day, so this one is saved before anything else can fail.
	err = g.saveBookmark(ctx)
	if err != nil {
		return err
	}
	return g.onConnected(ctx)
}

func (g *gateway) onConnected(ctx context.Context) error {
	g.receiver.Up(g.Me.Username)
	return g.catchUp(ctx)
}

func (g *gateway) onMessage(ctx context.Context, f frame) error {
	var m message
	_ = json.Unmarshal(f.Data, &m) // a field of an unexpected type leaves the others to be read
	if m.ID == "" || m.Author.Bot {
		return nil
	}
	err := g.catchUp(ctx)
	if err != nil {
		return err
	}
	err = g.accept(ctx, &m)
	if err != nil {
		return err
	}
	g.Seq = f.Seq
	return g.saveBookmark(ctx)
}
