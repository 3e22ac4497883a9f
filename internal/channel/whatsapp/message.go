package whatsapp

import (
	"cmp"
	"context"
	"net/url"
	"strings"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/config"
)

type media struct {
	ID, Caption, Filename string
	Voice                 bool
}

type choice struct{ Title string }

type message struct {
	ID, Type string
	// From is left out for a person who hides their number behind a username.
	From   string
	UserID string `json:"from_user_id"`
	// Context names the message that this one replies to, and gives nothing of its content.
	Context struct {
		ID, From       string
		Forwarded      bool
		OftenForwarded bool `json:"frequently_forwarded"`
	}

	Text                          textBody
	Image, Document, Audio, Video *media
	Location                      *struct {
		Latitude, Longitude float64
		Name, Address       string
	}
	Contacts []struct {
		Name struct {
			Formatted string `json:"formatted_name"`
		}
		Phones []struct{ Phone string }
	}
	Reaction    struct{ Emoji string }
	Button      struct{ Text string }
	Interactive struct {
		Button choice `json:"button_reply"`
		List   choice `json:"list_reply"`
	}
}

func (in message) sender() string { return cmp.Or(strings.TrimPrefix(in.From, "+"), in.UserID) }

// saysNothing is true of WhatsApp's own notices, and of a reaction that is taken back.
func (in message) saysNothing() bool {
	return in.Type == "system" || in.Type == "reaction" && in.Reaction.Emoji == ""
}

func (n *Number) convert(in message, senderName string) *channel.Message {
	replyTo := n.api.Chat(in.sender(), "")
	m := &channel.Message{
		ID:         in.ID,
		Origin:     channel.Origin(n.api.Connection, config.PeerDirect, config.PersonOf(replyTo)),
		ReplyTo:    replyTo,
		SenderID:   in.sender(),
		SenderName: senderName,
		OpensChat:  in.Type == "request_welcome",
	}
	if in.Context.Forwarded || in.Context.OftenForwarded {
		m.Forwarded = channel.Given(channel.Excerpt{Content: n.contentOf(in)})
		return m
	}
	m.Content = n.contentOf(in)
	if in.Context.ID != "" {
		quoted := channel.Excerpt{SenderID: in.Context.From}
		quoted.FromMe = in.Context.From != "" && in.From != "" && in.Context.From != in.From
		quoted.Unreadable = []string{"an earlier message in this chat; WhatsApp does not pass its text on"}
		m.Quoted = channel.Given(quoted)
	}
	return m
}

// contentOf is never empty.
func (n *Number) contentOf(in message) channel.Content {
	caption := cmp.Or(in.Image, in.Document, in.Video, &media{}).Caption
	chosen := cmp.Or(in.Button.Text, in.Interactive.Button.Title, in.Interactive.List.Title)
	content := channel.Content{Text: cmp.Or(in.Text.Body, caption, chosen), Unreadable: in.descriptions()}
	if in.Image != nil {
		content.Images = []channel.Fetch{n.fetch(in.Image.ID, n.api.Download)}
	}
	if in.Document != nil {
		fetch := n.fetch(in.Document.ID, n.api.DownloadDocument)
		content.Documents = []channel.Document{{Name: in.Document.Filename, Fetch: fetch}}
	}
	if content.IsEmpty() {
		content.Unreadable = []string{channel.Described("a message of a kind that cannot be read", in.Type)}
	}
	return content
}

// descriptions tell of what a model cannot be given.
func (in message) descriptions() (things []string) {
	for _, contact := range in.Contacts {
		details := []string{contact.Name.Formatted}
		for _, number := range contact.Phones {
			details = append(details, number.Phone)
		}
		things = append(things, channel.Described("a contact", details...))
	}
	switch at := in.Location; {
	case at != nil:
		return []string{channel.Location(at.Latitude, at.Longitude, at.Name, at.Address)}
	case in.Type == "sticker":
		return []string{"a sticker"}
	case in.Type == "reaction":
		return []string{channel.Described("a reaction to an earlier message", in.Reaction.Emoji)}
	case in.Audio != nil && in.Audio.Voice:
		return []string{"a voice message"}
	case in.Audio != nil:
		return []string{"an audio file"}
	case in.Video != nil:
		return []string{"a video"}
	default:
		return things
	}
}

func (n *Number) fetch(id string, download func(ctx context.Context, address string) ([]byte, error)) channel.Fetch {
	return func(ctx context.Context) ([]byte, error) {
		var found struct{ URL string }
		err := n.api.Call(ctx, "/"+url.PathEscape(id), nil, &found)
		if err != nil {
			return nil, err
		}
		return download(ctx, found.URL)
	}
}
