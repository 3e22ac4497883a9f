// Package channel is what brood needs of a chat platform. Each platform has a package below it.
package channel

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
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

// A FileSender is a Channel that can send files. On any other, the chat is told that a file was left out.
type FileSender interface {
	// SendFile makes one attempt at one file, as a message of its own. The key is as in Send.
	// An error that is not temporary gives up this file alone, and the chat is told.
	SendFile(ctx context.Context, to *storev1.ChatAddress, file File, key string) error
}

// MaxFileBytes is the size of the largest file that is sent to a chat, or taken from one.
const MaxFileBytes = 20 << 20

// A File goes with a reply. It is not empty.
type File struct {
	Name      string // with no directory
	MediaType string // such as "image/png", with no parameters
	Data      []byte
}

// IsPicture says whether the file is of a type that every platform can show in the chat.
func (f File) IsPicture() bool { return f.MediaType == "image/png" || f.MediaType == "image/jpeg" }

// A ThreadOpener is a Channel that can give a sub-agent a thread of its own.
type ThreadOpener interface {
	// OpenThread opens a thread in a conversation, and returns the very ReplyTo that messages in it will have.
	// It returns nil and no error where there can be none, as in a thread or on some platforms a direct chat.
	// The title is one line of plain text, of at most MaxTitleBytes. The key is as in Send.
	OpenThread(ctx context.Context, in *storev1.ChatAddress, title, key string) (*storev1.ChatAddress, error)
}

// MaxTitleBytes is what every platform takes as the name of a thread.
const MaxTitleBytes = 90

// A Listener hears messages over a connection that one router holds.
type Listener interface {
	// Listen holds one connection. It returns nil if the platform asks for a new one.
	Listen(ctx context.Context, receiver Receiver) error
}

// A Webhook is called by its platform, at any router.
type Webhook interface {
	// Serve answers one call, which may bring messages for others of the accounts too.
	Serve(w http.ResponseWriter, req *http.Request, accounts []*config.Account, inbox Inbox)
}

// An Inbox takes what a platform passes on. Only once a call has returned nil may the platform
// be told that the thing arrived. The same thing may be given again.
type Inbox struct {
	// Accept stores a message, or turns it away for good.
	Accept func(context.Context, *Message) error
	// AcceptAsOne is Accept for what a person sent in one go and the platform has cut up, such as a long paste or an
	// album. The pieces are from one sender in one conversation, in order, and get one answer. None may be
	// acknowledged before it returns. After a crash they may come again, with later ones behind them.
	AcceptAsOne func(ctx context.Context, pieces []*Message) error
	// Fail makes a delivery a failed one, though the platform took it at first.
	Fail func(context.Context, Failure) error
}

// A Failure is a platform's later word that a message did not arrive.
type Failure struct {
	// Account is the name of the account that sent the message.
	Account string
	// Key is the one that Send or SendFile was given. An adapter has the platform carry it along.
	Key    string
	Reason string
	// At is when it failed, by the platform's clock. A notice from before a resend does not count against that.
	At time.Time
}

// PieceKey is the key of one of a delivery's messages, counted from 0.
func PieceKey(deliveryID string, piece int) string { return deliveryID + "#" + strconv.Itoa(piece) }

// Piece undoes PieceKey. A key may also be of another program that sends through the same account.
func (f Failure) Piece() (deliveryID string, piece int, isOurs bool) {
	at := strings.LastIndex(f.Key, "#")
	number, err := strconv.ParseUint(f.Key[at+1:], 10, 16)
	return f.Key[:max(at, 0)], int(number), at > 0 && err == nil
}

// A Receiver is the router's end of a connection.
type Receiver struct {
	Inbox
	// Up says that the connection works, and under which name.
	Up func(bot string)
	// Warn tells the operator of a setting on the platform's side that keeps messages from the bot.
	Warn func(advice string)
	// Bookmark is what Save was last given, on any router.
	Bookmark []byte
	Save     func(context.Context, []byte) error
}

// Sleep waits, and reports whether ctx has lasted.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
