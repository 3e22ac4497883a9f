package mcp

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// errUnreachable marks a request that never left, for want of a connection.
var errUnreachable = errors.New("cannot be reached")

// A connection is one Caller's to one server.
type connection struct {
	life context.Context // ends when the connection is closed for good
	end  context.CancelCauseFunc

	// The server's mu guards these.
	requests int // under way
	lastUsed time.Time
	idle     *time.Timer

	mu      sync.Mutex
	session *sdk.ClientSession // nil until it is needed, and once it has ended
}

// forget makes the next request connect anew, unless another has done so already.
func (c *connection) forget(session *sdk.ClientSession) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session == session {
		c.session = nil
	}
}

// request makes one request on a caller's connection. If a server at a URL has lost
// the session, and certainly did not take the request, it is sent once more in a new one.
func (s *server) request(ctx context.Context, caller Caller, timeout time.Duration,
	send func(context.Context, *sdk.ClientSession) error,
) error {
	c, err := s.acquire(caller)
	if err != nil {
		return fmt.Errorf("%w: %w", errUnreachable, err)
	}
	defer s.release(caller, c)
	for isRepeat := false; ; isRepeat = true {
		session, err := s.session(c)
		if err != nil {
			return fmt.Errorf("%w: %w", errUnreachable, err)
		}
		sent := &receipt{}
		attempt, cancel := context.WithTimeout(context.WithValue(ctx, receiptKey{}, sent), timeout)
		err = send(attempt, session)
		cancel()
		neverLeft := s.URL != "" && !sent.posted.Load() && errors.Is(err, sdk.ErrConnectionClosed)
		if isRepeat || !sent.sessionGone.Load() && !neverLeft {
			return err
		}
		c.forget(session)
		go session.Close() // it waits for other requests
	}
}

// session returns a connection's session, and connects if need be.
func (s *server) session(c *connection) (*sdk.ClientSession, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session != nil {
		return c.session, nil
	}
	life, end := context.WithCancel(c.life)
	tooSlow := time.AfterFunc(s.ConnectTimeout, end)
	session, err := s.connect(life, end)
	if !tooSlow.Stop() {
		err = fmt.Errorf("it did not answer in %s", s.ConnectTimeout)
	}
	if err != nil {
		end()
		return nil, err
	}
	c.session = session
	context.AfterFunc(life, func() { _ = session.Close() })
	go func() {
		_ = session.Wait() // however it ends, the next request connects anew
		c.forget(session)
		end()
	}()
	return session, nil
}

func (s *server) connect(life context.Context, end context.CancelFunc) (*sdk.ClientSession, error) {
	client := sdk.NewClient(&sdk.Implementation{Name: "brood", Version: "1"}, &sdk.ClientOptions{
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) {
			s.mu.Lock()
			defer s.mu.Unlock()
			if !s.due.IsZero() {
				s.due = time.Now()
			}
		},
	})
	if s.Command == "" {
		return s.connectHTTP(life, client)
	}
	transport, err := s.startProgram(life, end)
	if err != nil {
		return nil, err
	}
	return client.Connect(life, transport, nil)
}

var anyURL = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(https?://)(?:[^/@\s"]*@)?([^/?\s"]+)[^\s"]*`)
})

// redact masks the known secrets in a text, and leaves only the host of a URL, since the rest often holds a key.
func (s *server) redact(text string) string { return anyURL().ReplaceAllString(s.mask(text), "$1$2") }
