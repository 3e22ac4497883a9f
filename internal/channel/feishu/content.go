package feishu

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/channel/markup"
)

// A kind is a type of message.
type kind string

const (
	kindText     kind = "text"
	kindPost     kind = "post"
	kindCard     kind = "interactive"
	kindImage    kind = "image"
	kindFile     kind = "file"
	kindLocation kind = "location"
	kindBundle   kind = "merge_forward"
	kindSystem   kind = "system"
)

// descriptions are for the kinds that a model can only be told of.
var descriptions = map[kind]string{
	kindBundle:             "a bundle of forwarded messages",
	kindCard:               "a card",
	"audio":                "a voice message",
	"media":                "a video",
	"sticker":              "a sticker",
	"folder":               "a folder",
	"share_chat":           "a group's contact card",
	"share_user":           "a person's contact card",
	"hongbao":              "a red packet",
	"calendar":             "a calendar event",
	"general_calendar":     "a calendar event",
	"share_calendar_event": "a calendar event",
	"video_chat":           "a video call",
	"todo":                 "a task",
	"vote":                 "a poll",
}

// A tag is a type of element in rich text.
type tag string

const (
	tagMarkdown tag = "md"
	tagLink     tag = "a"
	tagMention  tag = "at"
	tagImage    tag = "img"
	tagVideo    tag = "media"
	tagEmoji    tag = "emotion"
	tagCode     tag = "code_block"
	tagRule     tag = "hr"
)

type element struct {
	Tag      tag    `json:"tag"`
	Text     string `json:"text"`
	Href     string `json:"href,omitempty"`
	User     string `json:"user_id,omitempty"` // a mention's key or open id
	UserName string `json:"user_name,omitempty"`
	Image    string `json:"image_key,omitempty"`
	Emoji    string `json:"emoji_type,omitempty"`
}

// A body has the fields of every kind's content.
type body struct {
	fileKeys
	FileName                  string `json:"file_name"`
	Text, Title               string
	Name, Latitude, Longitude string      // of a location
	Summary, Topic            string      // of an event, a call or a poll
	Rows                      [][]element `json:"content"`
	MarkdownRows              [][]element `json:"content_v2"`
	CardRows                  [][]element `json:"elements"`
}

// bodyOf takes what it can of a message's content: a field may have another type in another kind.
func bodyOf(in message) (b body) {
	_ = json.Unmarshal([]byte(in.content), &b)
	if in.kind != kindPost || b.Rows != nil || b.MarkdownRows != nil {
		return b
	}
	var byLanguage map[string]body
	err := json.Unmarshal([]byte(in.content), &byLanguage)
	if err != nil || len(byLanguage) == 0 {
		return b
	}
	return byLanguage[slices.Min(slices.Collect(maps.Keys(byLanguage)))]
}

// A reading gathers the content of one message.
type reading struct {
	channel.Content
	listener *listener
	in       message
}

func (l *listener) contentOf(in message) channel.Content {
	r := &reading{listener: l, in: in}
	b := bodyOf(in)
	switch in.kind {
	case kindText:
		r.Text = b.Text
	case kindPost:
		r.addRows(b.Title, b.Rows)
		if r.IsEmpty() {
			r.addRows(b.Title, b.MarkdownRows)
		}
	case kindCard:
		r.addRows(b.Title, b.CardRows)
	case kindImage:
		r.addImage(b.Image)
	case kindFile:
		r.addDocument(b.FileName, b.File)
	case kindLocation:
		r.Unreadable = []string{channel.Described("a location: "+b.Latitude+", "+b.Longitude, b.Name)}
	}
	r.Text = r.withNames(r.Text)
	if r.IsEmpty() {
		r.Unreadable = []string{describe(in.kind, b)}
	}
	return r.Content
}

func describe(k kind, b body) string {
	description := cmp.Or(descriptions[k], fmt.Sprintf("a message of the type %q", k))
	return channel.Described(description, b.FileName, b.Summary, b.Topic)
}

func (r *reading) addRows(title string, rows [][]element) {
	lines := []string{title}
	for _, row := range rows {
		var line strings.Builder
		for _, e := range row {
			line.WriteString(r.addElement(e))
		}
		lines = append(lines, line.String())
	}
	r.Text = strings.Join(lines, "\n")
}

// addElement returns an element's text, and adds whatever else it holds.
func (r *reading) addElement(e element) string {
	switch e.Tag {
	case tagLink:
		if e.Text != "" && e.Text != e.Href {
			r.Links = append(r.Links, channel.Link{Words: e.Text, URL: e.Href})
		}
		return cmp.Or(e.Text, e.Href)
	case tagMention:
		who, isListed := r.mention(e.User)
		if isListed {
			return who.Key + " "
		}
		return "@" + cmp.Or(e.UserName, e.User) + " "
	case tagImage:
		r.addImage(e.Image)
	case tagVideo:
		r.Unreadable = append(r.Unreadable, "a video")
	case tagEmoji:
		return "[" + e.Emoji + "]"
	case tagCode:
		return markup.Quoted(strings.TrimRight(e.Text, "\n"))
	case tagRule:
		return "---"
	}
	return e.Text
}

func (r *reading) mention(keyOrID string) (_ mention, isListed bool) {
	for _, who := range r.in.Mentions {
		if who.Key == keyOrID || string(who.ID) == keyOrID {
			return who, true
		}
	}
	return mention{}, false
}

// mentionKey stands in a text for a mention.
var mentionKey = regexp.MustCompile(`@_user_\d+`)

// withNames writes each mention as a name. It drops one of the bot before other text, which may be a command.
func (r *reading) withNames(text string) string {
	text = strings.TrimSpace(text)
	first, _ := r.mention(mentionKey.FindString(text))
	if first.Key != "" && r.listener.isMe(string(first.ID)) {
		text = cmp.Or(strings.TrimSpace(strings.TrimPrefix(text, first.Key)), text)
	}
	return mentionKey.ReplaceAllStringFunc(text, func(key string) string {
		who, isListed := r.mention(key)
		if !isListed {
			return key
		}
		return "@" + who.Name
	})
}

// servesFiles knows that Feishu gives out no file of a merged forward or a card.
func (r *reading) servesFiles() bool { return r.in.Bundle == "" && r.in.kind != kindCard }

func (r *reading) addImage(key string) {
	if !r.servesFiles() {
		r.Unreadable = append(r.Unreadable, "an image")
		return
	}
	r.Images = append(r.Images, r.fetch(key, kindImage, channel.API.Download))
}

func (r *reading) addDocument(name, key string) {
	if !r.servesFiles() {
		r.Unreadable = append(r.Unreadable, channel.Described("a file", name))
		return
	}
	fetch := r.fetch(key, kindFile, channel.API.DownloadDocument)
	r.Documents = append(r.Documents, channel.Document{Name: name, Fetch: fetch})
}

type download func(api channel.API, ctx context.Context, address string) ([]byte, error)

func (r *reading) fetch(key string, k kind, get download) channel.Fetch {
	path := messagePath(r.in.ID) + "/resources/" + url.PathEscape(key) + "?type=" + string(k)
	return func(ctx context.Context) (file []byte, err error) {
		err = r.listener.authorized(ctx, func(api channel.API) error {
			file, err = get(api, ctx, api.APIURL+path)
			return err
		})
		return file, err
	}
}
