// Package channel is what brood needs of a chat platform. Each platform has a package below it.
package channel

import (
	"context"
	"net/http"
	"time"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/channel/markup"
	"github.com/brood-agents/brood/internal/config"
)

// A Channel is one account on a platform. It is also a Listener or a Webhook.
// Its errors hold no token.
type Channel interface {
	// Style is the platform's markup and size limit.
	Style() *markup.Style
	// Send makes one attempt at one message in that style. The key is the same on every attempt.
	Send(ctx context.Context, to *storev1.ChatAddress, text, key string) error
	// Typing shows that a message is being worked on, and returns when to say so again.
	Typing(ctx context.Context, m *Message) (time.Duration, error)
}

// A Listener hears messages over a connection that one router holds.
type Listener interface {
	// Listen holds one connection. It returns nil if the platform asks for a new one.
	Listen(ctx context.Context, receiver Receiver) error
}

// A Webhook is called by its platform, at any router.
type Webhook interface {
	// Serve answers one call, which may bring messages for others of the accounts too.
	Serve(w http.ResponseWriter, req *http.Request, accounts []*config.Account, accept Accept)
}

// Accept returns nil once a message has been stored or turned away for good.
// Only then may the platform be told that it arrived. The same message may be given again.
type Accept func(context.Context, *Message) error

// A Receiver is the router's end of a connection.
type Receiver struct {
	Accept Accept
	// Up says that the connection works, and under which name.
	Up func(bot string)
	// Bookmark is what Save was last given, on any router.
	Bookmark []byte
	Save     func(context.Context, []byte) error
}

// A Message is one that a platform has passed on.
type Message struct {
	// ID is unique within the account, and the same whenever the message comes again.
	ID      string
	Origin  *broodv1.Origin
	ReplyTo *storev1.ChatAddress
	// Rooms are the ids under which the config may list the conversation: the outer level, and then the inner
	// one, each with the closest id first. A direct message has none.
	Rooms                [][]string
	SenderID, SenderName string
	FromBot              bool
	// Mentioned is set by a mention of the bot or a reply to it.
	Mentioned bool
	Text      string
	// Images are fetched only for a sender who is let in.
	Images []Fetch
	// Unread counts attachments of other kinds.
	Unread int
}

// Fetch downloads an attachment.
type Fetch func(context.Context) ([]byte, error)

// Direct says whether the message is from a conversation with one person.
func (m *Message) Direct() bool { return m.Origin.GetPeer().GetKind() == string(config.PeerDirect) }

// Origin starts the origin of a message to an account.
func Origin(c config.Connection, kind config.PeerKind, peer string) *broodv1.Origin {
	return &broodv1.Origin{
		Channel:   string(c.Platform),
		AccountId: c.ID,
		Peer:      &broodv1.Peer{Kind: string(kind), Id: peer},
	}
}

// EnterThread makes the message's conversation a thread of what it was.
func (m *Message) EnterThread(peer string) {
	parent := m.Origin.GetPeer()
	m.Origin.ParentPeer = parent
	m.Origin.Peer = &broodv1.Peer{Kind: parent.GetKind(), Id: peer}
}

// Sleep waits, and reports whether ctx has lasted.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
