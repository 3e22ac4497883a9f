package feishu

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/brood-agents/brood/internal/channel"
)

const (
	defaultPingEvery = 2 * time.Minute
	// pongGrace is added to two pings' time, after which a silent connection counts as dead.
	pongGrace = 10 * time.Second
)

// A socket is one long connection. Feishu gives each event to only one of an app's connections.
type socket struct {
	conn      *websocket.Conn
	service   uint64
	pingEvery atomic.Int64 // a time.Duration
	joiner    joiner
}

// settings come with the connection's address, and again in any pong.
type settings struct {
	PingSeconds int `json:"PingInterval"`
}

func (a *App) dial(ctx context.Context) (*socket, error) {
	credentials := struct{ AppID, AppSecret string }{a.api.AppID, string(a.api.AppSecret)}
	var endpoint data[struct {
		URL          string
		ClientConfig settings
	}]
	err := a.api.Call(ctx, "/callback/ws/endpoint", credentials, &endpoint)
	if err != nil {
		return nil, err
	}
	address, err := url.Parse(endpoint.Data.URL)
	if err != nil {
		return nil, errors.New("the address of the long connection is not a URL") // and err would quote its ticket
	}
	s := &socket{joiner: newJoiner()}
	s.service, _ = strconv.ParseUint(address.Query().Get("service_id"), 10, 32)
	s.pingEvery.Store(int64(defaultPingEvery))
	s.adopt(endpoint.Data.ClientConfig)
	s.conn, err = channel.Dial(ctx, endpoint.Data.URL)
	return s, err
}

func (s *socket) adopt(given settings) {
	if given.PingSeconds > 0 {
		s.pingEvery.Store(int64(time.Duration(given.PingSeconds) * time.Second))
	}
}

// keepAlive pings until the connection fails, which its reader reports.
func (s *socket) keepAlive(ctx context.Context) {
	for s.conn.Write(ctx, websocket.MessageBinary, pingFrame(s.service)) == nil {
		channel.Sleep(ctx, time.Duration(s.pingEvery.Load()))
	}
}

// nextEvent returns the last frame of an event, with the whole event as its payload.
func (s *socket) nextEvent(ctx context.Context) (frame, error) {
	for {
		f, err := s.read(ctx)
		if err != nil {
			return f, err
		}
		switch f.headers["type"] {
		case typePong:
			var given settings
			_ = json.Unmarshal(f.payload, &given) // a pong need not have any
			s.adopt(given)
		case typeEvent:
			payload, isWhole := s.joiner.add(f)
			if isWhole {
				f.payload = payload
				return f, nil
			}
		}
	}
}

func (s *socket) read(ctx context.Context) (frame, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Duration(s.pingEvery.Load())+pongGrace)
	defer cancel()
	messageType, message, err := s.conn.Read(ctx)
	if err != nil || messageType != websocket.MessageBinary {
		return frame{}, err
	}
	return decodeFrame(message)
}

func (s *socket) acknowledge(ctx context.Context, event frame, took time.Duration) error {
	return s.conn.Write(ctx, websocket.MessageBinary, event.acknowledgement(took.Milliseconds()))
}
