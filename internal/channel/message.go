package channel

import (
	"context"
	"fmt"
	"slices"
	"strings"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
)

// A Message is one that a platform has passed on. An adapter passes on all that a person sends, addressed to the bot
// or not, and puts each thing in its own field as plain text. The router marks, fences and bounds it for the model.
// It calls the functions in a message only for a sender who is let in, and the model is told if one fails.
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
	// OpensChat is set for what an app sends by itself when a person opens the chat. It gets a greeting, and no run.
	OpensChat bool
	// Content is the sender's own. Only its text can be a command.
	Content
	// Quoted gives the message that this one replies to, or the part of it that the sender chose. It may be nil.
	Quoted Excerpts
	// Forwarded gives what the sender has passed on from elsewhere. It may be nil.
	Forwarded Excerpts
	// Earlier gives what stands before this message in its thread, oldest first: the message that the thread hangs
	// on, and the latest others, up to limit in all. It may be nil. The router calls it for the first message
	// of a thread that it answers, and drops what is from senders whom the config does not let be heard.
	// Talk that an adapter has passed on needs no such function: the router keeps that itself.
	Earlier func(ctx context.Context, limit int) ([]Excerpt, error)
}

// Content is what one message holds.
type Content struct {
	Text string
	// Links are those whose address the text does not show.
	Links  []Link
	Images []Fetch
	// Documents go into the user's folder.
	Documents []Document
	// Unreadable describes each thing that a model cannot be given, in a few words with their article:
	// "a sticker (👍)", "a location: 35.5, 139.5", "a voice message". A kind of message that the
	// adapter does not know belongs here too, so that nothing is dropped in silence.
	Unreadable []string
}

// IsEmpty says whether there is nothing at all.
func (c Content) IsEmpty() bool {
	return strings.TrimSpace(c.Text) == "" && len(c.Links)+len(c.Images)+len(c.Documents)+len(c.Unreadable) == 0
}

// Described writes an entry for Content.Unreadable: a thing, with those of its details that are not empty.
func Described(thing string, details ...string) string {
	details = slices.DeleteFunc(slices.Clone(details), func(detail string) bool { return detail == "" })
	if len(details) == 0 {
		return thing
	}
	return thing + " (" + strings.Join(details, "; ") + ")"
}

// Location is Described for a place on the map.
func Location(latitude, longitude float64, details ...string) string {
	return Described(fmt.Sprintf("a location: %v, %v", latitude, longitude), details...)
}

// IsImage says whether a model can be shown a file of this type. Any other file is a document.
func IsImage(mediaType string) bool {
	return slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType)
}

// A Link is an address behind some words.
type Link struct{ Words, URL string }

// A Document is a file that is not shown as an image.
type Document struct {
	// Name is as the sender gave it, and may be empty. The router makes it fit for a folder.
	Name  string
	Fetch Fetch
}

// Fetch downloads an attachment.
type Fetch func(context.Context) ([]byte, error)

// An Excerpt is another message that the sender has seen.
// Its files are fetched if it is quoted or forwarded, and otherwise only named.
type Excerpt struct {
	// Either may be empty, if the platform does not say.
	SenderID, SenderName string
	// Roles are the sender's, where the config can let people in by role.
	Roles []string
	// FromMe is set if this account's bot wrote it, and FromBot if any bot did.
	FromMe, FromBot bool
	Content
}

// Excerpts fetches other messages, oldest first.
type Excerpts func(context.Context) ([]Excerpt, error)

// Given returns excerpts that need no fetching.
func Given(excerpts ...Excerpt) Excerpts {
	return func(context.Context) ([]Excerpt, error) { return excerpts, nil }
}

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
