package backlog

import (
	"cmp"
	"slices"
	"time"
)

const (
	// MaxAge keeps an account that was off for long from answering all that it missed.
	MaxAge = 24 * time.Hour
	// MaxMessages is how far one conversation is read.
	MaxMessages = 1000
	// MaxFollowed is how many conversations a bookmark keeps.
	MaxFollowed = 200
)

// A Position is a message's id or time, in decimal, with the same number of digits after any point.
// A later one is larger, and the empty one comes before all others.
type Position string

// Compare orders positions by time.
func (a Position) Compare(b Position) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }

// After says whether a is later than b.
func (a Position) After(b Position) bool { return a.Compare(b) > 0 }

// Latest returns the latest of some positions.
func Latest(positions ...Position) Position { return slices.MaxFunc(positions, Position.Compare) }

// A Conversation is what a platform lists in one call: a room without its threads, or one thread.
// It is stored as JSON, so its fields keep their names.
type Conversation struct {
	Room   string
	Thread string `json:",omitempty"`
	// Direct is set where neither the room's id nor a listed message shows that it is a chat with one person.
	Direct bool `json:",omitempty"`
}

// A Mark says that a conversation's messages are stored, up to and with Last.
type Mark struct {
	Conversation
	Last Position
}

// Marks are those of the conversations that were last heard from, the latest first.
type Marks []Mark

// Of returns a conversation's position, which is empty if it has no mark.
func (m Marks) Of(c Conversation) Position {
	i := slices.IndexFunc(m, func(mark Mark) bool { return mark.Conversation == c })
	if i < 0 {
		return ""
	}
	return m[i].Last
}

func (m Marks) advanced(c Conversation, to Position) Marks {
	if !to.After(m.Of(c)) {
		return m
	}
	others := slices.DeleteFunc(m, func(mark Mark) bool { return mark.Conversation == c })
	return append(Marks{{c, to}}, others[:min(len(others), MaxFollowed-1)]...)
}
