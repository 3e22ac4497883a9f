// Package backlog reads back what was said on a platform while no router listened.
package backlog

import (
	"context"
	"slices"
	"time"

	"github.com/brood-agents/brood/internal/channel"
)

const (
	shortestPause = time.Second
	longestPause  = 5 * time.Minute
	// waitingEvents is how many events may wait while one is stored, with the connection still being read.
	waitingEvents = 1024
)

// A Reader works through the conversations that may have missed messages, for the life of one connection.
// Platforms pace such reading, so it takes turns with live events, which never wait for a rate limit.
// It is not safe for concurrent use.
type Reader struct {
	// Marks are for the adapter to keep in its bookmark.
	Marks Marks

	read      func(context.Context, Conversation) error
	unread    []Conversation
	added     map[Conversation]bool
	pause     time.Duration
	notBefore time.Time
}

// NewReader starts with the marked conversations unread. The function read passes on what one of them has missed,
// oldest first. After a temporary error it is called again later, and after any other that conversation is given up.
func NewReader(marks Marks, read func(context.Context, Conversation) error) *Reader {
	r := &Reader{Marks: marks, read: read, added: map[Conversation]bool{}}
	for _, mark := range marks {
		r.Add(mark.Conversation)
	}
	return r
}

// Add lines a conversation up, unless it has been before.
func (r *Reader) Add(c Conversation) {
	if !r.added[c] {
		r.added[c] = true
		r.unread = append(r.unread, c)
	}
}

// IsBehind says whether any conversation is still unread.
func (r *Reader) IsBehind() bool { return len(r.unread) > 0 }

// ReadFirst comes before a live message is passed on, so that it does not overtake what its conversation has missed.
func (r *Reader) ReadFirst(ctx context.Context, c Conversation) {
	if !r.IsBehind() {
		return
	}
	r.Add(c)
	if time.Now().After(r.notBefore) {
		r.readOne(ctx, c)
	}
}

// Stored moves a conversation's mark up to a message, unless earlier ones may still be unread.
func (r *Reader) Stored(c Conversation, at Position) {
	if !slices.Contains(r.unread, c) {
		r.Marks = r.Marks.advanced(c, at)
	}
}

func (r *Reader) readOne(ctx context.Context, c Conversation) {
	i := slices.Index(r.unread, c)
	if i < 0 {
		return
	}
	r.unread = slices.Delete(r.unread, i, i+1)
	err := r.read(ctx, c)
	if err == nil || !channel.AsError(err).Temporary {
		r.pause = 0
		return
	}
	r.unread = append(r.unread, c)
	r.pause = min(max(2*r.pause, shortestPause), longestPause)
	r.notBefore = time.Now().Add(max(r.pause, channel.AsError(err).RetryAfter))
}

// due fires when the next conversation may be read, and never if there is none.
func (r *Reader) due() <-chan time.Time {
	if !r.IsBehind() {
		return nil
	}
	return time.After(time.Until(r.notBefore))
}

// Follow hands a connection's events from next to handle, and reads the backlog between them.
// It returns the first error of either, and handles the events that came before that of next.
func Follow[Event any](
	ctx context.Context, r *Reader,
	next func(context.Context) (Event, error), handle func(context.Context, Event) error,
) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	events := make(chan Event, waitingEvents)
	var broken error // set before events is closed
	go func() {
		defer close(events)
		broken = pump(ctx, next, events)
	}()
	for {
		select {
		case <-r.due():
			r.readOne(ctx, r.unread[0])
		case event, open := <-events:
			if !open {
				return broken
			}
			err := handle(ctx, event)
			if err != nil {
				return err
			}
		}
	}
}

func pump[Event any](ctx context.Context, next func(context.Context) (Event, error), events chan<- Event) error {
	for {
		event, err := next(ctx)
		if err != nil {
			return err
		}
		select {
		case events <- event:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
